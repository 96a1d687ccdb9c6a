//! Platt scaling: a logistic regression from one score to the label.

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Axis};
use serde::{Deserialize, Serialize};

/// The mean gradient for each row that still counts as converged. linfa does not say whether it got there.
const GRADIENT_TOLERANCE: f64 = 1e-5;

/// What the L2 penalty (C = 1) applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipe {
    /// The slope on the standardised score, so that a narrow score is not flattened.
    Standardised,
    /// The slope on the raw score.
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
    pub fn fit(rows: &[(f64, bool)], recipe: Recipe) -> Result<Self, String> {
        let (scores, labels): (Vec<f64>, Vec<bool>) = rows.iter().copied().unzip();
        if labels.iter().all(|&label| label == labels[0]) {
            let verdict = if labels.first() == Some(&true) { "correct" } else { "wrong" };
            return Err(format!("every row has the same label ({verdict}), and a fit needs both"));
        }
        if scores.iter().all(|&score| score == scores[0]) {
            return Err(format!("every row has the same score ({}), so it tells nothing", scores[0]));
        }
        let (center, deviation) = mean_and_deviation(&scores);
        // The paper's optimum is found on well-scaled numbers too, by moving the scale into the penalty.
        let (scale, penalty) = match recipe {
            Recipe::Standardised => (deviation, 1.0),
            Recipe::Paper => (deviation.max(1.0), deviation.max(1.0).powi(-2)),
        };
        let inputs: Array1<f64> = scores.iter().map(|score| (score - center) / scale).collect();
        if !inputs.iter().all(|input| input.is_finite()) {
            return Err("the scores are too large or too close together to compute with; rescale them".into());
        }
        let data = Dataset::new(inputs.insert_axis(Axis(1)), Array1::from(labels));
        // A tighter tolerance would ask the line search for gains below the rounding error of the loss.
        let solver = LogisticRegression::default().alpha(penalty).gradient_tolerance(1e-7 * rows.len() as f64);
        let fitted = solver.max_iterations(500).fit(&data).map_err(|error| format!("the solver failed: {error}"))?;
        // linfa takes the more frequent class as the positive one.
        let sign = if fitted.labels().pos.class { 1.0 } else { -1.0 };
        let curve = Self { center, scale, slope: sign * fitted.params()[0], intercept: sign * fitted.intercept() };
        if curve.gradient_norm(rows, penalty) < GRADIENT_TOLERANCE * rows.len() as f64 {
            Ok(curve)
        } else {
            Err("the solver did not converge".into())
        }
    }

    pub fn probability(&self, score: f64) -> f64 {
        // Clamped, since a slope of 0 times an overflow would be NaN.
        let standardised = ((score - self.center) / self.scale).clamp(f64::MIN, f64::MAX);
        1.0 / (1.0 + (-(self.slope * standardised + self.intercept)).exp())
    }

    pub fn is_sound(&self) -> bool {
        self.scale > 0.0
    }

    fn gradient_norm(&self, rows: &[(f64, bool)], penalty: f64) -> f64 {
        let (mut by_slope, mut by_intercept) = (penalty * self.slope, 0.0);
        for &(score, label) in rows {
            let residual = self.probability(score) - f64::from(label);
            by_slope += residual * (score - self.center) / self.scale;
            by_intercept += residual;
        }
        by_slope.hypot(by_intercept)
    }
}

/// Computed on values of at most 1, so that squares neither overflow nor vanish.
fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let unit: Array1<f64> = values.iter().map(|value| value / largest).collect();
    (unit.mean().unwrap_or(0.0) * largest, unit.std(0.0) * largest)
}
