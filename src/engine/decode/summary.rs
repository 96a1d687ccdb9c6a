//! What a reply's attention and states reduce to: a mass for each token, and a small embedding.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::{Observation, observed};

const DIMENSIONS: usize = 128;
/// Part of the trace format: another seed would make stored embeddings incomparable.
const SEED: u64 = 0xca11_b4e5;

/// An [`Observation`] in main memory.
pub struct Seen {
    /// `[layers, positions]`: head-averaged attention on the reply, up to this position itself.
    pub attention: Vec<f32>,
    /// The last layer's normalised state.
    pub state: Vec<f32>,
}

pub struct Summary {
    /// Column sums of `A_L … A_1` over the reply, where `A` is half attention and half identity.
    ///
    /// Attention is causal, so the reply-by-reply block of the product is the product of those blocks,
    /// and one row of ones pushed through the layers gives its column sums.
    pub mass: Vec<f64>,
    /// The sum of the states.
    pub pooled: Vec<f64>,
}

impl Summary {
    pub fn of_seen(observations: &[Observation]) -> Self {
        let seen: Vec<&Seen> = observed(observations);
        let mut pooled = vec![0.0; seen[0].state.len()];
        for Seen { state, .. } in &seen {
            pooled.iter_mut().zip(state).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        Self { mass: roll_out(&seen[1..]), pooled }
    }

    /// Scaled to 0..=1. Mass halves with each layer, so the range has no epsilon.
    pub fn attention(&self) -> Vec<f32> {
        let low = self.mass.iter().copied().fold(f64::INFINITY, f64::min);
        let range = self.mass.iter().copied().fold(low, f64::max) - low;
        self.mass.iter().map(|value| if range > 0.0 { ((value - low) / range) as f32 } else { 0.0 }).collect()
    }

    /// The mean state under a fixed projection of random signs, at unit length.
    pub fn embedding(&self) -> Vec<f32> {
        let mut random = ChaCha8Rng::seed_from_u64(SEED);
        let mut signed = |&value: &f64| if random.next_u32() & 1 == 0 { value } else { -value };
        let projected: Vec<f64> = (0..DIMENSIONS).map(|_| self.pooled.iter().map(&mut signed).sum()).collect();
        let length = projected.iter().map(|value| value * value).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        projected.iter().map(|value| (value / length) as f32).collect()
    }
}

fn roll_out(reply: &[&Seen]) -> Vec<f64> {
    let layers = reply.first().map_or(0, |first| first.attention.len());
    let mut mass = vec![1.0; reply.len()];
    for layer in (0..layers).rev() {
        let mut next = mass.clone();
        for (row, seen) in reply.iter().enumerate() {
            for (sum, &weight) in next.iter_mut().zip(&seen.attention[layer * (row + 1)..][..=row]) {
                *sum += mass[row] * f64::from(weight);
            }
        }
        mass = next.iter().map(|sum| sum / 2.0).collect();
    }
    mass
}
