//! Logistic regression by linfa, with its two traps closed: the positive class, and silent non-convergence.

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Array2};

use super::newton;
use super::sample::{Sample, total_weight};
use super::sigmoid::sigmoid;

/// The mean gradient for each row that still counts as converged.
const GRADIENT_TOLERANCE: f64 = 1e-5;
/// A shift of an earlier fit's log-odds is expected to be about 1 either way, as between our own models and sources.
const SHIFT_PENALTY: f64 = 1.0;

/// The slopes and the intercept of P(correct), under an L2 `penalty` on the slopes alone. `inputs` has a row for each sample.
/// With `offsets`, an earlier fit's log-odds for each, they are what must be added to that fit.
pub fn fit(
    inputs: Array2<f64>,
    offsets: Option<Array1<f64>>,
    samples: &[&Sample],
    penalty: f64,
) -> Result<(Vec<f64>, f64), String> {
    let labels: Array1<bool> = samples.iter().map(|sample| sample.correct).collect();
    require_both_labels(labels.iter().copied())?;
    if !inputs.iter().all(|input| input.is_finite()) {
        return Err("the scores are too large or too close together to compute with; rescale them".into());
    }
    let weights: Array1<f64> = samples.iter().map(|sample| sample.weight).collect();
    let targets = labels.mapv(f64::from);
    let data = Dataset::new(inputs, labels);
    let is_plain = offsets.is_none() && !is_weighted(samples);
    let shift_penalty = if offsets.is_some() { SHIFT_PENALTY } else { 0.0 };
    let offsets = offsets.unwrap_or_else(|| Array1::zeros(samples.len()));
    let (slopes, intercept) = if is_plain {
        // A tighter tolerance would ask the line search for gains below the rounding error of the loss.
        let tolerance = 1e-7 * samples.len() as f64;
        let solver = LogisticRegression::default().alpha(penalty).gradient_tolerance(tolerance).max_iterations(500);
        let fitted = solver.fit(&data).map_err(|error| format!("the solver failed: {error}"))?;
        // linfa takes the more frequent class as the positive one.
        let sign = if fitted.labels().pos.class { 1.0 } else { -1.0 };
        (fitted.params() * sign, fitted.intercept() * sign)
    } else {
        newton::fit(&data.records, &offsets, &targets, &weights, [penalty, shift_penalty])
    };

    let residuals = ((data.records.dot(&slopes) + intercept + &offsets).mapv(sigmoid) - targets) * &weights;
    let gradient = data.records.t().dot(&residuals) + &slopes * penalty;
    if gradient.dot(&gradient).sqrt().hypot(residuals.sum() + intercept * shift_penalty)
        < GRADIENT_TOLERANCE * weights.sum()
    {
        Ok((slopes.to_vec(), intercept))
    } else {
        Err("the solver did not converge".into())
    }
}

/// The mean and the deviation of one value for each sample.
pub fn standardisation(values: &[f64], samples: &[&Sample]) -> (f64, f64) {
    let (center, scale) = mean_and_deviation(values);
    if !is_weighted(samples) || scale == 0.0 {
        return (center, scale);
    }
    let total = total_weight(samples);
    let mean = |of: &dyn Fn(f64) -> f64| {
        values.iter().zip(samples).map(|(value, sample)| sample.weight * of((value - center) / scale)).sum::<f64>()
            / total
    };
    let shift = mean(&|value| value);
    (center + scale * shift, scale * mean(&|value| (value - shift).powi(2)).sqrt())
}

fn is_weighted(samples: &[&Sample]) -> bool {
    samples.iter().any(|sample| sample.weight != 1.0)
}

pub fn require_both_labels(mut labels: impl Iterator<Item = bool>) -> Result<(), String> {
    let first = labels.next().ok_or("there are no rows to fit")?;
    if labels.any(|label| label != first) {
        return Ok(());
    }
    Err(format!("every row has the same label ({}), and a fit needs both", if first { "correct" } else { "wrong" }))
}

/// Computed on values of at most 1, so that squares neither overflow nor vanish.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    let unit: Array1<f64> = values.iter().map(|value| value / largest).collect();
    (unit.mean().unwrap_or(0.0) * largest, unit.std(0.0) * largest)
}
