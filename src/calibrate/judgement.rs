//! What a calibrator says of one revision.

use std::fmt;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::score::Scores;
use crate::trace::{self, Label, Trace};

/// The probability that a revision is correct. Only a calibrator makes one, so a raw score cannot pose as one.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize)]
pub struct Confidence(pub(super) f64);

impl Confidence {
    pub fn probability(self) -> f64 {
        self.0
    }
}

/// What to do with a revision, by the [`Cutoffs`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Accept,
    Review,
    Reject,
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&trace::stored_name(self))
    }
}

/// The confidences that part the three decisions: by default, reject under 0.1 and accept from 0.9.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cutoffs {
    reject_under: f64,
    accept_from: f64,
}

impl Default for Cutoffs {
    fn default() -> Self {
        Self { reject_under: 0.1, accept_from: 0.9 }
    }
}

impl Cutoffs {
    /// `None` keeps a default.
    pub fn new(reject_under: Option<f64>, accept_from: Option<f64>) -> Result<Self> {
        let accept_from = accept_from.unwrap_or(Self::default().accept_from.max(reject_under.unwrap_or(0.0)));
        let reject_under = reject_under.unwrap_or(Self::default().reject_under.min(accept_from));
        if 0.0 <= reject_under && reject_under <= accept_from && accept_from <= 1.0 {
            return Ok(Self { reject_under, accept_from });
        }
        Err(Error::Input(format!(
            "cannot reject under {reject_under} and accept from {accept_from}: they must rise within 0 to 1"
        )))
    }

    pub(super) fn decide(self, confidence: Confidence) -> Decision {
        match confidence.0 {
            probability if probability >= self.accept_from => Decision::Accept,
            probability if probability < self.reject_under => Decision::Reject,
            _ => Decision::Review,
        }
    }
}

/// Where a confidence came from.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CalibratorUsed {
    pub name: String,
    /// What the confidence is the probability of.
    pub label: Label,
    pub route: String,
    /// Whether `accept` comes with a guaranteed precision, rather than from a plain cut-off.
    pub certified: bool,
}

/// One row, through a calibrator.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The row's own, or else its place in its file, from 1.
    pub id: Option<String>,
    pub scores: Scores,
    /// `None` unless the revision's status is `changed`: calibrators are fitted on no others.
    pub confidence: Option<Confidence>,
    pub decision: Option<Decision>,
    pub calibrator: Option<CalibratorUsed>,
    pub warnings: Vec<String>,
}

impl Judgement {
    pub(crate) fn uncalibrated(trace: &Trace) -> Self {
        let (id, scores) = (trace.id.clone(), Scores::of(trace));
        Self { id, scores, confidence: None, decision: None, calibrator: None, warnings: Vec::new() }
    }
}
