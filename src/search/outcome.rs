//! What a request returns.

use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::Value;
use utoipa::ToSchema;

use super::Case;
use crate::calibration::score::Scores;
use crate::calibration::trace::{Branch, Status};
use crate::calibration::{CalibratorUsed, Confidence, Decision};
use crate::engine::decode::Usage;
use crate::support::error::{Error, Result};
use crate::support::files;

/// The answer to one [`Case`].
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// The case's own.
    pub id: Option<String>,
    /// The name of the one that wrote or scored the revisions.
    pub model: String,
    /// The case's own, or `repair`.
    pub task: String,
    /// Best first, and never empty.
    pub revisions: Vec<Revision>,
    /// For all replies together.
    pub usage: Usage,
    /// Reasons to trust a confidence less, or why there is none.
    pub warnings: Vec<String>,
    /// Each revision's `tokens` follow these directly, so that any engine can replay both.
    #[schema(required = false)]
    pub prompt_ids: Vec<u32>,
}

/// One revision and how far to trust it.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Revision {
    /// Names it in feedback. Only a server with a store sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    /// The whole file, ready to save.
    pub text: String,
    /// A unified diff from the input.
    pub diff: String,
    /// Only `changed` gets a confidence.
    pub status: Status,
    /// `None` without a calibrator, and for any status but [`Status::Changed`].
    pub confidence: Option<Confidence>,
    /// None without a calibrator.
    pub decision: Option<Decision>,
    /// Why it must not replace the file. `None` if it may, as a fix that passed the tests always may.
    pub objection: Option<String>,
    /// The one that judged it, if any did.
    pub calibrator: Option<CalibratorUsed>,
    /// Raw, and so no probabilities of being correct.
    #[schema(value_type = std::collections::BTreeMap<String, f64>)]
    pub scores: Scores,
    /// `None` for a language without a grammar.
    pub parses: Option<bool>,
    /// Its place in the order found, from 1.
    pub rank: usize,
    /// Set unless this is the greedy answer or a sample.
    pub branch: Option<Branch>,
    /// Exactly the scored tokens. There are none where an upstream's could not be laid over its reply.
    #[schema(required = false)]
    pub tokens: Vec<Token>,
}

/// One scored token.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Token {
    /// `u32::MAX`, or null in JSON, from an upstream server.
    #[serde(serialize_with = "known_id")]
    #[schema(value_type = Option<u32>)]
    pub id: u32,
    /// Lossy where the token is part of a character; `bytes` is exact.
    pub text: String,
    /// The tokens' bytes join into the revised lines.
    #[schema(value_type = Vec<u32>)]
    pub bytes: Vec<u8>,
    /// The natural logarithm of the model's own probability, over its whole vocabulary.
    pub logprob: f64,
    /// Attention mass by rollout, from 0 to 1 within the revision. NaN, or null in JSON, from an upstream server.
    #[schema(value_type = Option<f64>)]
    pub attention: f64,
    /// The line of the revised file on which the token starts, from 1.
    pub line: usize,
    /// The likeliest other token at this place.
    pub rival: String,
    /// NaN, or null in JSON, where an upstream server names no rival.
    #[schema(value_type = Option<f64>)]
    pub rival_logprob: f64,
}

impl Token {
    pub(super) const UNKNOWN_ID: u32 = u32::MAX;
}

fn known_id<S: Serializer>(id: &u32, output: S) -> Result<S::Ok, S::Error> {
    Some(id).filter(|&&id| id != Token::UNKNOWN_ID).serialize(output)
}

impl Outcome {
    /// As the command line and the server give it: `prompt_ids` and `tokens` only on request.
    pub fn to_json(&self, with_tokens: bool) -> Value {
        let mut value = without(self, "prompt_ids", with_tokens);
        value["revisions"] = self.revisions.iter().map(|revision| revision.to_json(with_tokens)).collect();
        value
    }
}

fn without(value: &impl Serialize, field: &str, keep: bool) -> Value {
    let mut value = serde_json::json!(value);
    value.as_object_mut().filter(|_| !keep).map(|fields| fields.shift_remove(field));
    value
}

impl Revision {
    pub(crate) fn to_json(&self, with_tokens: bool) -> Value {
        without(self, "tokens", with_tokens)
    }

    /// Replaces the file at `path` atomically, unless there is an [`objection`](Self::objection), or the file no longer
    /// holds the code of `case`.
    pub fn save(&self, case: &Case, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if let Some(objection) = &self.objection {
            return Err(Error::Declined(objection.clone()));
        }
        if files::read_code(path)? != case.code {
            return Err(Error::Stale { path: path.into() });
        }
        files::write_atomically(path, self.text.as_bytes())
    }
}
