//! Weights packed in sixteen-column panels, and their product with rows of activations.

use memmap2::MmapMut;
use rayon::prelude::*;

use super::kernel::{self, Bf16Lanes, Kernel, LANES, Lanes, Prefetch, Rows, TILE_ROWS, Weights};
use crate::error::{Error, Result};
use crate::model::checkpoint::{Format, StoredMatrix};

const PANELS_PER_TASK: usize = 4;
/// Far enough to hide the latency of memory, near enough to stay in the first-level cache.
const STREAMING_DISTANCE: usize = 2048;

/// `[panels, depth]` of [`Weights`]. Columns past `outputs` are zero.
pub struct Packed {
    memory: MmapMut,
    /// Other formats are widened to f32, which loses nothing.
    is_bf16: bool,
    outputs: usize,
    depth: usize,
}

impl Packed {
    /// Reads one panel at a time, so that the checkpoint is never in memory beside its packed copy.
    pub fn load(stored: &StoredMatrix) -> Result<Self> {
        let (outputs, depth, is_bf16) = (stored.rows(), stored.columns(), stored.format() == Format::Bf16);
        let panel_bytes = depth * if is_bf16 { size_of::<Bf16Lanes>() } else { size_of::<Lanes>() };
        let mut memory = MmapMut::map_anon(outputs.div_ceil(LANES) * panel_bytes)
            .map_err(|error| Error::Engine(format!("no memory for the weights: {error}")))?;
        // Only advice: huge pages load faster and spare the TLB.
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        memory.par_chunks_mut(panel_bytes).enumerate().try_for_each(|(index, panel)| -> Result<()> {
            let mut bytes = stored.read_rows(index * LANES..outputs.min((index + 1) * LANES))?;
            bytes.resize(LANES * depth * stored.format().bytes(), 0);
            if is_bf16 {
                pack_bf16(bytes.as_chunks().0, bytemuck::cast_slice_mut(panel));
            } else {
                pack_f32(&stored.format().widen(&bytes), bytemuck::cast_slice_mut(panel));
            }
            Ok(())
        })?;
        Ok(Self { memory, is_bf16, outputs, depth })
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// One row of the stored matrix: a token's embedding.
    pub fn row(&self, index: usize) -> Vec<f32> {
        if self.is_bf16 { self.column::<Bf16Lanes>(index) } else { self.column::<Lanes>(index) }
    }

    /// `[rows, depth]` to `[rows, outputs]`.
    pub fn multiply(&self, kernel: Kernel, input: &[f32]) -> Vec<f32> {
        if self.is_bf16 { self.product::<Bf16Lanes>(kernel, input) } else { self.product::<Lanes>(kernel, input) }
    }

    fn panel<W: Weights>(&self, index: usize) -> &[W] {
        &bytemuck::cast_slice(&self.memory)[index * self.depth..][..self.depth]
    }

    fn column<W: Weights>(&self, index: usize) -> Vec<f32> {
        self.panel::<W>(index / LANES).iter().map(|weights| weights.widen()[index % LANES]).collect()
    }

    fn product<W: Weights>(&self, kernel: Kernel, input: &[f32]) -> Vec<f32> {
        let rows = input.len() / self.depth;
        // A stride of a power of two would put a tile's six rows in one cache set.
        let stride = self.depth + 5 * LANES;
        let mut padded = Vec::with_capacity(rows * stride);
        for row in input.chunks(self.depth) {
            padded.extend_from_slice(row);
            padded.resize(padded.len() + stride - self.depth, 0.0);
        }

        let mut output = vec![0.0; rows * self.outputs];
        let task_columns = PANELS_PER_TASK * LANES;
        let mut tasks: Vec<Vec<&mut [f32]>> =
            (0..self.outputs.div_ceil(task_columns)).map(|_| Vec::with_capacity(rows)).collect();
        for row in output.chunks_mut(self.outputs) {
            tasks.iter_mut().zip(row.chunks_mut(task_columns)).for_each(|(task, columns)| task.push(columns));
        }

        let tiles = kernel::tiles(rows);
        tasks.into_par_iter().enumerate().for_each(|(task, mut block)| {
            for column in (0..block[0].len()).step_by(LANES) {
                let panel = self.panel::<W>(task * PANELS_PER_TASK + column / LANES);
                for (index, tile) in tiles.clone().enumerate() {
                    let sums = &mut [[0.0; LANES]; TILE_ROWS][..tile.len()];
                    let left = Rows { values: &padded[tile.start * stride..], stride };
                    kernel.accumulate(sums, left, panel, prefetch(size_of_val(panel), index, tiles.len()));
                    for (row, sum) in block[tile].iter_mut().zip(sums) {
                        // A whole panel is two stores. Only the last of a matrix can be partial.
                        match row[column..].first_chunk_mut() {
                            Some(whole) => *whole = *sum,
                            None => row[column..].iter_mut().zip(sum).for_each(|(output, sum)| *output = *sum),
                        }
                    }
                }
            }
        });
        output
    }
}

/// A lone tile streams its panel. Several tiles each fetch a share of the next panel, so that
/// memory stays busy while they reuse this one.
fn prefetch(panel_bytes: usize, tile: usize, tiles: usize) -> Prefetch {
    let length = panel_bytes / tiles;
    let offset = if tiles == 1 { STREAMING_DISTANCE } else { panel_bytes + tile * length };
    Prefetch { offset, length }
}

fn pack_bf16(rows: &[[u8; 2]], panel: &mut [Bf16Lanes]) {
    let depth = panel.len();
    let rows: [&[[u8; 2]]; LANES] = std::array::from_fn(|row| &rows[row * depth..][..depth]);
    for (k, words) in panel.iter_mut().enumerate() {
        let bits = |row: usize| u32::from(u16::from_le_bytes(rows[row][k]));
        *words = std::array::from_fn(|lane| bits(lane) | bits(lane + LANES / 2) << 16);
    }
}

fn pack_f32(rows: &[f32], panel: &mut [Lanes]) {
    let depth = panel.len();
    for (k, lanes) in panel.iter_mut().enumerate() {
        *lanes = std::array::from_fn(|lane| rows[lane * depth + k]);
    }
}
