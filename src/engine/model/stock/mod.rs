//! The backend on candle's own operations. It serves CUDA, and is tested on the CPU too.

mod attention;
mod cache;
mod matrix;
mod memory;
mod product;
mod readout;
mod setup;
#[cfg(test)]
mod tests;

use candle_core::{Device, Tensor};

pub use setup::Setup;

use super::arithmetic::Arithmetic;
use super::backend::{Backend, Window};
use super::checkpoint::StoredMatrix;
use super::config::Config;
use super::rotary::Rotary;
use crate::engine::decode::{Distribution, Observation, Summary};
use crate::support::error::Result;
use attention::Tables;
use cache::Cache;
use matrix::Matrix;
use product::Input;

pub struct Stock {
    setup: Setup,
    vocab_size: usize,
    query_heads: usize,
}

impl Stock {
    pub fn new(setup: Setup, config: &Config) -> Self {
        Self { setup, vocab_size: config.vocab_size, query_heads: config.heads.query }
    }

    fn times(&self, input: &mut Input, matrix: &Matrix) -> Result<Tensor> {
        // A product of 16-bit numbers comes back in 16 bits, which is too coarse for logits.
        let arithmetic = if matrix.rows() == self.vocab_size { Arithmetic::Exact } else { self.setup.arithmetic };
        Ok(input.times(matrix, arithmetic)?)
    }
}

impl Backend for Stock {
    type Matrix = Matrix;
    type Cache = Cache;
    /// `[observed rows, positions of the reply]`, summed over the heads, unless the pass ends before the reply.
    type OnReply = Option<Tensor>;
    type Tables = Tables;

    fn device(&self) -> &Device {
        &self.setup.device
    }

    fn load(&self, stored: &[StoredMatrix]) -> Result<Matrix> {
        Matrix::load(stored, self.setup.slice_weights, self.device())
    }

    fn embed(&self, table: &Matrix, tokens: &[u32]) -> Result<Tensor> {
        Ok(table.select(tokens, self.device())?)
    }

    fn project(&self, input: &Tensor, matrix: &Matrix) -> Result<Tensor> {
        self.times(&mut Input::new(input), matrix)
    }

    fn project_onto(&self, residual: &Tensor, input: &Tensor, matrix: &Matrix) -> Result<Tensor> {
        Ok((residual + self.project(input, matrix)?)?)
    }

    fn project_gated(&self, input: &Tensor, gate: &Matrix, up: &Matrix) -> Result<Tensor> {
        let mut input = Input::new(input);
        let gates = self.times(&mut input, gate)?.silu()?;
        Ok((gates * self.times(&mut input, up)?)?)
    }

    fn rms_norm(&self, input: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor> {
        Ok(candle_nn::ops::rms_norm(input, gain, epsilon)?)
    }

    fn tables(&self, window: &Window, rotary: Rotary) -> Result<Tables> {
        Ok(Tables::new(window, rotary, self.device())?)
    }

    fn attend(
        &self,
        qkv: &Tensor,
        cache: &mut Cache,
        window: &Window,
        tables: &Tables,
    ) -> Result<(Tensor, Self::OnReply)> {
        let [queries, keys, values] = tables.split(qkv, window.heads)?;
        cache.write(window.position, &keys, &values, self.setup.page_positions)?;
        Ok(tables.attend(&queries, cache, window)?)
    }

    fn shorten(&self, cache: &mut Cache, length: usize) {
        cache.roll_back(length, self.setup.page_positions);
    }

    /// CUDA's pool returns its free blocks only when the host waits for the stream. The next pass reports any fault.
    fn release_memory(&self) {
        self.device().synchronize().ok();
    }

    fn distributions(&self, logits: &Tensor) -> Result<Vec<Distribution>> {
        readout::distributions(logits)
    }

    fn observe(&self, layers: Vec<Self::OnReply>, states: &Tensor) -> Result<Vec<Observation>> {
        readout::observations(layers.into_iter().collect(), states, self.query_heads)
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        Ok(Summary::of_seen(observations))
    }
}
