//! Greedy decoding with drafts, forced prefixes and roll-back. It knows no tensors and no text.

mod draft;
mod embedding;
mod rollout;
#[cfg(test)]
pub mod scripted;
mod session;
#[cfg(test)]
mod tests;

pub use session::{Decoded, Decoder, Ending, Usage};

use crate::error::Result;

/// A token and its natural log-probability under the full softmax.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Choice {
    pub id: u32,
    pub logprob: f32,
}

/// What the model expects after one position.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prediction {
    pub best: Choice,
    pub runner_up: Choice,
}

/// Everything that one position of a pass tells.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub prediction: Prediction,
    /// Log-probability of the token that follows in the same pass, if one does.
    pub follower_logprob: Option<f32>,
    /// `[layers, positions]`: head-averaged attention on the reply, up to this position itself.
    pub attention: Vec<f32>,
    /// The last layer's normalised state.
    pub state: Vec<f32>,
}

/// One run of the model over tokens that continue its cache.
#[derive(Debug, Clone, Copy)]
pub struct Pass<'a> {
    pub tokens: &'a [u32],
    /// The cache is rolled back to this length first.
    pub position: usize,
    /// How many of the last tokens need a [`Step`].
    pub observed: usize,
    /// Where the reply starts. Attention on earlier positions is not reported.
    pub reply_start: usize,
}

/// All that decoding needs of a model.
pub trait Forward: Send {
    fn forward(&mut self, pass: Pass) -> Result<Vec<Step>>;
}
