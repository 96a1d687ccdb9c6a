//! When it says 70% here, how often is it right?

use std::collections::HashSet;

use serde::Serialize;

use super::claim::{Track, Verdict};
use super::correction::Correction;
use super::history::{self, History};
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

impl TrackSummary {
    pub(super) fn new(track: Track, verdicts: &[Verdict]) -> Self {
        let mut history = History::of(&track, verdicts, None);
        let (planted, real): (Vec<_>, Vec<_>) = verdicts.iter().partition(|one| one.identity.is_planted);
        Self {
            state: history::state(&track, verdicts),
            track,
            real: Tally::of(&real),
            planted: Tally::of(&planted),
            corrections: EXAMPLES.map(|prior| Correction::new(prior, history.estimate(prior, false))).into(),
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
