//! The exact arithmetic: weights widen to f32 without loss, and no activation is rounded.

mod page;
mod panel;
pub mod tile;
pub mod vector;
mod weights;

use std::borrow::Cow;

use bytemuck::cast_slice;

use super::kernel::Kernel;
use super::lanes::{LANES, Lanes, Prefetch, STREAMING_DISTANCE};
use super::numbers::{Numbers, Panel};
use crate::engine::model::format::Format;
use panel::Layout;
use tile::{Rows, accumulate};
use vector::Bf16Lanes;
use weights::{Bytes, Floats, Nibbles, OffsetBytes};

/// Weights that several tiles share are widened this deep at a time, which stays in the second-level cache.
const WIDENED_DEPTH: usize = 2048;
/// Rows that lie a multiple of this apart fall in one cache set.
const ALIASING_STRIDE: usize = 1024;

pub struct Exact;

/// Rows at a stride that keeps those of a tile apart in the cache.
pub struct Spaced<'a> {
    values: Cow<'a, [f32]>,
    stride: usize,
}

impl Numbers for Exact {
    type Rows<'a> = Spaced<'a>;
    type Scratch = Vec<Floats>;
    type Page = page::FloatPage;

    fn panel_bytes(format: Format, depth: usize) -> usize {
        Layout::of(format).bytes(depth)
    }

    fn pack(_: Kernel, format: Format, _: usize, rows: &[u8], panel: &mut [u8]) {
        panel::pack(format, rows, panel);
    }

    fn column(kernel: Kernel, panel: Panel, lane: usize) -> Vec<f32> {
        let mut widened = vec![Floats::default(); panel.depth];
        Layout::of(panel.format).widen(kernel, panel.bytes, &mut widened);
        widened.iter().map(|lanes| lanes.0[lane]).collect()
    }

    fn rows(_: Kernel, values: &[f32], depth: usize) -> Spaced<'_> {
        if !depth.is_multiple_of(ALIASING_STRIDE) {
            return Spaced { values: values.into(), stride: depth };
        }
        let gap = [0.0; 5 * LANES];
        let values = values.chunks(depth).flat_map(|row| [row, &gap]).collect::<Vec<_>>().concat();
        Spaced { values: values.into(), stride: depth + gap.len() }
    }

    /// Every layout sums in order of depth, so it gives the bits that its weights would give in f32.
    fn multiply(kernel: Kernel, sums: &mut [Lanes], rows: &Spaced, panel: Panel, widened: &mut Vec<Floats>) {
        let Panel { bytes, format, depth } = panel;
        let layout = Layout::of(format);
        let rows = Rows { values: &rows.values, stride: rows.stride };
        let is_lone = sums.len() <= kernel.tile_rows();
        // A lone tile streams its panel. Several fetch the next one, so that memory stays busy while they reuse this one.
        let ahead = Prefetch::ahead(bytes, if is_lone { STREAMING_DISTANCE } else { bytes.len() });
        match layout {
            Layout::Bf16 => accumulate::<Bf16Lanes>(kernel, sums, rows, cast_slice(bytes), ahead),
            Layout::F32 => accumulate::<Floats>(kernel, sums, rows, cast_slice(bytes), ahead),
            Layout::Bytes if is_lone => accumulate::<Bytes>(kernel, sums, rows, cast_slice(bytes), ahead),
            Layout::OffsetBytes if is_lone => accumulate::<OffsetBytes>(kernel, sums, rows, cast_slice(bytes), ahead),
            Layout::Nibbles if is_lone => accumulate::<Nibbles>(kernel, sums, rows, cast_slice(bytes), ahead),
            _ => {
                for (first, part) in (0..).step_by(WIDENED_DEPTH).zip(bytes.chunks(layout.bytes(WIDENED_DEPTH))) {
                    widened.resize(WIDENED_DEPTH.min(depth - first), Floats::default());
                    layout.widen(kernel, part, widened);
                    let rows = Rows { values: &rows.values[first..], ..rows };
                    accumulate(kernel, sums, rows, widened, Prefetch::ahead(part, part.len()));
                }
            }
        }
    }
}
