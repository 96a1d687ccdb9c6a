//! Code revisions from a local model, each with a probability of being correct.
//!
//! ```no_run
//! use calibrev::{Case, Options, Reviser};
//!
//! let mut reviser = Reviser::new(Options::default())?;
//! let mut case = Case::from_file("stats.py")?;
//! case.instruction = Some("`mean` is off by one.".into());
//! let best = reviser.revise(&case)?.revisions.remove(0);
//! println!("{}{:?}", best.diff, best.confidence.map(|confidence| confidence.probability()));
//! # Ok::<(), calibrev::Error>(())
//! ```
//!
//! To calibrate for a task of your own, label a data set with [`Reviser::run`], read the result with
//! [`Traces::read`], and pass what [`Calibrator::fit`] returns in [`Options::calibrator`].

#![warn(missing_docs)]

// Each wing uses only those above it.
mod support;

mod calibration;

mod engine;

mod edit;

mod verify;

mod search;

mod tasks;

mod server;

#[doc(hidden)]
pub mod instruments;

#[cfg(test)]
mod testing;

pub use calibration::score::{Score, Scores};
pub use calibration::trace::{Branch, Label, Status, Traces};
pub use calibration::{
    Acceptance, Backoff, Bin, Calibrator, CalibratorUsed, Certificate, Comparison, Confidence, Cutoffs, Decision,
    Evaluation, FitOptions, Judgement, Method, Slice,
};
pub use edit::source::LineSpan;
pub use engine::decode::Usage;
pub use engine::model::Device;
pub use engine::upstream::Upstream;
pub use search::{Case, Options, Outcome, Reviser, Revision, Token};
pub use server::{Server, ServerOptions};
pub use support::error::Error;
pub use tasks::import::{ImportOptions, Imported};
pub use tasks::localize::{
    ConstraintReport, ConstraintStatus, Constraints, Localization, LocalizeOptions, Localizer, Patch, PatchStatus,
    Ranking, Suspect, Violation,
};
pub use tasks::repair::{Attempt, Repair, RepairOptions, RepairStatus, Strategy};
pub use tasks::run::{RunOptions, RunProgress, Shard};
pub use tasks::study::{Split, Study, StudyOptions, StudyProgress};
pub use verify::{Confinement, Limits};
