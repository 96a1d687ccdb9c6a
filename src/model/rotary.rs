//! Rotary position angles, in f32: bf16 cannot count past 256.

use std::ops::Range;

/// Cosines and sines for the rows of one pass, each `[rows, head size / 2]`.
pub struct Rotary {
    pub cos: Vec<f32>,
    pub sin: Vec<f32>,
}

impl Rotary {
    pub fn new(theta: f32, head_size: usize, positions: Range<usize>) -> Self {
        let frequencies: Vec<f32> =
            (0..head_size).step_by(2).map(|index| 1.0 / theta.powf(index as f32 / head_size as f32)).collect();
        let angles =
            positions.flat_map(|position| frequencies.iter().map(move |frequency| position as f32 * frequency));
        let (sin, cos) = angles.map(f32::sin_cos).unzip();
        Self { cos, sin }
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
