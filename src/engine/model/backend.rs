//! The operations that the transformer is written in. Activations are f32 tensors, `[rows, width]`.

use candle_core::{Device, Tensor};

use super::checkpoint::StoredMatrix;
use super::config::Heads;
use super::rotary::Rotary;
use crate::engine::decode::{Distribution, Observation, Summary};
use crate::support::error::{Error, Result};

pub trait Backend: Send + Sync + 'static {
    type Matrix: Send + Sync;
    /// One layer's keys and values. A clone must be cheap, since every branch makes one.
    type Cache: Default + Clone + Send + Sync;
    /// One layer's head-averaged weights on the reply, for the observed rows of a pass.
    type OnReply: Send;
    /// What attention needs in every layer of a pass.
    type Tables: Send;

    fn device(&self) -> &Device;

    /// Stacks the matrices.
    fn load(&self, stored: &[StoredMatrix]) -> Result<Self::Matrix>;

    fn embed(&self, table: &Self::Matrix, tokens: &[u32]) -> Result<Tensor>;

    /// `input · matrixᵀ`
    fn project(&self, input: &Tensor, matrix: &Self::Matrix) -> Result<Tensor>;

    /// `residual + input · matrixᵀ`
    fn project_onto(&self, residual: &Tensor, input: &Tensor, matrix: &Self::Matrix) -> Result<Tensor>;

    /// `silu(input · gateᵀ) · (input · upᵀ)`
    fn project_gated(&self, input: &Tensor, gate: &Self::Matrix, up: &Self::Matrix) -> Result<Tensor>;

    fn rms_norm(&self, input: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor>;

    fn tables(&self, window: &Window, rotary: Rotary) -> Result<Self::Tables>;

    /// Rotates and caches the rows of `qkv`, then attends causally. Returns the heads' results side by side.
    fn attend(
        &self,
        qkv: &Tensor,
        cache: &mut Self::Cache,
        window: &Window,
        tables: &Self::Tables,
    ) -> Result<(Tensor, Self::OnReply)>;

    /// See [`crate::engine::decode::Forward::shorten`].
    fn shorten(&self, _cache: &mut Self::Cache, _length: usize) {}

    /// See [`crate::engine::decode::Forward::release_memory`].
    fn release_memory(&self) {}

    fn distributions(&self, logits: &Tensor) -> Result<Vec<Distribution>>;

    /// One for each row of `states`.
    fn observe(&self, layers: Vec<Self::OnReply>, states: &Tensor) -> Result<Vec<Observation>>;

    /// See [`crate::engine::decode::Forward::summarise`].
    fn summarise(&self, observations: &[Observation]) -> Result<Summary>;
}

/// Where the rows of a pass stand in their sequence.
pub struct Window {
    pub heads: Heads,
    /// The position of the first row. Whatever the cache holds from here on is overwritten.
    pub position: usize,
    pub reply_start: usize,
    /// How many of the last rows are observed.
    pub observed: usize,
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Engine(error.to_string())
    }
}
