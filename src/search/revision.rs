//! A candidate that has been judged.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::token::Token;
use crate::calibration::record::Claim;
use crate::calibration::score::Scores;
use crate::calibration::trace::{Branch, Label, Status};
use crate::calibration::{Backing, CalibratorUsed, Confidence, Decision};
use crate::edit::Case;
use crate::support::error::{Error, Result};
use crate::support::files;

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
    /// Its range, and the verdicts behind it.
    #[serde(flatten)]
    pub backing: Backing,
    /// On a repair's fix: the chance that it is right, given that it passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence_after_tests: Option<Confidence>,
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
    #[serde(skip)]
    pub(crate) claim: Option<Claim>,
}

impl Revision {
    /// Set if its confidence is about passing tests, so that their verdict bears on it.
    pub(crate) fn claim_on_tests(&self) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| claim.track.label == Label::ChecksPassed)
    }

    /// As the command line and the server give it: `tokens` only on request.
    pub fn to_json(&self, with_tokens: bool) -> Value {
        let mut value = serde_json::json!(self);
        value.as_object_mut().filter(|_| !with_tokens).map(|fields| fields.shift_remove("tokens"));
        value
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
