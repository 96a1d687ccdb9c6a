//! One layer's keys and values, in pages of panels that the tile kernel reads.

use std::ops::Range;
use std::sync::Arc;

use super::vector::LANES;
use super::weights::Floats;
use crate::engine::model::config::Heads;

/// The cache grows a page at a time, and forks share their pages: only the one in which they part is copied.
pub const PAGE_POSITIONS: usize = 64;

/// It is written by position, so rolling back is free.
#[derive(Default, Clone)]
pub struct Cache {
    pages: Vec<Arc<Page>>,
}

#[derive(Clone)]
struct Page {
    /// `[kv heads, positions / 16, head size]`: a panel gives the scores of sixteen positions.
    keys: Vec<Floats>,
    /// `[kv heads, head size / 16, positions]`: a panel gives sixteen dimensions of the result.
    values: Vec<Floats>,
}

impl Cache {
    pub fn roll_back(&mut self, position: usize) {
        self.pages.truncate(position.div_ceil(PAGE_POSITIONS));
    }

    /// `keys` and `values` hold every head's.
    pub fn store(&mut self, heads: Heads, position: usize, keys: &[f32], values: &[f32]) {
        if position / PAGE_POSITIONS == self.pages.len() {
            let zeros = || vec![Floats::default(); PAGE_POSITIONS * keys.len() / LANES];
            self.pages.push(Arc::new(Page { keys: zeros(), values: zeros() }));
        }
        let page = Arc::make_mut(&mut self.pages[position / PAGE_POSITIONS]);
        let slot = position % PAGE_POSITIONS;
        for (head, key) in keys.chunks(heads.size).enumerate() {
            let panel = &mut page.keys[(head * PAGE_POSITIONS + slot) / LANES * heads.size..];
            panel.iter_mut().zip(key).for_each(|(lanes, &value)| lanes.0[slot % LANES] = value);
        }
        for (panel, lanes) in values.as_chunks().0.iter().enumerate() {
            page.values[panel * PAGE_POSITIONS + slot] = Floats(*lanes);
        }
    }

    /// The keys of the sixteen positions from `first`.
    #[inline]
    pub fn key_panel(&self, heads: Heads, head: usize, first: usize) -> &[Floats] {
        let panel = (head * PAGE_POSITIONS + first % PAGE_POSITIONS) / LANES;
        &self.pages[first / PAGE_POSITIONS].keys[panel * heads.size..][..heads.size]
    }

    /// Sixteen dimensions of the values at `positions`, which start a page and stay within it.
    #[inline]
    pub fn value_panel(&self, heads: Heads, head: usize, dimension: usize, positions: Range<usize>) -> &[Floats] {
        let panel = (head * heads.size + dimension) / LANES;
        &self.pages[positions.start / PAGE_POSITIONS].values[panel * PAGE_POSITIONS..][..positions.len()]
    }
}
