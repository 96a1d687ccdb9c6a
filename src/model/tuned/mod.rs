//! The CPU backend: packed weights and our own kernels, on one thread pool.
//!
//! No operation lets a row's result depend on the other rows or on the number of threads. That is
//! what makes drafting and caching identical to plain decoding, bit for bit.

mod attention;
mod kernel;
mod matrix;
mod panel;
mod rowwise;
#[cfg(test)]
mod tests;
mod vector;

use candle_core::{Device, Storage, Tensor};
use rayon::prelude::*;

pub use kernel::Kernel;
pub use panel::Layout;

use super::backend::{Backend, Window};
use super::checkpoint::StoredMatrix;
use crate::decode::Distribution;
use crate::error::{Error, Result};

/// Below this many values, handing rows to another thread costs more than it saves.
const MIN_TASK_VALUES: usize = 32 * 1024;

pub struct Tuned(pub Kernel);

impl Tuned {
    /// Maps each row of `input` to a row of `width` values.
    fn map_rows(&self, input: &Tensor, width: usize, map: impl Fn(&[f32], &mut [f32]) + Sync) -> Result<Tensor> {
        let (rows, input_width) = input.dims2()?;
        let mut output = vec![0.0; rows * width];
        with_values(input, |input| {
            let rows = input.par_chunks(input_width).zip(output.par_chunks_mut(width));
            rows.with_min_len(MIN_TASK_VALUES.div_ceil(input_width)).for_each(|(input, output)| {
                self.0.vectorised(
                    #[inline(always)]
                    || map(input, output),
                )
            });
        })?;
        tensor(output, width)
    }
}

impl Backend for Tuned {
    type Matrix = matrix::Packed;
    type Cache = attention::Cache;

    fn device(&self) -> &Device {
        &Device::Cpu
    }

    fn load(&self, stored: &[StoredMatrix]) -> Result<Self::Matrix> {
        matrix::Packed::load(stored)
    }

    fn embed(&self, table: &Self::Matrix, tokens: &[u32]) -> Result<Tensor> {
        let rows: Vec<_> = tokens.par_iter().map(|&id| table.row(id as usize)).collect();
        tensor(rows.concat(), rows[0].len())
    }

    fn project(&self, input: &Tensor, matrix: &Self::Matrix) -> Result<Tensor> {
        tensor(with_values(input, |input| matrix.multiply(self.0, input))?, matrix.outputs())
    }

    /// candle's own would wake a second thread pool, which spins against ours.
    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let mut sums = values(a)?;
        with_values(b, |b| sums.iter_mut().zip(b).for_each(|(sum, value)| *sum += value))?;
        tensor(sums, a.dim(1)?)
    }

    fn rms_norm(&self, input: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor> {
        let gain = values(gain)?;
        self.map_rows(
            input,
            gain.len(),
            #[inline(always)]
            |input, output| rowwise::rms_norm(input, &gain, epsilon, output),
        )
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        self.map_rows(gate_up, gate_up.dim(1)? / 2, rowwise::swiglu)
    }

    fn attend(&self, qkv: &Tensor, cache: &mut Self::Cache, window: &Window) -> Result<(Tensor, Vec<Vec<f32>>)> {
        let (mixed, on_reply) = attention::attend(self.0, cache, values(qkv)?, window);
        Ok((tensor(mixed, window.heads.query_width())?, on_reply))
    }

    fn distributions(&self, logits: &Tensor) -> Result<Vec<Distribution>> {
        let distribution = |logits: Vec<f32>| {
            let log_total = self.0.vectorised(
                #[inline(always)]
                || rowwise::log_sum_exp(&logits),
            );
            Distribution { logits, log_total }
        };
        Ok(logits.to_vec2()?.into_par_iter().map(distribution).collect())
    }
}

/// Lends a tensor's numbers without copying them. This backend makes only contiguous CPU tensors.
fn with_values<R>(tensor: &Tensor, work: impl FnOnce(&[f32]) -> R) -> Result<R> {
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cpu(storage), Some((start, end))) = (&*storage, layout.contiguous_offsets()) else {
        return Err(Error::Engine("the CPU backend was given a foreign tensor".into()));
    };
    Ok(work(&storage.as_slice()?[start..end]))
}

fn values(tensor: &Tensor) -> Result<Vec<f32>> {
    with_values(tensor, <[f32]>::to_vec)
}

fn tensor(values: Vec<f32>, width: usize) -> Result<Tensor> {
    let rows = values.len() / width;
    Ok(Tensor::from_vec(values, (rows, width), &Device::Cpu)?)
}
