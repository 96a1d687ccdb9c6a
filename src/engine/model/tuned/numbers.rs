//! What an arithmetic supplies: how weights, keys and values lie in memory, and their products.

use std::sync::Arc;

use super::kernel::Kernel;
use super::lanes::Lanes;
use crate::engine::model::config::Heads;
use crate::engine::model::format::Format;

/// The cache grows a page at a time, and forks share their pages: only the one in which they part is copied.
pub const PAGE_POSITIONS: usize = 64;

pub trait Numbers: Send + Sync + 'static {
    /// Activations, made ready once for all panels of a product.
    type Rows<'a>: Sync;
    /// A thread's own.
    type Scratch: Default;
    type Page: Page;

    fn panel_bytes(format: Format, depth: usize) -> usize;

    /// `rows` are sixteen rows of this depth, as the checkpoint stores them.
    fn pack(kernel: Kernel, format: Format, depth: usize, rows: &[u8], panel: &mut [u8]);

    /// The weights of one output.
    fn column(kernel: Kernel, panel: Panel, lane: usize) -> Vec<f32>;

    fn rows(kernel: Kernel, values: &[f32], depth: usize) -> Self::Rows<'_>;

    /// `sums[r] += rows[r] · panel`
    fn multiply(kernel: Kernel, sums: &mut [Lanes], rows: &Self::Rows<'_>, panel: Panel, scratch: &mut Self::Scratch);
}

/// The packed weights of sixteen outputs.
#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub bytes: &'a [u8],
    pub format: Format,
    pub depth: usize,
}

/// One layer's keys and values for [`PAGE_POSITIONS`] positions. A *line* is one query head of one row.
pub trait Page: Clone + Send + Sync {
    /// A thread's own.
    type Scratch: Default;

    fn new(heads: Heads) -> Self;

    fn position_bytes(heads: Heads) -> usize;

    /// `keys` and `values` hold every head's.
    fn store(&mut self, kernel: Kernel, heads: Heads, slot: usize, keys: &[f32], values: &[f32]);

    /// Calls `take` with the index of each sixteen visible positions, and each line's scores for them.
    fn score(past: Past<Self>, queries: &[f32], scratch: &mut Self::Scratch, take: impl FnMut(usize, &[Lanes]));

    /// Adds the weighted values to `sums`, `[head size / 16, lines]`. Each line's weights cover whole pages.
    fn mix(past: Past<Self>, weights: &[f32], sums: &mut [Lanes], scratch: &mut Self::Scratch);
}

/// What a block of lines attends to.
pub struct Past<'a, P> {
    pub kernel: Kernel,
    pub pages: &'a [Arc<P>],
    pub heads: Heads,
    pub kv_head: usize,
    pub lines: usize,
    /// The positions that the last line sees.
    pub visible: usize,
}
