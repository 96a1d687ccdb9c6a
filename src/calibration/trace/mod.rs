//! A trace: what one revision leaves behind for calibrators, with or without its text.

mod columns;
mod distance;
mod fields;
mod filter;
mod indentation;
mod labels;
mod parse;
mod read;
mod row;
pub(crate) mod store;
mod table;
#[cfg(test)]
mod tests;
mod variant;
mod weights;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::support::names::name;
pub use labels::{Label, Labels};
pub(crate) use parse::{not_finite, parse_row};
pub use read::Traces;
pub(crate) use read::read_labels;
pub(crate) use row::Row;
pub(crate) use variant::stored_name;

/// The version that we write, and the newest that we read.
pub(crate) const FORMAT: u32 = 1;

/// What became of the input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// A real proposal. No other status can be accepted.
    #[default]
    Changed,
    /// The input again. For `repair` and `vulnerability`, other comments or layout are no change.
    Unchanged,
    /// The reply hit the token limit.
    Truncated,
    /// Code was left out, with or without a remark such as "the rest is unchanged".
    Elided,
    /// The reply could not be read as an edit, so the text is the input.
    NoEdit,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&stored_name(self))
    }
}

/// Everything that shapes the probabilities. A calibrator holds for one provenance.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub model: String,
    pub revision: String,
    pub weights: String,
    pub prompt: String,
    pub origin: Origin,
    pub device: String,
    pub precision: String,
    /// Of our own engine, which is exact where a trace names none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Generated,
    Supplied,
}

/// The kind of request, since each kind has its own odds of success.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Instruction,
    NoInstruction,
    Lines,
    /// The instruction holds what failing tests printed.
    Failure,
    /// The instruction holds what failing tests printed, and only some lines are revised.
    FailureInLines,
    /// A function is written afresh, without a look at its body.
    Specification,
}

/// How a revision differs from its input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    /// Indices of the tokens that are new, or that follow a deletion.
    pub tokens: Vec<usize>,
    pub input_tokens: usize,
    pub removed_tokens: usize,
    pub added_tokens: usize,
    /// `None` for a language without a grammar.
    pub parses: Option<bool>,
    pub input_parses: Option<bool>,
    /// Older traces lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub words: Option<Words>,
}

/// How many distinct words of the code became more or less frequent, and how many of those the instruction names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Words {
    pub added: usize,
    pub added_named: usize,
    pub removed: usize,
    pub removed_named: usize,
}

impl Edit {
    pub fn breaks_syntax(&self) -> bool {
        self.input_parses == Some(true) && self.parses == Some(false)
    }
}

/// Where a revision left the greedy answer.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Branch {
    /// Index of the token that was forced. Of several, the last.
    pub token: usize,
    /// How far the forced tokens' log-probabilities fell short of the favourites', in all.
    pub margin: f32,
    /// 1 if this was the closest call, 2 for the next, and so on.
    pub attempt: usize,
    /// How many tokens were forced. In JSON, left out if 1.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub forks: usize,
}

fn is_one(count: &usize) -> bool {
    *count == 1
}

fn one() -> usize {
    1
}

/// One line of a traces file. Our own rows have most fields; a user's may have two.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Trace {
    pub format: Option<u32>,
    /// Set by `import`.
    pub imported: Option<bool>,
    #[serde(deserialize_with = "name", alias = "custom_id")]
    pub id: Option<String>,
    #[serde(deserialize_with = "name")]
    pub group: Option<String>,
    pub dataset: Option<String>,
    /// A digest of the case and the job's settings, by which a resumed job knows its own rows.
    pub job: Option<String>,
    pub task: Option<String>,
    /// Set in a server's store, where the request named one.
    pub workload: Option<String>,
    pub provenance: Option<Provenance>,
    pub request: Option<Request>,
    pub language: Option<String>,
    /// Why the case gave no revision.
    pub error: Option<String>,
    pub status: Option<Status>,
    /// Among the case's candidates in the order found, from 1.
    pub rank: Option<usize>,
    /// How many rows the case has, where that is more than one.
    pub candidates: Option<usize>,
    pub branch: Option<Branch>,
    /// Set if the revision was sampled.
    pub temperature: Option<f64>,
    pub labels: Option<Labels>,
    /// How the tests or the check ended.
    pub check: Option<String>,
    /// The end of what failing tests printed.
    pub check_output: Option<String>,
    pub edit: Option<Edit>,
    pub prompt_tokens: Option<usize>,
    pub logprobs: Option<Vec<f64>>,
    /// For each token, the log-probability of the likeliest other one.
    pub rival_logprobs: Option<Vec<f32>>,
    pub attention: Option<Vec<f64>>,
    pub embedding: Option<Vec<f32>>,
    /// The sentence embedder, if `embedding` is its view of `text`.
    pub embedder: Option<String>,
    pub text: Option<String>,
    pub diff: Option<String>,
    /// A user's own score, in place of `logprobs`.
    pub score: Option<f64>,
    /// A user's own label, in place of `labels`.
    #[serde(deserialize_with = "labels::truth")]
    pub correct: Option<bool>,
    /// How much a user's row counts in a fit and in figures. By default 1.
    pub weight: Option<f64>,
    /// Those of a user's own numbers that serve as features.
    pub own_columns: Option<BTreeMap<String, f64>>,
}

impl Trace {
    pub fn to_line(&self) -> String {
        crate::support::files::json_line(&self.to_value())
    }

    /// Without the fields that are not set.
    pub fn to_value(&self) -> serde_json::Value {
        // Through text, since `to_value` would widen each f32 to seventeen digits.
        let text = serde_json::to_string(self).expect("a trace is plain data");
        let mut fields: serde_json::Map<_, _> = serde_json::from_str(&text).expect("a trace is an object");
        fields.retain(|_, value| !value.is_null());
        fields.into()
    }

    /// Drops every field that can hold users' code.
    pub fn strip_text(&mut self) {
        self.text = None;
        self.diff = None;
        self.check_output = None;
        self.error = self.error.as_deref().map(crate::support::error::own_words);
    }

    pub fn status(&self) -> Status {
        self.status.unwrap_or_default()
    }

    /// Only these rows are fitted, measured or given a confidence, and only if they are scored.
    pub fn is_changed(&self) -> bool {
        self.error.is_none() && self.status() == Status::Changed
    }

    pub fn breaks_syntax(&self) -> bool {
        self.edit.as_ref().is_some_and(Edit::breaks_syntax)
    }

    pub fn is_supplied(&self) -> bool {
        self.provenance.as_ref().is_some_and(|provenance| provenance.origin == Origin::Supplied)
    }

    /// False for a failed row, and where an upstream's tokens could not be aligned to its reply.
    pub fn is_scored(&self) -> bool {
        self.score.is_some() || self.logprobs.as_ref().is_some_and(|logprobs| !logprobs.is_empty())
    }

    pub fn label(&self, label: Label) -> Option<bool> {
        let labels = self.labels.unwrap_or_default();
        match label {
            Label::Correct => self.correct,
            Label::ChecksPassed => labels.checks_passed,
            Label::ExactMatch => labels.exact_match,
            Label::EditProgress => labels.edit_progress,
        }
    }
}
