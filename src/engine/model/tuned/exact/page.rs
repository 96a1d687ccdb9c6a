//! Keys and values in f32, as panels that the tile product reads.

use super::super::kernel::Kernel;
use super::super::lanes::{LANES, Lanes, Prefetch};
use super::super::numbers::{PAGE_POSITIONS, Page, Past};
use super::tile::{self, Rows};
use super::weights::Floats;
use crate::engine::model::config::Heads;

#[derive(Clone)]
pub struct FloatPage {
    /// `[kv heads, positions / 16, head size]`: a panel gives the scores of sixteen positions.
    keys: Vec<Floats>,
    /// `[kv heads, head size / 16, positions]`: a panel gives sixteen dimensions of the result.
    values: Vec<Floats>,
}

impl Page for FloatPage {
    type Scratch = Vec<Lanes>;

    fn new(heads: Heads) -> Self {
        let zeros = || vec![Floats::default(); PAGE_POSITIONS * heads.key_value * heads.size / LANES];
        Self { keys: zeros(), values: zeros() }
    }

    fn position_bytes(heads: Heads) -> usize {
        2 * heads.key_value * heads.size * size_of::<f32>()
    }

    fn store(&mut self, _: Kernel, heads: Heads, slot: usize, keys: &[f32], values: &[f32]) {
        for (head, key) in keys.chunks(heads.size).enumerate() {
            let panel = &mut self.keys[(head * PAGE_POSITIONS + slot) / LANES * heads.size..];
            panel.iter_mut().zip(key).for_each(|(lanes, &value)| lanes.0[slot % LANES] = value);
        }
        for (panel, lanes) in values.as_chunks().0.iter().enumerate() {
            self.values[panel * PAGE_POSITIONS + slot] = Floats(*lanes);
        }
    }

    fn score(past: Past<Self>, queries: &[f32], sums: &mut Vec<Lanes>, mut take: impl FnMut(usize, &[Lanes])) {
        let rows = Rows { values: queries, stride: past.heads.size };
        sums.resize(past.lines, [0.0; LANES]);
        for first in (0..past.visible).step_by(LANES) {
            let next = if first + LANES < past.visible { past.keys(first + LANES) } else { past.values(0, 0) };
            sums.fill([0.0; LANES]);
            tile::accumulate(past.kernel, sums, rows, past.keys(first), Prefetch::ahead(next, 0));
            take(first / LANES, sums);
        }
    }

    fn mix(past: Past<Self>, weights: &[f32], sums: &mut [Lanes], _: &mut Vec<Lanes>) {
        let stride = weights.len() / past.lines;
        for first in (0..past.visible).step_by(PAGE_POSITIONS) {
            let following = Some(first + PAGE_POSITIONS).filter(|&next| next < past.visible).unwrap_or(first);
            let rows = Rows { values: &weights[first..], stride };
            for (dimension, sums) in (0..).step_by(LANES).zip(sums.chunks_mut(past.lines)) {
                let is_last = dimension + LANES == past.heads.size;
                let next = if is_last { past.values(following, 0) } else { past.values(first, dimension + LANES) };
                tile::accumulate(past.kernel, sums, rows, past.values(first, dimension), Prefetch::ahead(next, 0));
            }
        }
    }
}

impl Past<'_, FloatPage> {
    /// The keys of the sixteen positions from `first`.
    #[inline]
    fn keys(&self, first: usize) -> &[Floats] {
        let panel = (self.kv_head * PAGE_POSITIONS + first % PAGE_POSITIONS) / LANES;
        &self.pages[first / PAGE_POSITIONS].keys[panel * self.heads.size..][..self.heads.size]
    }

    /// Sixteen dimensions of the visible values in the page that starts at `first`.
    #[inline]
    fn values(&self, first: usize, dimension: usize) -> &[Floats] {
        let panel = (self.kv_head * self.heads.size + dimension) / LANES;
        &self.pages[first / PAGE_POSITIONS].values[panel * PAGE_POSITIONS..][..PAGE_POSITIONS.min(self.visible - first)]
    }
}
