//! What a calibrator says of one revision.

use std::fmt;

use serde::Serialize;

use super::Certificate;
use crate::calibration::score::Scores;
use crate::calibration::trace::{self, Label, Trace};
use crate::support::error::{Error, Result};

/// The probability that a revision is correct. Only a calibrator makes one, so a raw score cannot pose as one.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
pub struct Confidence(pub(super) f64);

/// How often a wrong candidate passed the visible tests, over the journals in `studies/`.
const FALSE_PASSES: f64 = 0.024;

impl Confidence {
    /// From 0 to 1.
    pub fn probability(self) -> f64 {
        self.0
    }

    /// That a repair is right, given that it has passed its tests: Bayes' rule, where a right one always passes.
    pub(crate) fn after_a_pass(self) -> Self {
        Self(self.0 / (self.0 + (1.0 - self.0) * FALSE_PASSES))
    }
}

/// What stands behind a confidence. It is empty where there is none, or no track record.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Backing {
    /// Nine times in ten, the true rate for such edits in this workload lies between these.
    #[cfg_attr(feature = "reviser", schema(value_type = Option<Vec<f64>>))]
    pub range: Option<[f64; 2]>,
    /// How many of the workload's verdicts were used.
    pub verdicts: usize,
    /// The calibrator's own confidence, before they corrected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prior: Option<f64>,
    /// Whose verdicts they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// A digest of them, as `calibrev record` shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_state: Option<String>,
}

impl Backing {
    /// Whether it has too few verdicts to have moved far from its prior.
    pub fn is_thin(&self) -> bool {
        self.verdicts < 20
    }
}

/// What to do with a revision, by the [`Cutoffs`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The calibrator's own confidence reaches its certified threshold, or the whole range reaches the cut-off for accepting.
    Accept,
    /// The revision is neither accepted nor rejected, so a person should look at it.
    Review,
    /// The whole range is under the cut-off for rejecting, or the revision is no real change.
    Reject,
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&trace::stored_name(self))
    }
}

/// The confidences that part the three decisions.
///
/// By default, reject under 0.1, and accept from the calibrator's certified threshold or, where none was asked for, from 0.9.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cutoffs {
    reject_under: Option<f64>,
    accept_from: Option<f64>,
}

impl Cutoffs {
    /// `None` keeps a default.
    pub fn new(reject_under: Option<f64>, accept_from: Option<f64>) -> Result<Self> {
        let low = reject_under.unwrap_or(0.0);
        let high = accept_from.unwrap_or(1.0);
        if 0.0 <= low && low <= high && high <= 1.0 {
            return Ok(Self { reject_under, accept_from });
        }
        Err(Error::Input(format!("cannot reject under {low} and accept from {high}: they must rise within 0 to 1")))
    }

    pub(crate) fn decide(self, Confidence(confidence): Confidence, certificate: Option<&Certificate>) -> Decision {
        self.decide_within([confidence; 2], certificate)
    }

    pub(super) fn decide_within(self, [low, high]: [f64; 2], certificate: Option<&Certificate>) -> Decision {
        let by_calibrator = certificate.map_or(0.9, |certificate| certificate.threshold.unwrap_or(f64::INFINITY));
        let accept_from = self.accept_from.unwrap_or(by_calibrator);
        if high < self.reject_under.unwrap_or(accept_from.min(0.1)) {
            Decision::Reject
        } else if low >= accept_from {
            Decision::Accept
        } else {
            Decision::Review
        }
    }

    /// A guarantee holds for exactly the rows above its threshold, so a cut-off that alters that set voids it.
    pub(super) fn are_certified_by(self, certificate: Option<&Certificate>) -> bool {
        let threshold = certificate.and_then(|certificate| certificate.threshold);
        self.accept_from.is_none() && threshold.is_some_and(|threshold| self.reject_under.unwrap_or(0.0) <= threshold)
    }
}

/// Where a confidence came from.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CalibratorUsed {
    /// The calibrator's name.
    pub name: String,
    /// What the confidence is the probability of.
    pub label: Label,
    /// `global`, `cluster N` or `backoff`.
    pub route: String,
    /// Whether `accept` comes with a guaranteed precision, rather than from a plain cut-off.
    pub certified: bool,
}

/// One row, through a calibrator.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Judgement {
    /// The row's own id, or else its place in its file, from 1.
    pub id: Option<String>,
    /// Tells a case's candidates apart, where it has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// Raw, and so no probabilities of being correct.
    #[cfg_attr(feature = "reviser", schema(value_type = std::collections::BTreeMap<String, f64>))]
    pub scores: Scores,
    /// `None` unless the revision's status is `changed` and it has scores: calibrators are fitted on no others.
    pub confidence: Option<Confidence>,
    /// Its range, and the verdicts behind it.
    #[serde(flatten)]
    pub backing: Backing,
    /// `None` without a calibrator.
    pub decision: Option<Decision>,
    /// The calibrator that judged the row, if any did.
    pub calibrator: Option<CalibratorUsed>,
    /// Why there is no confidence, or why it may be off.
    pub warnings: Vec<String>,
}

impl Judgement {
    pub(crate) fn uncalibrated(trace: &Trace) -> Self {
        let id = trace.id.clone();
        let scores = Scores::of(trace);
        Self {
            id,
            rank: trace.candidates.and(trace.rank),
            scores,
            confidence: None,
            backing: Backing::default(),
            decision: None,
            calibrator: None,
            warnings: Vec::new(),
        }
    }
}
