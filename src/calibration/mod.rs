//! Fit, apply, measure and store calibrators. The only user of linfa, hdbscan and ndarray.

mod calibrator;
mod certificate;
mod combined;
mod comparison;
mod copies;
pub mod embedder;
mod embeddings;
mod evaluation;
mod features;
mod fit;
mod forecast;
mod judgement;
mod local;
mod logistic;
mod method;
mod metrics;
mod newton;
mod platt;
pub mod record;
pub mod registry;
mod report;
mod sample;
mod sample_set;
mod scope;
pub mod score;
mod selection;
mod shipped;
mod sigmoid;
mod start;
#[cfg(test)]
mod tests;
pub mod trace;

pub use calibrator::Calibrator;
pub use certificate::Certificate;
pub use comparison::Comparison;
pub(crate) use embedder::Embedder;
pub(crate) use embeddings::embed_texts;
pub(crate) use evaluation::Drift;
pub use evaluation::{Evaluation, Slice};
pub use fit::FitOptions;
pub use judgement::{Backing, CalibratorUsed, Confidence, Cutoffs, Decision, Judgement};
pub use local::Backoff;
pub use method::Method;
pub use metrics::{Acceptance, Bin};
