//! The first principal components, with rows rescaled to unit length on them.
//!
//! Plain PCA leaves HDBSCAN nothing but noise. On the unit sphere of a few components, kinds of row gather.

use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const COMPONENTS: usize = 3;
/// Only the span of the components matters, and only where it stands out, which power iteration finds quickly.
const ITERATIONS: usize = 40;
const SEED: u64 = 1;

/// The axes, for `rows` that are already centred.
pub fn axes(rows: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let mut rest = Array2::from_shape_fn((rows.len(), rows[0].len()), |(row, column)| rows[row][column]);
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let next_axis = |_| {
        let mut axis = Array1::from_shape_fn(rest.ncols(), |_| random.random::<f32>() - 0.5);
        for _ in 0..ITERATIONS {
            let mut next = Array1::zeros(axis.len());
            rest.rows().into_iter().for_each(|row| next.scaled_add(row.dot(&axis), &row));
            axis = &next / next.dot(&next).sqrt().max(f32::MIN_POSITIVE);
        }
        for mut row in rest.rows_mut() {
            row.scaled_add(-row.dot(&axis), &axis);
        }
        axis.to_vec()
    };
    (0..COMPONENTS.min(rows[0].len())).map(next_axis).collect()
}

pub fn project(axes: &[Vec<f32>], row: &[f32]) -> Vec<f32> {
    let point: Vec<f32> = axes.iter().map(|axis| axis.iter().zip(row).map(|(a, b)| a * b).sum()).collect();
    let length = point.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    point.iter().map(|value| value / length).collect()
}
