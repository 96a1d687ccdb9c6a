use bytemuck::{cast_slice, cast_slice_mut};
use proptest::prelude::*;
use rand::{Rng, SeedableRng};

use super::words::Pairs;
use super::*;
use crate::testing::seeded;

fn length(values: &[f32]) -> f64 {
    values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt()
}

/// Sixteen stored rows times one row of activations.
fn product(format: Format, stored: &[u8], row: &[f32]) -> (Lanes, Vec<f32>) {
    let kernel = Kernel::available()[0];
    let depth = row.len();
    let mut memory = vec![Pairs::default(); Fast::panel_bytes(format, depth) / size_of::<Pairs>()];
    Fast::pack(kernel, format, depth, stored, cast_slice_mut(&mut memory));
    let panel = Panel { bytes: cast_slice(&memory), format, depth };
    let mut sums = [[0.0; LANES]];
    Fast::multiply(kernel, &mut sums, &Fast::rows(kernel, row, depth), panel, &mut Default::default());
    (sums[0], (0..LANES).flat_map(|lane| Fast::column(kernel, panel, lane)).collect())
}

/// Errors are measured against the lengths of the two vectors, since a dot product itself may be near zero.
fn assert_near(format: Format, stored: &[u8], row: &[f32], tolerance: f64) {
    let weights = format.widen(stored);
    let (sums, held) = product(format, stored, row);
    for ((sum, weights), held) in sums.into_iter().zip(weights.chunks(row.len())).zip(held.chunks(row.len())) {
        let errors: Vec<f32> = weights.iter().zip(held).map(|(own, held)| own - held).collect();
        assert!(length(&errors) <= tolerance * length(weights), "{format:?}: {}", length(&errors) / length(weights));
        let exact: f64 = weights.iter().zip(row).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
        assert!(
            (f64::from(sum) - exact).abs() <= tolerance * length(weights) * length(row),
            "{format:?}: {sum}, not {exact}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn floats_of_any_depth_and_size_keep_eleven_bits(depth in 1..700_usize, exponent in -30..30, outlier in 0.0..4.0_f32, seed: u64) {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let mut number = |_| random.random_range(0.1..1.0_f32) * if random.random() { 1.0 } else { -1.0 } * 2_f32.powi(exponent);
        let weights: Vec<f32> = (0..LANES * depth).map(&mut number).collect();
        let mut row: Vec<f32> = (0..depth).map(number).collect();
        row[depth / 2] *= 10_f32.powf(outlier);
        assert_near(Format::F32, cast_slice(&weights), &row, 2e-4);
    }

    /// Random scales differ far more within a block than trained ones do.
    #[test]
    fn every_quantized_format_keeps_its_weights_and_cannot_overflow(seed: u64) {
        use Format::*;
        const DEPTH: usize = 512;
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        for format in [Iq4Nl, Iq4Xs, Q3K, Q4_0, Q4_1, Q4K, Q5_0, Q5_1, Q5K, Q6K, Q8_0] {
            // With this bit clear in its high byte, no scale is infinite.
            let byte = |at: usize| random.random::<u8>() & if at % 2 == 1 { !4 } else { !0 };
            let stored: Vec<u8> = (0..format.bytes(LANES * DEPTH)).map(byte).collect();
            // The first row's product with itself is the largest that its length allows.
            assert_near(format, &stored, &format.widen(&stored)[..DEPTH], 2e-3);
        }
    }
}

#[test]
fn zeros_stay_zero_and_what_is_not_finite_shows() {
    let weights = [1.0_f32; LANES * 40];
    let sum = |row: [f32; 40]| product(Format::F32, cast_slice(&weights), &row).0[0];
    assert_eq!(sum([0.0; 40]), 0.0);
    for damage in [f32::NAN, f32::INFINITY] {
        assert!(!sum(std::array::from_fn(|at| if at == 33 { damage } else { 1.0 })).is_finite());
    }
}
