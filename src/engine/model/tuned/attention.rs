//! Causal attention, on the same tile kernel as the weights.
//!
//! A *line* is one query head of one row. Those that share a key-value head go through the kernel together.

use std::ops::Range;

use super::cache::Cache;
use super::kernel::Kernel;
use super::lanes::{LANES, Lanes};
use super::numbers::{PAGE_POSITIONS, Page, Past};
use super::rowwise;
use super::threads::{self, Output};
use crate::engine::model::backend::Window;
use crate::engine::model::rotary::Rotary;

/// A block of lines reuses each panel while it is in the first-level cache. More would push their scores out of the second.
const MOST_BLOCK_LINES: usize = 24;
/// Blocks of lines are made smaller where each thread would otherwise get fewer blocks than this.
const BLOCKS_PER_THREAD: usize = 4;

/// See [`crate::engine::model::backend::Backend::attend`].
pub fn attend<P: Page>(
    kernel: Kernel,
    cache: &mut Cache<P>,
    qkv: &[f32],
    window: &Window,
    rotary: &Rotary,
) -> (Vec<f32>, Vec<Vec<f32>>) {
    let heads = window.heads;
    let rows = qkv.len() / window.heads.qkv_width();
    let queries = store(kernel, cache, qkv, window, rotary);
    let reply = (window.position + rows).saturating_sub(window.reply_start);
    let mixed = Output::new(queries.len());
    let on_reply = Output::new(window.observed * heads.query * reply);
    let layer = Layer { kernel, cache, window, rows, reply, queries, mixed, on_reply };

    let lines = rows * layer.group();
    let tile = kernel.tile_rows();
    let fair = lines.div_ceil(tile) * heads.key_value / (BLOCKS_PER_THREAD * rayon::current_num_threads());
    let size = fair.clamp(1, MOST_BLOCK_LINES / tile) * tile;
    let blocks = lines.div_ceil(size);
    threads::each(heads.key_value * blocks, Scratch::default, |scratch, index| {
        let first = index % blocks * size;
        layer.attend(scratch, index / blocks, first..lines.min(first + size));
    });

    // SAFETY: the blocks cover every line.
    let (mixed, on_reply) = unsafe { (layer.mixed.finish(), layer.on_reply.finish()) };
    let mean = |row: usize| {
        let mut mean = vec![0.0; (reply + row + 1).saturating_sub(window.observed)];
        for head in 0..heads.query {
            mean.iter_mut().zip(&on_reply[(row * heads.query + head) * reply..]).for_each(|(sum, own)| *sum += own);
        }
        mean.iter_mut().for_each(|sum| *sum /= heads.query as f32);
        mean
    };
    (mixed, (0..window.observed).map(mean).collect())
}

/// Caches the keys and values, and returns the queries as `[kv heads, lines, head size]`.
fn store<P: Page>(kernel: Kernel, cache: &mut Cache<P>, qkv: &[f32], window: &Window, rotary: &Rotary) -> Vec<f32> {
    let heads = window.heads;
    let rows = qkv.chunks(window.heads.qkv_width()).enumerate();
    let width = heads.query_width() / heads.key_value;
    let mut keys = Vec::new();
    cache.roll_back(window.position);
    for (row, own) in rows.clone() {
        let (unrotated, values) = own[heads.query_width()..].split_at(heads.key_value * heads.size);
        unrotated.clone_into(&mut keys);
        keys.chunks_mut(heads.size).for_each(|head| rotary.rotate(row, head));
        cache.store(kernel, heads, window.position + row, &keys, values);
    }
    let mut queries = Vec::with_capacity(rows.len() * heads.query_width());
    let scale = 1.0 / (heads.size as f32).sqrt();
    for head in 0..heads.key_value {
        for (row, own) in rows.clone() {
            let start = queries.len();
            queries.extend_from_slice(&own[head * width..][..width]);
            queries[start..].chunks_mut(heads.size).for_each(|head| rotary.rotate(row, head));
            queries[start..].iter_mut().for_each(|value| *value *= scale);
        }
    }
    queries
}

struct Layer<'a, P> {
    kernel: Kernel,
    cache: &'a Cache<P>,
    window: &'a Window,
    rows: usize,
    /// The positions of the reply that the last row sees.
    reply: usize,
    queries: Vec<f32>,
    /// `[rows, query heads, head size]`
    mixed: Output,
    /// `[observed rows, query heads, reply]`
    on_reply: Output,
}

#[derive(Default)]
struct Scratch<S> {
    weights: Vec<Lanes>,
    sums: Vec<Lanes>,
    pages: S,
}

impl<P: Page> Layer<'_, P> {
    fn group(&self) -> usize {
        self.window.heads.query / self.window.heads.key_value
    }

    fn attend(&self, Scratch { weights, sums, pages }: &mut Scratch<P::Scratch>, kv_head: usize, lines: Range<usize>) {
        let Self { kernel, cache, window, .. } = *self;
        let heads = self.window.heads;
        let group = self.group();
        let visible = window.position + lines.end.div_ceil(group);
        // An odd number of cache lines keeps a tile's rows apart in the cache.
        let stride = ((window.position + self.rows).next_multiple_of(PAGE_POSITIONS) / LANES) | 1;
        let count = lines.len();
        let past = || Past { kernel, pages: cache.pages(), heads, kv_head, lines: count, visible };

        weights.resize(count * stride, [0.0; LANES]);
        sums.resize(count * heads.size / LANES, [0.0; LANES]);
        let queries = &self.queries[(kv_head * self.rows * group + lines.start) * heads.size..];
        P::score(past(), queries, pages, |panel, scores| {
            scores.iter().enumerate().for_each(|(line, scores)| weights[line * stride + panel] = *scores);
        });

        let weights = weights.as_flattened_mut();
        let stride = stride * LANES;
        for (line, weights) in lines.clone().zip(weights.chunks_mut(stride)) {
            let row = line / group;
            let head = kv_head * group + line % group;
            let (seen, future) = weights.split_at_mut(window.position + row + 1);
            kernel.vectorised(
                #[inline(always)]
                || rowwise::softmax(seen),
            );
            // Adding zeros changes no bit, so the block's later positions do not disturb this line.
            future.fill(0.0);
            if let Some(observed) = (row + window.observed).checked_sub(self.rows).filter(|_| self.reply > 0) {
                let on_reply = &weights[window.reply_start..][..self.reply];
                // SAFETY: the line is this block's alone.
                unsafe { self.on_reply.write((observed * heads.query + head) * self.reply, on_reply) };
            }
        }

        sums.fill([0.0; LANES]);
        P::mix(past(), weights, sums, pages);
        for (index, line) in lines.enumerate() {
            let offset = (line / group * heads.query + kv_head * group + line % group) * heads.size;
            for panel in 0..heads.size / LANES {
                // SAFETY: the line is this block's alone.
                unsafe { self.mixed.write(offset + panel * LANES, &sums[panel * count + index]) };
            }
        }
    }
}
