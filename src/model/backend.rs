//! The operations that the transformer is written in. Activations are f32 tensors, `[rows, width]`.

use candle_core::{Device, Tensor};

use super::checkpoint::StoredMatrix;
use super::config::Heads;
use super::rotary::Rotary;
use crate::decode::Distribution;
use crate::error::{Error, Result};

pub trait Backend: Send + Sync + 'static {
    type Matrix: Send + Sync;
    /// One layer's keys and values. A clone must be cheap, since every branch makes one.
    type Cache: Default + Clone + Send + Sync;

    fn device(&self) -> &Device;

    /// Stacks the matrices.
    fn load(&self, stored: &[StoredMatrix]) -> Result<Self::Matrix>;

    fn embed(&self, table: &Self::Matrix, tokens: &[u32]) -> Result<Tensor>;

    /// `input · matrixᵀ`
    fn project(&self, input: &Tensor, matrix: &Self::Matrix) -> Result<Tensor>;

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor>;

    fn rms_norm(&self, input: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor>;

    /// `silu(gate) · up`, from the two side by side.
    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor>;

    /// Rotates and caches the rows of `qkv`, then attends causally. Returns the heads' results side by
    /// side, and each row's head-averaged weights on the reply up to itself (none for a row of the prompt).
    fn attend(&self, qkv: &Tensor, cache: &mut Self::Cache, window: &Window) -> Result<(Tensor, Vec<Vec<f32>>)>;

    fn distributions(&self, logits: &Tensor) -> Result<Vec<Distribution>>;
}

/// Where the rows of a pass stand in their sequence.
pub struct Window {
    pub heads: Heads,
    /// Of the first row. Whatever the cache holds from here on is overwritten.
    pub position: usize,
    pub reply_start: usize,
    pub rotary: Rotary,
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Engine(error.to_string())
    }
}
