//! What a request returns.

use std::path::Path;

use serde::Serialize;

use super::Case;
use crate::calibrate::{CalibratorUsed, Confidence, Decision};
use crate::decode::Usage;
use crate::error::{Error, Result};
use crate::files;
use crate::score::Scores;
use crate::trace::{Branch, Status};

/// The answer to one [`Case`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    pub id: Option<String>,
    pub model: String,
    pub task: String,
    /// Best first, and never empty.
    pub revisions: Vec<Revision>,
    pub usage: Usage,
    /// Reasons to trust a confidence less, or why there is none.
    pub warnings: Vec<String>,
    /// Each revision's `tokens` follow these directly, so that any engine can replay both.
    pub prompt_ids: Vec<u32>,
}

/// One revision and how far to trust it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Revision {
    /// The whole file, ready to save.
    pub text: String,
    /// A unified diff from the input.
    pub diff: String,
    pub status: Status,
    /// `None` without a calibrator, and for any status but [`Status::Changed`].
    pub confidence: Option<Confidence>,
    pub decision: Option<Decision>,
    pub calibrator: Option<CalibratorUsed>,
    pub scores: Scores,
    /// `None` for a language without a grammar.
    pub parses: Option<bool>,
    /// Set where the greedy answer changed nothing, and this is its closest alternative.
    pub branch: Option<Branch>,
    /// Exactly the scored tokens.
    pub tokens: Vec<Token>,
}

/// One scored token.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Token {
    pub id: u32,
    /// Lossy where the token is part of a character; `bytes` is exact.
    pub text: String,
    pub bytes: Vec<u8>,
    /// The natural logarithm of the model's own probability, over its whole vocabulary.
    pub logprob: f64,
    /// Attention mass by rollout, from 0 to 1 within the revision.
    pub attention: f64,
    /// The line of the revised file on which the token starts, from 1.
    pub line: usize,
    /// The likeliest other token at this place.
    pub rival: String,
    pub rival_logprob: f64,
}

impl Revision {
    /// Replaces the file at `path` atomically, unless it no longer holds the code of `case`.
    pub fn save(&self, case: &Case, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if files::read_code(path)? != case.code {
            return Err(Error::Stale { path: path.into() });
        }
        files::write_atomically(path, self.text.as_bytes())
    }
}
