//! UMAP with the Student-t kernel (a = b = 1).
//!
//! It is written here because the `umap-rs` crate cannot be seeded, and a fit must be repeatable.

use std::collections::BTreeMap;

use rand::{Rng, RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::anchors::Neighbour;

const EPOCHS: usize = 200;
const NEGATIVE_SAMPLES: usize = 5;
const LARGEST_STEP: f32 = 4.0;
const SEED: u64 = 1;

/// How strongly a row belongs with each of its neighbours: 1 for the nearest, and log₂ k in all.
fn memberships(neighbours: &[Neighbour]) -> Vec<f32> {
    let nearest = neighbours[0].distance;
    let with_width =
        |width: f32| neighbours.iter().map(move |neighbour| ((nearest - neighbour.distance) / width).exp());
    let mut low = 1e-6;
    let mut high = 16.0;
    for _ in 0..24 {
        let middle = f32::sqrt(low * high);
        if with_width(middle).sum::<f32>() > (neighbours.len() as f32).log2() { high = middle } else { low = middle }
    }
    with_width(high).collect()
}

/// Points that keep the neighbours of `graph` close and all others apart.
pub fn lay_out<const D: usize>(graph: &[Vec<Neighbour>]) -> Vec<[f32; D]> {
    let mut edges = BTreeMap::<(usize, usize), f32>::new();
    for (own, neighbours) in graph.iter().enumerate() {
        for (neighbour, membership) in neighbours.iter().zip(memberships(neighbours)) {
            for ends in [(own, neighbour.anchor), (neighbour.anchor, own)] {
                let union = edges.entry(ends).or_default();
                *union += membership - *union * membership;
            }
        }
    }
    // Each edge saves up its strength, and pulls whenever that reaches 1.
    let mut edges: Vec<_> = edges.into_iter().map(|(ends, strength)| (ends, strength, 0.0_f32)).collect();
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let mut points: Vec<[f32; D]> =
        graph.iter().map(|_| std::array::from_fn(|_| 10.0 * random.random::<f32>())).collect();
    for epoch in 0..EPOCHS {
        let rate = 1.0 - epoch as f32 / EPOCHS as f32;
        for ((own, other), strength, saved) in &mut edges {
            *saved += *strength;
            if *saved < 1.0 {
                continue;
            }
            *saved -= 1.0;
            let pull = step(points[*own], points[*other], rate, |squared| -2.0 / (1.0 + squared));
            shift(&mut points[*other], pull.map(|value| -value));
            let mut point = points[*own];
            shift(&mut point, pull);
            for _ in 0..NEGATIVE_SAMPLES {
                let stranger = ((u64::from(random.next_u32()) * graph.len() as u64) >> 32) as usize;
                let push = step(point, points[stranger], rate, |squared| 2.0 / ((0.001 + squared) * (1.0 + squared)));
                if stranger != *own {
                    shift(&mut point, push);
                }
            }
            points[*own] = point;
        }
    }
    points
}

/// Where a new row belongs: among its neighbours. It moves no stored point, so it is the same alone or in a batch.
pub fn place(neighbours: &[Neighbour], points: &[Vec<f32>]) -> Vec<f32> {
    let weights = memberships(neighbours);
    let total: f32 = weights.iter().sum();
    let mean = |axis: usize| {
        neighbours.iter().zip(&weights).map(|(neighbour, weight)| points[neighbour.anchor][axis] * weight / total).sum()
    };
    (0..points[0].len()).map(mean).collect()
}

#[inline(always)]
fn step<const D: usize>(from: [f32; D], to: [f32; D], rate: f32, force: impl Fn(f32) -> f32) -> [f32; D] {
    let away: [f32; D] = std::array::from_fn(|axis| from[axis] - to[axis]);
    let force = force(away.iter().map(|value| value * value).sum());
    away.map(|value| rate * (force * value).clamp(-LARGEST_STEP, LARGEST_STEP))
}

#[inline(always)]
fn shift<const D: usize>(point: &mut [f32; D], by: [f32; D]) {
    point.iter_mut().zip(by).for_each(|(value, by)| *value += by);
}
