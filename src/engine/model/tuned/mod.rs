//! The CPU backend: packed weights and our own kernels, on one thread pool.
//!
//! No operation lets a row's result depend on the other rows or on the number of threads. That is
//! what makes drafting and caching identical to plain decoding, bit for bit.

pub mod allocator;
mod attention;
mod cache;
mod exact;
mod fast;
mod kernel;
mod lanes;
mod matrix;
mod numbers;
mod rowwise;
#[cfg(test)]
mod tests;
mod threads;
mod weights_cache;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use candle_core::{Device, Storage, Tensor};
use rayon::prelude::*;

pub use exact::Exact;
pub use fast::Fast;
pub use kernel::Kernel;
pub use numbers::Numbers;

use super::arithmetic::Arithmetic;
use super::backend::{Backend, Window};
use super::checkpoint::{Checkpoint, StoredMatrix};
use super::config::Heads;
use super::rotary::Rotary;
use crate::engine::decode::{Distribution, Observation, Seen, Summary};
use crate::support::error::{Error, Result};
use lanes::LANES;
use matrix::Finish;
use numbers::Page;
use weights_cache::WeightsCache;

/// Below this many values, handing rows to another thread costs more than it saves.
const MIN_TASK_VALUES: usize = 32 * 1024;

pub struct Tuned<N> {
    kernel: Kernel,
    weights_cache: Option<WeightsCache>,
    numbers: PhantomData<N>,
}

/// Runs a tile product on numbers that stay in the first-level cache, and returns the number of operations.
pub fn exercise(kernel: Kernel, arithmetic: Arithmetic, times: usize) -> usize {
    match arithmetic {
        Arithmetic::Fast => fast::tile::exercise(kernel, times),
        Arithmetic::Exact => exact::tile::exercise(kernel, times),
    }
}

impl<N: Numbers> Tuned<N> {
    pub fn new(kernel: Kernel, weights_cache: Option<&Path>) -> Result<Self> {
        Ok(Self { kernel, weights_cache: weights_cache.map(WeightsCache::open).transpose()?, numbers: PhantomData })
    }

    pub fn weight_bytes(checkpoint: &Checkpoint) -> Result<u64> {
        // At a depth of whole blocks, as in any real model, the bits for each weight do not depend on the depth.
        const DEPTH: usize = 256;
        checkpoint.memory(|format| (8 * N::panel_bytes(format, DEPTH)) as f64 / (DEPTH * LANES) as f64)
    }

    /// One layer's keys and values for one token.
    pub fn position_bytes(heads: Heads) -> usize {
        N::Page::position_bytes(heads)
    }

    fn multiply(&self, input: &Tensor, matrix: &matrix::Packed<N>, finish: Finish<N>) -> Result<Tensor> {
        tensor(with_values(input, |input| matrix::multiply(self.kernel, input, matrix, finish))?, matrix.outputs())
    }
}

impl<N: Numbers> Backend for Tuned<N> {
    type Matrix = matrix::Packed<N>;
    type Cache = cache::Cache<N::Page>;
    /// For each row, up to itself.
    type OnReply = Vec<Vec<f32>>;
    type Tables = Rotary;

    fn device(&self) -> &Device {
        &Device::Cpu
    }

    fn load(&self, stored: &[StoredMatrix]) -> Result<Self::Matrix> {
        matrix::Packed::load(self.kernel, stored, self.weights_cache.as_ref())
    }

    fn embed(&self, table: &Self::Matrix, tokens: &[u32]) -> Result<Tensor> {
        let rows: Vec<_> = tokens.par_iter().map(|&id| table.row(self.kernel, id as usize)).collect();
        tensor(rows.concat(), rows[0].len())
    }

    fn project(&self, input: &Tensor, matrix: &Self::Matrix) -> Result<Tensor> {
        self.multiply(input, matrix, Finish::Nothing)
    }

    fn project_onto(&self, residual: &Tensor, input: &Tensor, matrix: &Self::Matrix) -> Result<Tensor> {
        with_values(residual, |residual| self.multiply(input, matrix, Finish::Add(residual)))?
    }

    fn project_gated(&self, input: &Tensor, gate: &Self::Matrix, up: &Self::Matrix) -> Result<Tensor> {
        self.multiply(input, gate, Finish::Gate(up))
    }

    fn rms_norm(&self, input: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor> {
        let gain = values(gain)?;
        let mut output = values(input)?;
        output.par_chunks_mut(gain.len()).with_min_len(MIN_TASK_VALUES.div_ceil(gain.len())).for_each(|row| {
            self.kernel.vectorised(
                #[inline(always)]
                || rowwise::rms_norm(row, &gain, epsilon),
            )
        });
        tensor(output, gain.len())
    }

    fn tables(&self, _: &Window, rotary: Rotary) -> Result<Rotary> {
        Ok(rotary)
    }

    fn attend(
        &self,
        qkv: &Tensor,
        cache: &mut Self::Cache,
        window: &Window,
        rotary: &Rotary,
    ) -> Result<(Tensor, Self::OnReply)> {
        let (mixed, on_reply) = with_values(qkv, |qkv| attention::attend(self.kernel, cache, qkv, window, rotary))?;
        Ok((tensor(mixed, window.heads.query_width())?, on_reply))
    }

    fn shorten(&self, cache: &mut Self::Cache, length: usize) {
        cache.roll_back(length);
    }

    fn release_memory(&self) {
        allocator::release_memory();
    }

    fn distributions(&self, logits: &Tensor) -> Result<Vec<Distribution>> {
        let distribution = |logits: &[f32]| {
            let log_total = self.kernel.vectorised(
                #[inline(always)]
                || rowwise::log_sum_exp(logits),
            );
            Distribution::whole(logits.into(), log_total)
        };
        let width = logits.dim(1)?;
        with_values(logits, |logits| logits.par_chunks(width).map(distribution).collect())
    }

    fn observe(&self, layers: Vec<Self::OnReply>, states: &Tensor) -> Result<Vec<Observation>> {
        let observe = |(row, state)| -> Observation {
            let own: Vec<&[f32]> = layers.iter().map(|rows| Vec::as_slice(&rows[row])).collect();
            Arc::new(Seen { attention: own.concat(), state })
        };
        Ok(states.to_vec2()?.into_iter().enumerate().map(observe).collect())
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        Ok(Summary::of_seen(observations))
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
