//! Causal attention over a paged key-value cache, on the same tile kernel as the weights.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::kernel::{self, Kernel, Prefetch, Rows, TILE_ROWS};
use super::rowwise;
use super::vector::{LANES, Lanes};
use crate::model::backend::Window;
use crate::model::config::Heads;

/// The cache grows a page at a time, and forks share their pages: only the one in which they part is copied.
const PAGE_POSITIONS: usize = 64;

/// One layer's keys and values. They are written by position, so rolling back is free.
#[derive(Default, Clone)]
pub struct Cache {
    pages: Vec<Arc<Page>>,
}

#[derive(Clone)]
struct Page {
    /// `[kv heads, positions / 16, head size]`: a panel gives the scores of sixteen positions.
    keys: Vec<Lanes>,
    /// `[kv heads, head size / 16, positions]`: a panel gives sixteen dimensions of the result.
    values: Vec<Lanes>,
}

impl Cache {
    fn store(&mut self, heads: Heads, position: usize, head: usize, key: &[f32], value: &[f32]) {
        let per_head = PAGE_POSITIONS * heads.size / LANES;
        if position / PAGE_POSITIONS == self.pages.len() {
            let zeros = || vec![[0.0; LANES]; heads.key_value * per_head];
            self.pages.push(Arc::new(Page { keys: zeros(), values: zeros() }));
        }
        let (page, slot) = (Arc::make_mut(&mut self.pages[position / PAGE_POSITIONS]), position % PAGE_POSITIONS);
        let key_panel = &mut page.keys[head * per_head + slot / LANES * heads.size..];
        key_panel.iter_mut().zip(key).for_each(|(lanes, &value)| lanes[slot % LANES] = value);
        for (panel, lanes) in value.as_chunks().0.iter().enumerate() {
            page.values[head * per_head + panel * PAGE_POSITIONS + slot] = *lanes;
        }
    }

    /// The keys of the sixteen positions from `first`.
    fn key_panel(&self, heads: Heads, head: usize, first: usize) -> &[Lanes] {
        let panel = (head * PAGE_POSITIONS + first % PAGE_POSITIONS) / LANES;
        &self.pages[first / PAGE_POSITIONS].keys[panel * heads.size..][..heads.size]
    }

    /// Sixteen dimensions of the values at `positions`, which start a page and stay within it.
    fn value_panel(&self, heads: Heads, head: usize, dimension: usize, positions: Range<usize>) -> &[Lanes] {
        let panel = (head * heads.size + dimension) / LANES;
        &self.pages[positions.start / PAGE_POSITIONS].values[panel * PAGE_POSITIONS..][..positions.len()]
    }
}

/// One head's result for one tile of rows.
struct HeadTile {
    /// `[rows, head size]`
    mixed: Vec<f32>,
    /// For each row, its weights on the reply.
    on_reply: Vec<Vec<f32>>,
}

/// See [`crate::model::backend::Backend::attend`].
pub fn attend(kernel: Kernel, cache: &mut Cache, mut qkv: Vec<f32>, window: &Window) -> (Vec<f32>, Vec<Vec<f32>>) {
    let heads = window.heads;
    let rows = qkv.len() / heads.qkv_width();
    cache.pages.truncate(window.position.div_ceil(PAGE_POSITIONS));
    let scale = 1.0 / (heads.size as f32).sqrt();
    for (row, values) in qkv.chunks_mut(heads.qkv_width()).enumerate() {
        let (rotated, values) = values.split_at_mut((heads.query + heads.key_value) * heads.size);
        rotated.chunks_mut(heads.size).for_each(|head| window.rotary.rotate(row, head));
        let (queries, keys) = rotated.split_at_mut(heads.query_width());
        queries.iter_mut().for_each(|value| *value *= scale);
        for (head, (key, value)) in keys.chunks(heads.size).zip(values.chunks(heads.size)).enumerate() {
            cache.store(heads, window.position + row, head, key, value);
        }
    }

    // Head by head, so that a head's keys and values stay in the cache for all its tiles.
    let tasks: Vec<_> = (0..heads.query).flat_map(|head| kernel::tiles(rows).map(move |tile| (head, tile))).collect();
    let results: Vec<HeadTile> =
        tasks.par_iter().map(|(head, tile)| attend_tile(kernel, cache, &qkv, window, *head, tile.clone())).collect();

    let mut mixed = vec![0.0; rows * heads.query_width()];
    let mut on_reply = vec![Vec::new(); rows];
    for ((head, tile), result) in tasks.into_iter().zip(results) {
        for ((row, values), weights) in tile.zip(result.mixed.chunks(heads.size)).zip(result.on_reply) {
            mixed[row * heads.query_width() + head * heads.size..][..heads.size].copy_from_slice(values);
            on_reply[row].resize(weights.len(), 0.0);
            on_reply[row].iter_mut().zip(weights).for_each(|(mean, weight)| *mean += weight / heads.query as f32);
        }
    }
    (mixed, on_reply)
}

fn attend_tile(
    kernel: Kernel,
    cache: &Cache,
    qkv: &[f32],
    window: &Window,
    head: usize,
    tile: Range<usize>,
) -> HeadTile {
    let heads = window.heads;
    let kv_head = head / (heads.query / heads.key_value);
    let visible = window.position + tile.end;
    let stride = visible.next_multiple_of(LANES);
    let next_panel = |panel: &[Lanes]| Prefetch { offset: size_of_val(panel), length: size_of_val(panel) };

    let queries =
        Rows { values: &qkv[tile.start * heads.qkv_width() + head * heads.size..], stride: heads.qkv_width() };
    let mut weights = vec![0.0; tile.len() * stride];
    for first in (0..visible).step_by(LANES) {
        let (sums, panel) = (&mut [[0.0; LANES]; TILE_ROWS][..tile.len()], cache.key_panel(heads, kv_head, first));
        kernel.accumulate(sums, queries, panel, next_panel(panel));
        weights.chunks_mut(stride).zip(sums).for_each(|(row, sum)| row[first..][..LANES].copy_from_slice(sum));
    }

    let mut on_reply = Vec::with_capacity(tile.len());
    for (row, weights) in tile.clone().zip(weights.chunks_mut(stride)) {
        let (past, future) = weights.split_at_mut(window.position + row + 1);
        kernel.vectorised(
            #[inline(always)]
            || rowwise::softmax(past),
        );
        // Adding zeros changes no bit, so the tile's later positions do not disturb this row.
        future.fill(0.0);
        on_reply.push(past.get(window.reply_start..).unwrap_or_default().to_vec());
    }

    let mut sums = vec![[[0.0; LANES]; TILE_ROWS]; heads.size / LANES];
    for first in (0..visible).step_by(PAGE_POSITIONS) {
        for (index, sums) in sums.iter_mut().enumerate() {
            let panel = cache.value_panel(heads, kv_head, index * LANES, first..visible.min(first + PAGE_POSITIONS));
            kernel.accumulate(
                &mut sums[..tile.len()],
                Rows { values: &weights[first..], stride },
                panel,
                next_panel(panel),
            );
        }
    }
    let mixed = (0..tile.len()).flat_map(|row| sums.iter().flat_map(move |sums| sums[row])).collect();
    HeadTile { mixed, on_reply }
}
