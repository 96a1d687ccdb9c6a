//! Weights packed in sixteen-column panels, and their product with rows of activations.

use std::borrow::Cow;

use bytemuck::cast_slice;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::kernel::{Kernel, Prefetch, Rows};
use super::panel::{self, Layout};
use super::rowwise;
use super::threads::{self, Output};
use super::vector::{Bf16Lanes, LANES, Lanes, Vector};
use super::weights::{Bytes, Floats, Nibbles, OffsetBytes};
use crate::engine::model::checkpoint::StoredMatrix;
use crate::support::error::{Error, Result};

/// Far enough to hide the latency of memory, near enough to stay in the first-level cache.
const STREAMING_DISTANCE: usize = 8192;
/// Weights that several tiles share are widened this deep at a time, which stays in the second-level cache.
const WIDENED_DEPTH: usize = 2048;
/// Rows that lie a multiple of this apart fall in one cache set.
const ALIASING_STRIDE: usize = 1024;

/// A matrix, in one segment for each run of outputs that share a format.
pub struct Packed {
    segments: Vec<Segment>,
    depth: usize,
}

/// Whole panels. Columns past `outputs` are zero.
struct Segment {
    memory: MmapMut,
    layout: Layout,
    outputs: usize,
    depth: usize,
}

impl Packed {
    pub fn load(stored: &[StoredMatrix]) -> Result<Self> {
        Ok(Self { segments: stored.iter().map(Segment::load).collect::<Result<_>>()?, depth: stored[0].columns() })
    }

    pub fn outputs(&self) -> usize {
        self.segments.iter().map(|segment| segment.outputs).sum()
    }

    /// One row of a matrix that was stored as one tensor: a token's embedding.
    pub fn row(&self, kernel: Kernel, index: usize) -> Vec<f32> {
        let segment = &self.segments[0];
        let mut widened = vec![Floats::default(); self.depth];
        segment.layout.widen(kernel, segment.panel(index / LANES), &mut widened);
        widened.iter().map(|lanes| lanes.0[index % LANES]).collect()
    }

    /// The segment that holds the matrix's panel `index`, the panel's index there, and the segment's first column.
    #[inline(always)]
    fn locate(&self, mut index: usize) -> (&Segment, usize, usize) {
        let mut column = 0;
        for segment in &self.segments {
            if index * LANES < segment.outputs {
                return (segment, index, column);
            }
            index -= segment.outputs.div_ceil(LANES);
            column += segment.outputs;
        }
        unreachable!("the panel is within the matrix")
    }
}

