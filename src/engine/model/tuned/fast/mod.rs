//! The fast arithmetic: weights, activations, keys and values are all 16-bit integers, with a unit for each block.
//!
//! A typical number keeps eleven bits, where bf16 keeps eight. Eight-bit activations would multiply faster still, and
//! move a confidence too far.

mod narrow;
mod page;
mod panel;
mod rounding;
#[cfg(test)]
mod tests;
pub mod tile;
pub mod words;

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::kernel::Kernel;
use super::lanes::{LANES, Lanes, Prefetch, STREAMING_DISTANCE};
use super::numbers::{Numbers, Panel};
use crate::engine::model::format::Format;
use panel::Layout;
use rounding::{BLOCK_DEPTH, BLOCK_GROUPS, FULL_LENGTH, GROUP_DEPTH, Rounded};
use tile::{Columns, Wide};
use words::halves;

/// Below this many strips, handing them to another thread costs more than it saves.
const MIN_TASK_STRIPS: usize = 128;

pub struct Fast;

impl Numbers for Fast {
    /// `[blocks, rows]`, the order in which a product reads them.
    type Rows<'a> = Rounded;
    type Scratch = [Wide; BLOCK_GROUPS];
    type Page = page::IntegerPage;

    fn panel_bytes(format: Format, depth: usize) -> usize {
        panel::unit_bytes(depth) + depth.div_ceil(GROUP_DEPTH) * Layout::of(format).group_bytes()
    }

    fn pack(kernel: Kernel, format: Format, depth: usize, rows: &[u8], panel: &mut [u8]) {
        kernel.vectorised(
            #[inline(always)]
            || panel::pack(format, depth, rows, panel),
        );
    }

    fn column(kernel: Kernel, panel: Panel, lane: usize) -> Vec<f32> {
        let mut room = Self::Scratch::default();
        let mut weights = Vec::with_capacity(panel.depth.next_multiple_of(GROUP_DEPTH));
        for (units, block) in blocks(panel) {
            for group in Layout::of(panel.format).widen(kernel, block, &mut room, Prefetch::ahead(block, 0)) {
                let integer = |depth: usize| halves(group[depth % LANES].0[lane])[depth / LANES];
                weights.extend((0..GROUP_DEPTH).map(|depth| f32::from(integer(depth)) * units[lane]));
            }
        }
        weights.truncate(panel.depth);
        weights
    }

    fn rows(kernel: Kernel, values: &[f32], depth: usize) -> Rounded {
        let count = values.len() / depth;
        let mut rounded = Rounded::default();
        rounded.resize(depth.div_ceil(BLOCK_DEPTH) * count);
        let blocks = rounded.strips.par_chunks_mut(count).zip(rounded.units.par_chunks_mut(count));
        blocks.enumerate().with_min_len(MIN_TASK_STRIPS.div_ceil(count)).for_each(|(block, (strips, units))| {
            let within = block * BLOCK_DEPTH..depth.min((block + 1) * BLOCK_DEPTH);
            kernel.vectorised(
                #[inline(always)]
                || {
                    for (row, values) in values.chunks(depth).enumerate() {
                        units[row] = strips[row].round(&values[within.clone()], FULL_LENGTH);
                    }
                },
            );
        });
        rounded
    }

    fn multiply(kernel: Kernel, sums: &mut [Lanes], rows: &Rounded, panel: Panel, room: &mut Self::Scratch) {
        let layout = Layout::of(panel.format);
        let count = sums.len();
        // Memory stays busy only if it is asked throughout, and widening takes about as long as two rows.
        let widening = if layout == Layout::Wide { 0 } else { 2 };
        for (index, (units, block)) in blocks(panel).enumerate() {
            let (early, late) = block.split_at(block.len() * widening / (widening + count));
            let groups = layout.widen(kernel, block, room, Prefetch::ahead(early, STREAMING_DISTANCE));
            let rows = rows.part(index * count..(index + 1) * count);
            tile::accumulate(kernel, sums, rows, Columns { groups, units }, Prefetch::ahead(late, STREAMING_DISTANCE));
        }
    }
}

/// Each block's units and packed groups.
fn blocks(Panel { bytes, format, depth }: Panel<'_>) -> impl Iterator<Item = (&Lanes, &[u8])> {
    let (units, groups) = bytes.split_at(panel::unit_bytes(depth));
    cast_slice(units).iter().zip(groups.chunks(BLOCK_GROUPS * Layout::of(format).group_bytes()))
}
