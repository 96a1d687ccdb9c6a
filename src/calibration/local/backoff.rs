//! The answer for a row outside the clusters.

use serde::{Deserialize, Serialize};

/// What a local calibrator gives a row that no cluster's curve serves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    /// The global curve
    #[default]
    Global,
    /// The raw score, which must then lie between 0 and 1
    Raw,
}

impl Backoff {
    pub(super) fn probability(self, score: f64, by_global_curve: f64) -> f64 {
        if self == Self::Raw { score.clamp(0.0, 1.0) } else { by_global_curve }
    }
}
