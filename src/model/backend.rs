//! The operations that the transformer is written in. Activations are f32 tensors, `[rows, width]`.

use candle_core::{Device, Tensor};

use super::checkpoint::StoredMatrix;
use super::config::Heads;
use super::rotary::Rotary;
use crate::decode::{Choice, Prediction};
use crate::error::{Error, Result};

pub trait Backend: Send + Sync + 'static {
    type Matrix: Send + Sync;
    /// One layer's keys and values.
    type Cache: Default + Send;

    fn device(&self) -> &Device;

    fn load(&self, stored: &StoredMatrix) -> Result<Self::Matrix>;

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

/// The softmax over the whole vocabulary at one position.
pub struct Distribution {
    pub logits: Vec<f32>,
    /// `ln Σ e^logit`
    pub log_total: f64,
}

impl Distribution {
    pub fn logprob(&self, id: u32) -> f32 {
        (f64::from(self.logits[id as usize]) - self.log_total).min(0.0) as f32
    }

    /// The two likeliest tokens. On a tie the lower id wins, as in other engines.
    pub fn prediction(&self) -> Result<Prediction> {
        if !self.log_total.is_finite() {
            return Err(Error::Engine("the logits are not finite, so the weights are probably damaged".into()));
        }
        let mut top = [(0, f32::NEG_INFINITY); 2];
        for (id, &logit) in (0..).zip(&self.logits) {
            if logit > top[1].1 {
                top = if logit > top[0].1 { [(id, logit), top[0]] } else { [top[0], (id, logit)] };
            }
        }
        let [best, runner_up] = top.map(|(id, _)| Choice { id, logprob: self.logprob(id) });
        Ok(Prediction { best, runner_up })
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Engine(error.to_string())
    }
}
