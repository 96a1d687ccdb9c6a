//! What one arm did on one program: a line of a study's journal. It holds no code.

use serde::{Deserialize, Serialize};

use crate::calibration::trace::Trace;
use crate::search::Worth;

/// The version that we write and read.
pub const FORMAT: u32 = 1;

/// How far down the funnel a program gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It is too long for this arm, or its function cannot be found. The record's `error` says which.
    Unusable,
    /// It passes all its tests, hidden ones too.
    NotBroken,
    NoVisibleFailure,
    /// Coverage gives no suspect span, or leaves no room for a placebo.
    NoUsableSpan,
    Localizable,
}

impl Stage {
    pub fn fails_visibly(self) -> bool {
        self >= Self::NoUsableSpan
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub id: String,
    /// With all its settings.
    pub arm: String,
    pub group: String,
    pub dataset: String,
    /// A digest of the program and the study's settings.
    pub job: String,
    pub stage: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// In the order written.
    pub replies: Vec<RecordedReply>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedReply {
    pub worth: Worth,
    pub tokens: usize,
    /// The first reply's include reading the prompt.
    pub seconds: f64,
    /// It was unparsable, so its test came after all the others.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
    /// Set for a reply that was tested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<Test>,
    /// Set where a calibrator is to order the candidates.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "compact")]
    pub trace: Option<Trace>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Test {
    /// The visible tests' verdict and time.
    pub passed: bool,
    pub seconds: f64,
    /// The hidden tests' verdict, wherever it is needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correct: Option<bool>,
}

fn compact<S: serde::Serializer>(trace: &Option<Trace>, output: S) -> Result<S::Ok, S::Error> {
    trace.as_ref().map(Trace::to_value).serialize(output)
}
