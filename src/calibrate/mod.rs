//! Fit, apply, measure and store calibrators. The only user of linfa and ndarray.

mod calibrator;
mod evaluation;
mod fit;
mod judgement;
mod metrics;
mod platt;
mod sample;
mod scope;
#[cfg(test)]
mod tests;

pub use calibrator::Calibrator;
pub use evaluation::{Evaluation, Slice};
pub use fit::FitOptions;
pub use judgement::{CalibratorUsed, Confidence, Cutoffs, Decision, Judgement};
pub use metrics::{Acceptance, Bin};
