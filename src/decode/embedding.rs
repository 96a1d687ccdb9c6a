//! A small embedding of a request and its reply, from states that decoding has already computed.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

const DIMENSIONS: usize = 128;
/// Part of the trace format: another seed would make stored embeddings incomparable.
const SEED: u64 = 0xca11_b4e5;

/// The mean of `states` under a fixed projection of random signs, at unit length.
pub fn embed<'a>(states: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
    let mut pooled = Vec::new();
    for state in states {
        pooled.resize(state.len(), 0.0_f64);
        pooled.iter_mut().zip(state).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let mut signed = |&value: &f64| if random.next_u32() & 1 == 0 { value } else { -value };
    let projected: Vec<f64> = (0..DIMENSIONS).map(|_| pooled.iter().map(&mut signed).sum()).collect();
    let length = projected.iter().map(|value| value * value).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
    projected.iter().map(|value| (value / length) as f32).collect()
}
