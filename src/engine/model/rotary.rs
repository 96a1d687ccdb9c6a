//! Rotary position angles, in f32: bf16 cannot count past 256.

use std::f32::consts::TAU;
use std::ops::Range;

use serde::Deserialize;

/// A config's `rope_scaling` or `rope_parameters`.
#[derive(Default, Deserialize)]
pub struct Scaling {
    pub rope_theta: Option<f32>,
    rope_type: Option<String>,
    r#type: Option<String>,
    factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    beta_fast: Option<f32>,
    beta_slow: Option<f32>,
    attention_factor: Option<f32>,
    mscale: Option<f32>,
    truncate: Option<bool>,
    partial_rotary_factor: Option<f32>,
}

/// How fast each pair of a head's dimensions turns.
#[derive(Debug, Clone)]
pub struct Rope {
    frequencies: Vec<f32>,
    gain: f32,
}

impl Rope {
    pub fn new(theta: f32, head_size: usize, context: usize, scaling: &Scaling) -> Result<Self, String> {
        let kind = scaling.rope_type.as_deref().or(scaling.r#type.as_deref()).unwrap_or("default");
        let unimplemented = || Err(format!("this kind of `{kind}` rotary scaling is not implemented"));
        let needed = |value: Option<f32>, name: &str| {
            value
                .filter(|&value| value > 0.0)
                .ok_or_else(|| format!("`{kind}` rotary scaling needs a positive `{name}`"))
        };
        let plain: Vec<f32> =
            (0..head_size).step_by(2).map(|index| 1.0 / theta.powf(index as f32 / head_size as f32)).collect();
        let trained = scaling.original_max_position_embeddings.unwrap_or(context as f32);
        // Each kind slows the slowest pairs by its factor, and differs in how far it slows the others, from 0 to 1.
        let (slowed, gain): (Vec<f32>, _) = match kind {
            _ if scaling.partial_rotary_factor.is_some_and(|share| share != 1.0) => return unimplemented(),
            "default" => return Ok(Self { frequencies: plain, gain: 1.0 }),
            "linear" => (vec![1.0; plain.len()], 1.0),
            "llama3" => {
                let low = needed(scaling.low_freq_factor, "low_freq_factor")?;
                let high = needed(scaling.high_freq_factor, "high_freq_factor")?;
                (
                    plain.iter().map(|frequency| (high - trained * frequency / TAU) / (high - low).max(1e-3)).collect(),
                    1.0,
                )
            }
            "yarn" if scaling.mscale.is_none() && scaling.truncate != Some(false) => {
                let pair = |turns: f32| head_size as f32 * (trained / (turns * TAU)).ln() / (2.0 * theta.ln());
                let first = pair(scaling.beta_fast.unwrap_or(32.0)).floor().max(0.0);
                let last = pair(scaling.beta_slow.unwrap_or(1.0)).ceil().min(head_size as f32 - 1.0);
                let gain =
                    scaling.attention_factor.unwrap_or(1.0 + 0.1 * needed(scaling.factor, "factor")?.max(1.0).ln());
                ((0..plain.len()).map(|pair| (pair as f32 - first) / (last - first).max(1e-3)).collect(), gain)
            }
            _ => return unimplemented(),
        };
        let factor = needed(scaling.factor, "factor")?;
        let blend = |(frequency, share): (f32, f32)| frequency / factor * share + frequency * (1.0 - share);
        Ok(Self {
            frequencies: plain.into_iter().zip(slowed.iter().map(|share| share.clamp(0.0, 1.0))).map(blend).collect(),
            gain,
        })
    }

    pub fn divide(&mut self, divisors: &[f32]) {
        self.frequencies.iter_mut().zip(divisors).for_each(|(frequency, divisor)| *frequency /= divisor);
    }

    pub fn at(&self, positions: Range<usize>) -> Rotary {
        let angles = positions.flat_map(|position| self.frequencies.iter().map(move |own| position as f32 * own));
        let (sin, cos) = angles.map(f32::sin_cos).map(|(sin, cos)| (sin * self.gain, cos * self.gain)).unzip();
        Rotary { cos, sin }
    }
}

/// Cosines and sines for the rows of one pass, each `[rows, head size / 2]`.
pub struct Rotary {
    pub cos: Vec<f32>,
    pub sin: Vec<f32>,
}

impl Rotary {
    /// Turns nothing.
    pub fn identity(rows: usize, head_size: usize) -> Self {
        let angles = rows * head_size / 2;
        Self { cos: vec![1.0; angles], sin: vec![0.0; angles] }
    }

    /// Rotates one head in place, pairing its first half with its second.
    pub fn rotate(&self, row: usize, head: &mut [f32]) {
        let half = head.len() / 2;
        let (first, second) = head.split_at_mut(half);
        let angles = self.cos[row * half..].iter().zip(&self.sin[row * half..]);
        for ((x, y), (cos, sin)) in first.iter_mut().zip(second).zip(angles) {
            (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
        }
    }
}
