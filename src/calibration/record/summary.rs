//! When it says 70% here, how often is it right?

use std::collections::HashSet;

use serde::Serialize;

use super::claim::{Track, Verdict};
use super::history;
use crate::calibration::metrics::{self, Bin, Observation};

const EXAMPLES: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];

/// What one track holds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TrackSummary {
    /// Which it is.
    #[serde(flatten)]
    pub track: Track,
    /// As a result's `record_state`.
    pub state: String,
    /// The verdicts on real bugs.
    pub real: Tally,
    /// Those on rewrites and mutations from `mine` and `learn`.
    pub planted: Tally,
    /// What the first candidate of a new, real bug now gets.
    pub corrections: Vec<Correction>,
}

/// Stated against observed. Each confidence was stated before its verdict was known.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Tally {
    /// One for each distinct edit.
    pub verdicts: usize,
    /// How many bugs those are of.
    pub bugs: usize,
    /// How many edits were right.
    pub correct: usize,
    /// How many the calibrator alone expected to be.
    pub expected_by_calibrator: f64,
    /// How many the stated confidences did.
    pub expected_as_stated: f64,
    /// By the stated confidence.
    pub bins: Vec<Bin>,
}

/// What a calibrator's confidence is worth on a track.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Correction {
    /// The calibrator's own.
    pub prior: f64,
    /// The corrected one.
    pub confidence: f64,
    /// As a result's `range`.
    #[cfg_attr(feature = "reviser", schema(value_type = Vec<f64>))]
    pub range: [f64; 2],
}

impl TrackSummary {
    pub(super) fn new(track: Track, verdicts: &[Verdict]) -> Self {
        let belief = history::belief(&track, verdicts, None);
        let correction = |prior: f64| {
            let estimate = belief.estimate(prior, false);
            Correction { prior, confidence: estimate.confidence, range: estimate.range }
        };
        let (planted, real): (Vec<_>, Vec<_>) = verdicts.iter().partition(|one| one.identity.is_planted);
        Self {
            state: history::state(&track, verdicts),
            track,
            real: Tally::of(&real),
            planted: Tally::of(&planted),
            corrections: EXAMPLES.map(correction).into(),
        }
    }
}

impl Tally {
    fn of(verdicts: &[&Verdict]) -> Self {
        let stated = |one: &&Verdict| Observation { value: one.stated, correct: one.correct, weight: 1.0 };
        Self {
            verdicts: verdicts.len(),
            bugs: verdicts.iter().map(|one| &one.identity.bug).collect::<HashSet<_>>().len(),
            correct: verdicts.iter().filter(|one| one.correct).count(),
            expected_by_calibrator: verdicts.iter().fold(0.0, |sum, one| sum + one.prior),
            expected_as_stated: verdicts.iter().fold(0.0, |sum, one| sum + one.stated),
            bins: metrics::bins(&verdicts.iter().map(stated).collect::<Vec<_>>()),
        }
    }
}