/// What becomes of a product's sums while they are still in the cache.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    Nothing,
    /// The sums are added to these values, which have the shape of the result.
    Add(&'a [f32]),
    /// The sums gate the product with this matrix, which has the same shape.
    Gate(&'a Packed),
}

/// `[rows, depth]` to `[rows, outputs]`.
pub fn multiply(kernel: Kernel, input: &[f32], matrix: &Packed, finish: Finish) -> Vec<f32> {
    let depth = matrix.depth;
    let outputs = matrix.outputs();
    let count = input.len() / depth;
    let (values, stride) = spaced(input, depth);
    let rows = Rows { values: &values, stride };
    let output = Output::new(count * outputs);
    let panels = matrix.segments.iter().map(|segment| segment.outputs.div_ceil(LANES)).sum();
    let scratch = || (vec![[0.0; LANES]; count], vec![[0.0; LANES]; count], Vec::new());
    threads::each(panels, scratch, |(sums, gated, widened), panel| {
        let (segment, index, column) = matrix.locate(panel);
        let offsets = (column + index * LANES..count * outputs).step_by(outputs);
        let width = LANES.min(segment.outputs - index * LANES);
        // The outputs, and any values to add, lie a row apart, which the CPU does not foresee.
        for last in offsets.clone().map(|offset| offset + width - 1) {
            output.prefetch(last);
            if let Finish::Add(addends) = finish {
                Lanes::prefetch(std::ptr::from_ref(&addends[last]).cast());
            }
        }
        segment.multiply(kernel, sums, rows, index, widened);
        match finish {
            Finish::Nothing => {}
            Finish::Add(addends) => sums.iter_mut().zip(offsets.clone()).for_each(|(sums, offset)| {
                sums.iter_mut().zip(&addends[offset..]).for_each(|(sum, addend)| *sum += addend);
            }),
            Finish::Gate(other) => {
                let (segment, index, _) = other.locate(panel);
                segment.multiply(kernel, gated, rows, index, widened);
                kernel.vectorised(
                    #[inline(always)]
                    || rowwise::swiglu(sums.as_flattened_mut(), gated.as_flattened()),
                );
            }
        }
        for (sums, offset) in sums.iter().zip(offsets) {
            // SAFETY: the panel's columns are this task's alone. A whole panel needs no call to copy it.
            unsafe { if width == LANES { output.write(offset, sums) } else { output.write(offset, &sums[..width]) } }
        }
    });
    // SAFETY: the panels cover every column.
    unsafe { output.finish() }
}

/// The rows at a stride that keeps those of a tile apart in the cache.
fn spaced(input: &[f32], depth: usize) -> (Cow<'_, [f32]>, usize) {
    if !depth.is_multiple_of(ALIASING_STRIDE) {
        return (input.into(), depth);
    }
    let gap = [0.0; 5 * LANES];
    (input.chunks(depth).flat_map(|row| [row, &gap]).collect::<Vec<_>>().concat().into(), depth + gap.len())
}

impl Segment {
    /// Reads one panel at a time, so that the checkpoint is never in memory beside its packed copy.
    fn load(stored: &StoredMatrix) -> Result<Self> {
        let outputs = stored.rows();
        let depth = stored.columns();
        let layout = Layout::of(stored.format());
        let mut memory = MmapMut::map_anon(outputs.div_ceil(LANES) * layout.bytes(depth))
            .map_err(|error| Error::Engine(format!("no memory for the weights: {error}")))?;
        // Only advice: huge pages load faster and spare the TLB.
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        memory.par_chunks_mut(layout.bytes(depth)).enumerate().try_for_each(|(index, panel)| -> Result<()> {
            let mut bytes = stored.read_rows(index * LANES..outputs.min((index + 1) * LANES))?;
            bytes.resize(LANES * stored.format().bytes(depth), 0);
            panel::pack(stored.format(), &bytes, panel);
            Ok(())
        })?;
        Ok(Self { memory, layout, outputs, depth })
    }

    fn panel(&self, index: usize) -> &[u8] {
        let bytes = self.layout.bytes(self.depth);
        &self.memory[index * bytes..][..bytes]
    }

    /// Every layout sums in order of depth, so it gives the bits that its weights would give in f32.
    fn multiply(&self, kernel: Kernel, sums: &mut [Lanes], rows: Rows, index: usize, widened: &mut Vec<Floats>) {
        let panel = self.panel(index);
        let layout = self.layout;
        let is_lone = sums.len() <= kernel.tile_rows();
        sums.fill([0.0; LANES]);
        // A lone tile streams its panel. Several fetch the next one, so that memory stays busy while they reuse this one.
        let ahead = Prefetch::ahead(panel, if is_lone { STREAMING_DISTANCE } else { panel.len() });
        match layout {
            Layout::Bf16 => kernel.accumulate::<Bf16Lanes>(sums, rows, cast_slice(panel), ahead),
            Layout::F32 => kernel.accumulate::<Floats>(sums, rows, cast_slice(panel), ahead),
            Layout::Bytes if is_lone => kernel.accumulate::<Bytes>(sums, rows, cast_slice(panel), ahead),
            Layout::OffsetBytes if is_lone => kernel.accumulate::<OffsetBytes>(sums, rows, cast_slice(panel), ahead),
            Layout::Nibbles if is_lone => kernel.accumulate::<Nibbles>(sums, rows, cast_slice(panel), ahead),
            _ => {
                for (first, part) in (0..).step_by(WIDENED_DEPTH).zip(panel.chunks(layout.bytes(WIDENED_DEPTH))) {
                    widened.resize(WIDENED_DEPTH.min(self.depth - first), Floats::default());
                    layout.widen(kernel, part, widened);
                    let rows = Rows { values: &rows.values[first..], ..rows };
                    kernel.accumulate(sums, rows, widened, Prefetch::ahead(part, part.len()));
                }
            }
        }
    }
}
