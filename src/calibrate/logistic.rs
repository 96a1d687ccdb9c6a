//! Logistic regression by linfa, with its two traps closed: the positive class, and silent non-convergence.

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Array2};

/// The mean gradient for each row that still counts as converged.
const GRADIENT_TOLERANCE: f64 = 1e-5;

/// The weights and the intercept of P(correct), under an L2 `penalty` on the weights alone.
pub fn fit(inputs: Array2<f64>, labels: Array1<bool>, penalty: f64) -> Result<(Vec<f64>, f64), String> {
    require_both_labels(labels.iter().copied())?;
    if !inputs.iter().all(|input| input.is_finite()) {
        return Err("the scores are too large or too close together to compute with; rescale them".into());
    }
    let rows = labels.len() as f64;
    let data = Dataset::new(inputs, labels);
    // A tighter tolerance would ask the line search for gains below the rounding error of the loss.
    let solver = LogisticRegression::default().alpha(penalty).gradient_tolerance(1e-7 * rows).max_iterations(500);
    let fitted = solver.fit(&data).map_err(|error| format!("the solver failed: {error}"))?;
    // linfa takes the more frequent class as the positive one.
    let sign = if fitted.labels().pos.class { 1.0 } else { -1.0 };
    let (weights, intercept) = (fitted.params() * sign, fitted.intercept() * sign);

    let residuals = (data.records.dot(&weights) + intercept).mapv(sigmoid) - data.targets.mapv(f64::from);
    let gradient = data.records.t().dot(&residuals) + &weights * penalty;
    if gradient.dot(&gradient).sqrt().hypot(residuals.sum()) < GRADIENT_TOLERANCE * rows {
        Ok((weights.to_vec(), intercept))
    } else {
        Err("the solver did not converge".into())
    }
}

pub fn require_both_labels(mut labels: impl Iterator<Item = bool>) -> Result<(), String> {
    let first = labels.next().ok_or("there are no rows to fit")?;
    if labels.any(|label| label != first) {
        return Ok(());
    }
    Err(format!("every row has the same label ({}), and a fit needs both", if first { "correct" } else { "wrong" }))
}

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Computed on values of at most 1, so that squares neither overflow nor vanish.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    let unit: Array1<f64> = values.iter().map(|value| value / largest).collect();
    (unit.mean().unwrap_or(0.0) * largest, unit.std(0.0) * largest)
}
