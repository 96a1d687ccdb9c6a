//! Weights packed in sixteen-column panels, and their product with rows of activations.

use memmap2::MmapMut;
use rayon::prelude::*;

use super::kernel::{self, Kernel, Prefetch, Rows, Weights};
use super::panel::{self, Layout};
use super::vector::{Bf16Lanes, LANES, Lanes};
use crate::error::{Error, Result};
use crate::model::checkpoint::StoredMatrix;

const PANELS_PER_TASK: usize = 4;
/// Far enough to hide the latency of memory, near enough to stay in the first-level cache.
const STREAMING_DISTANCE: usize = 2048;
/// Layouts that the kernel cannot read are widened this deep at a time, which stays in the first-level cache.
const WIDENED_DEPTH: usize = 128;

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
    pub fn row(&self, index: usize) -> Vec<f32> {
        let (segment, mut widened) = (&self.segments[0], vec![[0.0; LANES]; self.depth]);
        segment.layout.widen(segment.panel(index / LANES), &mut widened);
        widened.iter().map(|lanes| lanes[index % LANES]).collect()
    }

    /// `[rows, depth]` to `[rows, outputs]`.
    pub fn multiply(&self, kernel: Kernel, input: &[f32]) -> Vec<f32> {
        let (rows, outputs) = (input.len() / self.depth, self.outputs());
        // A stride of a power of two would put a tile's six rows in one cache set.
        let stride = self.depth + 5 * LANES;
        let mut padded = Vec::with_capacity(rows * stride);
        for row in input.chunks(self.depth) {
            padded.extend_from_slice(row);
            padded.resize(padded.len() + stride - self.depth, 0.0);
        }

        let (mut output, task_columns) = (vec![0.0; rows * outputs], PANELS_PER_TASK * LANES);
        let mut tasks = Vec::new();
        for segment in &self.segments {
            let firsts = (0..segment.outputs).step_by(task_columns);
            tasks.extend(firsts.map(|first| (segment, first, Vec::with_capacity(rows))));
        }
        for mut row in output.chunks_mut(outputs) {
            for (segment, first, block) in &mut tasks {
                block.extend(row.split_off_mut(..task_columns.min(segment.outputs - *first)));
            }
        }

        let scratch = || (vec![[0.0; LANES]; rows], Vec::new());
        tasks.into_par_iter().for_each_init(scratch, |(sums, widened), (segment, first, mut block)| {
            for column in (0..block[0].len()).step_by(LANES) {
                sums.fill([0.0; LANES]);
                segment.accumulate(kernel, sums, Rows { values: &padded, stride }, (first + column) / LANES, widened);
                for (row, sum) in block.iter_mut().zip(&*sums) {
                    // A whole panel is two stores. Only the last of a segment can be partial.
                    match row[column..].first_chunk_mut() {
                        Some(whole) => *whole = *sum,
                        None => row[column..].iter_mut().zip(sum).for_each(|(output, sum)| *output = *sum),
                    }
                }
            }
        });
        output
    }
}

impl Segment {
    /// Reads one panel at a time, so that the checkpoint is never in memory beside its packed copy.
    fn load(stored: &StoredMatrix) -> Result<Self> {
        let (outputs, depth, layout) = (stored.rows(), stored.columns(), Layout::of(stored.format()));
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
    fn accumulate(&self, kernel: Kernel, sums: &mut [Lanes], rows: Rows, index: usize, widened: &mut Vec<Lanes>) {
        let (panel, layout) = (self.panel(index), self.layout);
        // A lone tile streams its panel. Several fetch the next one, so that memory stays busy while they reuse this one.
        let distance = if kernel::tiles(sums.len()).len() == 1 { STREAMING_DISTANCE } else { panel.len() };
        let ahead = Prefetch { offset: distance, length: panel.len() };
        match layout {
            Layout::Bf16 => each_tile::<Bf16Lanes>(kernel, sums, rows, bytemuck::cast_slice(panel), ahead),
            Layout::F32 => each_tile::<Lanes>(kernel, sums, rows, bytemuck::cast_slice(panel), ahead),
            Layout::F16 | Layout::Bytes | Layout::Nibbles => {
                for (first, part) in (0..).step_by(WIDENED_DEPTH).zip(panel.chunks(layout.bytes(WIDENED_DEPTH))) {
                    widened.resize(WIDENED_DEPTH.min(self.depth - first), [0.0; LANES]);
                    kernel.vectorised(
                        #[inline(always)]
                        || layout.widen(part, widened),
                    );
                    // The kernel counts from the copy that it reads.
                    let offset =
                        (part.as_ptr_range().end.addr() + STREAMING_DISTANCE).wrapping_sub(widened.as_ptr().addr());
                    let rows = Rows { values: &rows.values[first..], ..rows };
                    each_tile(kernel, sums, rows, widened, Prefetch { offset, length: part.len() });
                }
            }
        }
    }
}

/// Each tile fetches its share of what lies `ahead`.
fn each_tile<W: Weights>(kernel: Kernel, sums: &mut [Lanes], rows: Rows, panel: &[W], ahead: Prefetch) {
    let tiles = kernel::tiles(sums.len());
    let length = ahead.length / tiles.len();
    for (index, tile) in tiles.enumerate() {
        let own = Rows { values: &rows.values[tile.start * rows.stride..], ..rows };
        kernel.accumulate(
            &mut sums[tile],
            own,
            panel,
            Prefetch { offset: ahead.offset.wrapping_add(index * length), length },
        );
    }
}
