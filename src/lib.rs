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
//!
//! Without the default feature `reviser`, the crate only fits, applies and measures calibrators.

#![warn(missing_docs)]
// Much of `support` and `calibration` serves the other wings. The default build finds what nothing uses.
#![cfg_attr(not(feature = "reviser"), allow(dead_code, unused_imports))]

// Each wing uses only those above it.
mod support;

mod calibration;

#[cfg(feature = "reviser")]
mod engine;

#[cfg(feature = "reviser")]
mod edit;

#[cfg(feature = "reviser")]
mod verify;

#[cfg(feature = "reviser")]
mod search;

#[cfg(feature = "reviser")]
mod tasks;

mod front;

#[cfg(feature = "reviser")]
mod server;

// The command line reaches the library by this name, as any other program does.
#[cfg(feature = "reviser")]
extern crate self as calibrev;

#[cfg(feature = "reviser")]
#[doc(hidden)]
#[expect(clippy::field_reassign_with_default, reason = "it sets options as programs outside the crate must")]
pub mod cli;

#[cfg(feature = "reviser")]
#[doc(hidden)]
pub use front::instruments;

#[cfg(test)]
mod testing;

pub use calibration::record::{Correction, RecordPlace, Tally, Track, TrackRecord, TrackSummary};
pub use calibration::score::{Score, Scores};
pub use calibration::trace::{Branch, Label, Status, Traces};
pub use calibration::{
    Acceptance, Backing, Backoff, Bin, Calibrator, CalibratorUsed, Certificate, Comparison, Confidence, Cutoffs,
    Decision, Evaluation, FitOptions, Judgement, Method, Slice,
};
#[cfg(feature = "reviser")]
pub use edit::Case;
#[cfg(feature = "reviser")]
pub use edit::diff::PatchFile;
#[cfg(feature = "reviser")]
pub use edit::source::LineSpan;
#[cfg(feature = "reviser")]
pub use engine::decode::Usage;
#[cfg(feature = "reviser")]
pub use engine::model::{Arithmetic, Device};
#[cfg(feature = "reviser")]
pub use engine::upstream::Upstream;
#[cfg(feature = "reviser")]
pub use front::Reviser;
#[cfg(feature = "reviser")]
pub use search::{Options, Revision, Token};
#[cfg(feature = "reviser")]
pub use server::{Server, ServerOptions};
pub use support::error::Error;
#[cfg(feature = "reviser")]
pub use support::interrupt::Interrupt;
#[cfg(feature = "reviser")]
pub use tasks::import::{ImportOptions, Imported};
#[cfg(feature = "reviser")]
pub use tasks::learn::{LearnOptions, Lesson};
#[cfg(feature = "reviser")]
pub use tasks::localize::{
    ConstraintReport, ConstraintStatus, Constraints, Localization, LocalizeOptions, Localizer, Patch, PatchStatus,
    Ranking, Suspect, Violation,
};
#[cfg(feature = "reviser")]
pub use tasks::mine::{BugSource, MineProgress, Miner};
#[cfg(feature = "reviser")]
pub use tasks::places::{Evidence, Place, Places};
#[cfg(feature = "reviser")]
pub use tasks::repair::{Attempt, Repair, RepairOptions, RepairStatus, Strategy};
#[cfg(feature = "reviser")]
pub use tasks::review::{Change, Doubt, JudgedPart, Review, ReviewOptions, ReviewTests, Unjudged};
#[cfg(feature = "reviser")]
pub use tasks::revise::Outcome;
#[cfg(feature = "reviser")]
pub use tasks::run::{RunOptions, RunProgress, Shard};
#[cfg(feature = "reviser")]
pub use tasks::scan::{FindingOutcome, FindingStatus, Scan, ScanOptions};
#[cfg(feature = "reviser")]
pub use tasks::study::{Split, Study, StudyOptions, StudyProgress};
#[cfg(feature = "reviser")]
pub use verify::{Confinement, Limits, ProjectOptions, workload_of};
