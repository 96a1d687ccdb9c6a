//! Platt scaling: a logistic regression from one score to the label.

use ndarray::{Array1, Axis};
use serde::{Deserialize, Serialize};

use super::logistic;
use super::sample::Sample;
use super::sigmoid::sigmoid;

/// What the L2 penalty (C = 1) applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipe {
    /// The slope on the standardised score, so that a narrow score is not flattened.
    Standardised,
    /// The slope on the raw score, as in the paper.
    Paper,
}

/// `P(correct) = sigmoid(slope · (score − center) / scale + intercept)`
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    center: f64,
    scale: f64,
    slope: f64,
    intercept: f64,
}

impl Curve {
    pub fn fit(samples: &[&Sample], recipe: Recipe) -> Result<Self, String> {
        logistic::require_both_labels(samples.iter().map(|sample| sample.correct))?;
        let scores: Vec<f64> = samples.iter().map(|sample| sample.evidence.score).collect();
        if scores.iter().all(|&score| score == scores[0]) {
            return Err(format!("every row has the same score ({}), so it tells nothing", scores[0]));
        }
        let (center, deviation) = logistic::standardisation(&scores, samples);
        // The paper's optimum is found on well-scaled numbers too, by moving the scale into the penalty.
        let (scale, penalty) = match recipe {
            Recipe::Standardised => (deviation, 1.0),
            Recipe::Paper => (deviation.max(1.0), deviation.max(1.0).powi(-2)),
        };
        let inputs: Array1<f64> = scores.iter().map(|score| (score - center) / scale).collect();
        let (slopes, intercept) = logistic::fit(inputs.insert_axis(Axis(1)), None, samples, penalty)?;
        Ok(Self { center, scale, slope: slopes[0], intercept })
    }

    pub fn probability(&self, score: f64) -> f64 {
        sigmoid(self.log_odds(score))
    }

    /// The curve whose log-odds are `share` of this one's and the rest of `other`'s.
    pub fn blend(&self, share: f64, other: &Self) -> Self {
        let slope = share * self.slope * (other.scale / self.scale) + (1.0 - share) * other.slope;
        Self { slope, intercept: share * self.log_odds(other.center) + (1.0 - share) * other.intercept, ..*other }
    }

    pub fn is_sound(&self) -> bool {
        self.scale > 0.0 && self.slope.is_finite() && self.intercept.is_finite()
    }

    fn log_odds(&self, score: f64) -> f64 {
        // Clamped, since a slope of 0 times an overflow would be NaN.
        self.slope * ((score - self.center) / self.scale).clamp(f64::MIN, f64::MAX) + self.intercept
    }
}
