//! What a repair returns.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::calibration::{Backing, Confidence};
use crate::edit::Case;
use crate::engine::decode::Usage;
use crate::search::Revision;
use crate::support::error::{Error, Result};
use crate::tasks::places::Place;
use crate::verify::Confirmation;

/// How a repair ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RepairStatus {
    /// A candidate passed the tests twice in a row.
    Fixed,
    /// The tests pass as the code stands, so the model was not asked.
    AlreadyPassing,
    /// A candidate passed once and then failed, and none did better; or the original failed once and then passed.
    Flaky,
    /// No candidate passed.
    NotFixed,
}

/// How a repair went.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// How it ended.
    pub status: RepairStatus,
    /// The name of the one that wrote the candidates.
    pub model: String,
    /// With those of its settings that are not the default.
    pub strategy: String,
    /// What the model was told of the tests' failure.
    pub failure: Option<String>,
    /// The one that was given, or else that of the fix, relative to the working folder.
    pub file: Option<String>,
    /// That of the fix, where no file was given.
    pub function: Option<String>,
    /// Set only with [`RepairStatus::Fixed`].
    pub fix: Option<Revision>,
    /// The lines of the fixed file that changed and that no test executes. Known for Python only.
    pub untested_lines: Option<Vec<usize>>,
    /// In the order tested.
    pub attempts: Vec<Attempt>,
    /// The functions that were tried, in order, where no file was given.
    pub places: Vec<Place>,
    /// Replies that were not worth a test: unchanged, repeated or cut off, or unparsable with no attempt left for them.
    pub discarded: usize,
    /// For all replies, the discarded included.
    pub usage: Usage,
    /// Doubts about the fix or the tests.
    pub warnings: Vec<String>,
    /// The case that the fix revises.
    #[serde(skip)]
    pub(super) original: Option<Case>,
    /// The one that `file` is relative to. The caller may have left it by the time of saving.
    #[serde(skip)]
    pub(super) working_folder: PathBuf,
}

/// A candidate that was tested.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// Set where the repair chose the place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// A unified diff against the original.
    pub diff: String,
    /// As it stood before the test. `None` without a calibrator.
    pub confidence: Option<Confidence>,
    /// Its range, and the verdicts behind it.
    #[serde(flatten)]
    pub backing: Backing,
    /// `passed`, `passed only once`, `removes tests`, `exits early`, `skips tests`, or how else the tests ended.
    pub result: String,
}

impl Attempt {
    pub(crate) fn new(revision: &Revision, confirmation: &Confirmation) -> Self {
        let Revision { diff, confidence, backing, .. } = revision;
        Self {
            file: None,
            function: None,
            diff: diff.clone(),
            confidence: *confidence,
            backing: backing.clone(),
            result: confirmation.ending.to_string(),
        }
    }
}

impl Repair {
    /// Saves the fix over its file, as [`Revision::save`] does.
    pub fn save(&self) -> Result<()> {
        match (&self.fix, &self.original, &self.file) {
            (Some(fix), Some(original), Some(file)) => fix.save(original, self.working_folder.join(file)),
            _ => Err(Error::Declined("there is no fix".into())),
        }
    }

    /// As the command line gives it: without the fix's tokens.
    pub fn to_json(&self) -> Value {
        let mut value = serde_json::json!(self);
        value["fix"] = self.fix.as_ref().map(|fix| fix.to_json(false)).into();
        value
    }
}
