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

// Each module uses only those above it.
mod error;

mod files;

mod hash;

mod journal;

mod report;

mod trace;

mod source;

mod reply;

mod response;

mod score;

mod decode;

mod model;

mod calibrate;

mod import;

mod upstream;

mod check;

mod revise;

mod complete;

mod attempt;

mod job;

mod localize;

mod repair;

mod study;

mod server;

#[doc(hidden)]
pub mod instruments;

#[cfg(test)]
mod testing;

pub use calibrate::{
    Acceptance, Backoff, Bin, Calibrator, CalibratorUsed, Certificate, Comparison, Confidence, Cutoffs, Decision,
    Evaluation, FitOptions, Judgement, Method, Slice,
};
pub use check::{Confinement, Limits};
pub use decode::Usage;
pub use error::Error;
pub use import::{ImportOptions, Imported};
pub use job::{RunOptions, RunProgress, Shard};
pub use localize::{
    ConstraintReport, ConstraintStatus, Constraints, Localization, LocalizeOptions, Localizer, Patch, PatchStatus,
    Ranking, Suspect, Violation,
};
pub use model::Device;
pub use repair::{Attempt, Repair, RepairOptions, RepairStatus, Strategy};
pub use revise::{Case, Options, Outcome, Reviser, Revision, Token};
pub use score::{Score, Scores};
pub use server::{Server, ServerOptions};
pub use source::LineSpan;
pub use study::{Split, Study, StudyOptions, StudyProgress};
pub use trace::{Branch, Label, Status, Traces};
pub use upstream::Upstream;
