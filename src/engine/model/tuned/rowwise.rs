//! Arithmetic within one row, written for the auto-vectoriser.
//!
//! Sums go lane by lane in a fixed order, so they depend on nothing but the row.

use super::lanes::LANES;

/// `e^x` to about one part in ten million, without the branches that keep libm's from vectorising.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 · 2^23 rounds to an integer and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts; the first has few enough bits that its product with `n` is exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    // The floor keeps results, and products of them, clear of slow subnormal numbers.
    let x = x.clamp(-60.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    // The Taylor series, in pairs of terms: one long chain would leave the CPU waiting.
    let square = r * r;
    let low = 0.5 + r * (1.0 / 6.0);
    let middle = 1.0 / 24.0 + r * (1.0 / 120.0);
    let high = 1.0 / 720.0 + r * (1.0 / 5040.0);
    let series = 1.0 + (r + (square * low + square * square * (middle + square * high)));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
fn reduce<T: Copy>(values: &[f32], zero: T, term: impl Fn(f32) -> T, join: impl Fn(T, T) -> T) -> T {
    let mut lanes = [zero; LANES];
    let (chunks, rest) = values.as_chunks::<LANES>();
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(chunk[lane]));
        }
    }
    let total = lanes.into_iter().fold(zero, &join);
    rest.iter().fold(total, |total, &value| join(total, term(value)))
}

#[inline(always)]
fn maximum(values: &[f32]) -> f32 {
    reduce(values, f32::NEG_INFINITY, |value| value, |a, b| if b > a { b } else { a })
}

#[inline(always)]
pub fn softmax(values: &mut [f32]) {
    let top = maximum(values);
    for value in values.iter_mut() {
        *value = exp(*value - top);
    }
    let scale = 1.0 / reduce(values, 0.0, |value| value, |a, b| a + b);
    for value in values {
        *value *= scale;
    }
}

/// `ln Σ e^x`. In f64, since a token's probability may be within a millionth of 1.
#[inline(always)]
pub fn log_sum_exp(values: &[f32]) -> f64 {
    let top = maximum(values);
    let mut terms = values.to_vec();
    for term in &mut terms {
        *term = exp(*term - top);
    }
    f64::from(top) + reduce(&terms, 0.0, f64::from, |a, b| a + b).ln()
}

#[inline(always)]
pub fn rms_norm(values: &mut [f32], gain: &[f32], epsilon: f32) {
    let mean_square = reduce(values, 0.0, |value| value * value, |a, b| a + b) / values.len() as f32;
    let scale = 1.0 / (mean_square + epsilon).sqrt();
    for (value, gain) in values.iter_mut().zip(gain) {
        *value = *value * scale * gain;
    }
}

/// `silu(gate) · up`, in place of `gate`.
#[inline(always)]
pub fn swiglu(gate: &mut [f32], up: &[f32]) {
    for (gate, up) in gate.iter_mut().zip(up) {
        *gate = *gate / (1.0 + exp(-*gate)) * up;
    }
}
