//! Weights packed in sixteen-column panels, and their product with rows of activations.

use std::marker::PhantomData;
use std::ops::Range;

use memmap2::{Mmap, MmapMut};
use rayon::prelude::*;

use super::kernel::Kernel;
use super::lanes::{LANES, prefetch};
use super::numbers::{Numbers, Panel};
use super::rowwise;
use super::threads::{self, Output};
use super::weights_cache::WeightsCache;
use crate::engine::model::checkpoint::StoredMatrix;
use crate::engine::model::format::Format;
use crate::support::error::{Error, Result};
use crate::support::hash;

/// A matrix, in one segment for each run of outputs that share a format.
pub struct Packed<N> {
    segments: Vec<Segment>,
    depth: usize,
    numbers: PhantomData<N>,
}

/// Whole panels. Columns past `outputs` are zero.
struct Segment {
    memory: Mmap,
    format: Format,
    panel_bytes: usize,
    outputs: usize,
    depth: usize,
}

impl<N: Numbers> Packed<N> {
    pub fn load(kernel: Kernel, stored: &[StoredMatrix], cache: Option<&WeightsCache>) -> Result<Self> {
        let segments = stored.iter().map(|stored| Segment::load::<N>(kernel, stored, cache)).collect::<Result<_>>()?;
        Ok(Self { segments, depth: stored[0].columns(), numbers: PhantomData })
    }

    pub fn outputs(&self) -> usize {
        self.segments.iter().map(|segment| segment.outputs).sum()
    }

    /// One row of a matrix that was stored as one tensor: a token's embedding.
    pub fn row(&self, kernel: Kernel, index: usize) -> Vec<f32> {
        N::column(kernel, self.segments[0].panel(index / LANES), index % LANES)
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
pub enum Finish<'a, N> {
    Nothing,
    /// The sums are added to these values, which have the shape of the result.
    Add(&'a [f32]),
    /// The sums gate the product with this matrix, which has the same shape.
    Gate(&'a Packed<N>),
}

/// `[rows, depth]` to `[rows, outputs]`.
pub fn multiply<N: Numbers>(kernel: Kernel, input: &[f32], matrix: &Packed<N>, finish: Finish<N>) -> Vec<f32> {
    let depth = matrix.depth;
    let outputs = matrix.outputs();
    let count = input.len() / depth;
    let rows = N::rows(kernel, input, depth);
    let output = Output::new(count * outputs);
    let panels = matrix.segments.iter().map(|segment| segment.outputs.div_ceil(LANES)).sum();
    let scratch = || (vec![[0.0; LANES]; count], vec![[0.0; LANES]; count], N::Scratch::default());
    threads::each(panels, scratch, |(sums, gated, scratch), panel| {
        let (segment, index, column) = matrix.locate(panel);
        let offsets = (column + index * LANES..count * outputs).step_by(outputs);
        let width = LANES.min(segment.outputs - index * LANES);
        // The outputs, and any values to add, lie a row apart, which the CPU does not foresee.
        for last in offsets.clone().map(|offset| offset + width - 1) {
            output.prefetch(last);
            if let Finish::Add(addends) = finish {
                prefetch(std::ptr::from_ref(&addends[last]).cast());
            }
        }
        sums.fill([0.0; LANES]);
        N::multiply(kernel, sums, &rows, segment.panel(index), scratch);
        match finish {
            Finish::Nothing => {}
            Finish::Add(addends) => sums.iter_mut().zip(offsets.clone()).for_each(|(sums, offset)| {
                sums.iter_mut().zip(&addends[offset..]).for_each(|(sum, addend)| *sum += addend);
            }),
            Finish::Gate(other) => {
                let (segment, index, _) = other.locate(panel);
                gated.fill([0.0; LANES]);
                N::multiply(kernel, gated, &rows, segment.panel(index), scratch);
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

impl Segment {
    fn load<N: Numbers>(kernel: Kernel, stored: &StoredMatrix, cache: Option<&WeightsCache>) -> Result<Self> {
        let outputs = stored.rows();
        let depth = stored.columns();
        let format = stored.format();
        let panel_bytes = N::panel_bytes(format, depth);
        let panels = outputs.div_ceil(LANES);
        let memory = match cache {
            None => pack::<N>(kernel, stored, 0..panels)?,
            Some(cache) => {
                let matrix = hash::digest([stored.place().as_str(), std::any::type_name::<N>()]);
                // A packed panel differs with any release that lays it out anew.
                let version = hash::digest([stored.identity()?.as_bytes(), &pack::<N>(kernel, stored, 0..1)?]);
                cache.get(&matrix, &version, panels * panel_bytes, || pack::<N>(kernel, stored, 0..panels))?
            }
        };
        Ok(Self { memory, format, panel_bytes, outputs, depth })
    }

    fn panel(&self, index: usize) -> Panel<'_> {
        let bytes = &self.memory[index * self.panel_bytes..][..self.panel_bytes];
        Panel { bytes, format: self.format, depth: self.depth }
    }
}

/// Reads one panel at a time, so that the checkpoint is never in memory beside its packed copy.
fn pack<N: Numbers>(kernel: Kernel, stored: &StoredMatrix, panels: Range<usize>) -> Result<Mmap> {
    let depth = stored.columns();
    let format = stored.format();
    let panel_bytes = N::panel_bytes(format, depth);
    let no_memory = |error| Error::Engine(format!("no memory for the weights: {error}"));
    let mut memory = MmapMut::map_anon(panels.len() * panel_bytes).map_err(no_memory)?;
    // Only advice: huge pages load faster and spare the TLB.
    #[cfg(target_os = "linux")]
    memory.advise(memmap2::Advice::HugePage).ok();
    memory.par_chunks_mut(panel_bytes).zip(panels).try_for_each(|(panel, index)| -> Result<()> {
        let mut bytes = stored.read_rows(index * LANES..stored.rows().min((index + 1) * LANES))?;
        bytes.resize(LANES * format.bytes(depth), 0);
        N::pack(kernel, format, depth, &bytes, panel);
        Ok(())
    })?;
    memory.make_read_only().map_err(no_memory)
}
