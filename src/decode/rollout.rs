//! Attention mass by rollout.

/// Column sums of `A_L … A_1` over the reply, scaled to 0..=1, where `A` is half attention and half identity.
///
/// Attention is causal, so the reply-by-reply block of the product is the product of those blocks,
/// and one row of ones pushed through the layers gives its column sums.
pub fn attention_mass(steps: &[&[f32]]) -> Vec<f32> {
    let layers = steps.first().map_or(0, |first| first.len());
    // Mass halves with each layer: f64, and no epsilon in the range.
    let mut mass = vec![1.0_f64; steps.len()];
    for layer in (0..layers).rev() {
        let mut next = mass.clone();
        for (row, step) in steps.iter().enumerate() {
            let weights = &step[layer * (row + 1)..][..=row];
            for (sum, &weight) in next.iter_mut().zip(weights) {
                *sum += mass[row] * f64::from(weight);
            }
        }
        mass = next.iter().map(|sum| sum / 2.0).collect();
    }
    let low = mass.iter().copied().fold(f64::INFINITY, f64::min);
    let range = mass.iter().copied().fold(low, f64::max) - low;
    mass.iter().map(|value| if range > 0.0 { ((value - low) / range) as f32 } else { 0.0 }).collect()
}
