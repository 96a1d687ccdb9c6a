//! Logistic regression with weights and offsets, which linfa lacks, by Newton's method.

use ndarray::{Array1, Array2, Axis, concatenate};

use super::sigmoid::sigmoid;

const MOST_STEPS: usize = 100;
/// The gain in loss, for each unit of weight, below which rounding decides.
const LEAST_GAIN: f64 = 1e-15;

/// The slopes and the intercept. The caller checks that they are the optimum.
pub fn fit(
    inputs: &Array2<f64>,
    offsets: &Array1<f64>,
    targets: &Array1<f64>,
    weights: &Array1<f64>,
    [penalty, intercept_penalty]: [f64; 2],
) -> (Array1<f64>, f64) {
    let inputs = concatenate![Axis(1), *inputs, Array2::ones((inputs.nrows(), 1))];
    let last = inputs.ncols() - 1;
    let penalties = Array1::from_shape_fn(last + 1, |column| if column < last { penalty } else { intercept_penalty });
    let loss = |terms: &Array1<f64>| {
        let log_odds = inputs.dot(terms) + offsets;
        let surprises = log_odds.mapv(|odds| odds.max(0.0) + (-odds.abs()).exp().ln_1p()) - &log_odds * targets;
        surprises.dot(weights) + (terms * terms).dot(&penalties) / 2.0
    };
    let mut terms = Array1::zeros(last + 1);
    for _ in 0..MOST_STEPS {
        let chances = (inputs.dot(&terms) + offsets).mapv(sigmoid);
        let gradient = inputs.t().dot(&((&chances - targets) * weights)) + &terms * &penalties;
        let curvatures = (chances.mapv(|chance| chance * (1.0 - chance)) * weights).insert_axis(Axis(1));
        let hessian = inputs.t().dot(&(&inputs * &curvatures)) + Array2::from_diag(&penalties);
        let step = solve(hessian, gradient);
        // Far from the optimum, a whole step can overshoot.
        let goal = loss(&terms) - LEAST_GAIN * weights.sum();
        let mut trials = (0..30).map(|halvings| &terms - &step * 0.5_f64.powi(halvings));
        let Some(better) = trials.find(|trial| loss(trial) < goal) else { break };
        terms = better;
    }
    (terms.iter().take(last).copied().collect(), terms[last])
}

/// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
fn solve(mut matrix: Array2<f64>, mut values: Array1<f64>) -> Array1<f64> {
    for pivot in 0..values.len() {
        let pivot_row = matrix.row(pivot).to_owned();
        for row in (0..values.len()).filter(|&row| row != pivot) {
            let factor = matrix[(row, pivot)] / pivot_row[pivot];
            matrix.row_mut(row).scaled_add(-factor, &pivot_row);
            values[row] -= factor * values[pivot];
        }
    }
    values / matrix.diag()
}
