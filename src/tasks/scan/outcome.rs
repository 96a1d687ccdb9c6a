//! What a repair of findings returns.

use std::path::PathBuf;

use serde::Serialize;

use crate::calibration::{Backing, CalibratorUsed, Confidence};
use crate::engine::decode::Usage;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::tasks::repair::Attempt;

/// What became of a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingStatus {
    /// A candidate removed it, added no other, and passed any tests.
    Fixed,
    /// The fix of an earlier finding removed it too.
    FixedWithAnother,
    /// No candidate did.
    NotFixed,
    /// It was not tried.
    Skipped,
}

impl FindingStatus {
    /// Whether some fix removed it.
    pub fn is_gone(self) -> bool {
        matches!(self, Self::Fixed | Self::FixedWithAnother)
    }
}

/// One finding of the scanner's, and what was tried.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FindingOutcome {
    /// As the scanner names it.
    pub rule: String,
    /// The scanner's.
    pub message: String,
    /// Relative to the working folder.
    pub file: String,
    /// From 1, before any fix.
    pub line: Option<usize>,
    /// What became of it.
    pub status: FindingStatus,
    /// Why it was skipped.
    pub reason: Option<String>,
    /// That of its fix, before any check ran.
    pub confidence: Option<Confidence>,
    /// Its range, and the verdicts behind it.
    #[serde(flatten)]
    pub backing: Backing,
    /// The one that judged its fix, if any did.
    pub calibrator: Option<CalibratorUsed>,
    /// In the order checked. Each diff is against the file as the earlier fixes left it.
    pub attempts: Vec<Attempt>,
}

/// How a repair of findings went.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scan {
    /// The one that wrote the candidates.
    pub model: String,
    /// By file and line.
    pub findings: Vec<FindingOutcome>,
    /// All the fixes, for `git apply`. Each was checked on top of the earlier ones.
    pub diff: String,
    /// For all replies together.
    pub usage: Usage,
    /// Doubts about the fixes or the checks.
    pub warnings: Vec<String>,
    /// Each fixed file's name, and its text before and after.
    #[serde(skip)]
    pub(super) fixed_files: Vec<[String; 3]>,
    /// The one that those names are relative to. The caller may have left it by the time of saving.
    #[serde(skip)]
    pub(super) working_folder: PathBuf,
}

impl Scan {
    /// Whether no finding is left.
    pub fn is_clean(&self) -> bool {
        self.findings.iter().all(|one| one.status.is_gone())
    }

    /// Saves the fixes and returns the files' names. It saves none if any of those files has changed meanwhile.
    pub fn save(&self) -> Result<Vec<&str>> {
        for [name, old, _] in &self.fixed_files {
            if files::read_code(&self.working_folder.join(name))? != *old {
                return Err(Error::Stale { path: name.into() });
            }
        }
        let save =
            |[name, _, new]: &'_ [String; 3]| files::write_atomically(&self.working_folder.join(name), new.as_bytes());
        self.fixed_files.iter().try_for_each(save)?;
        Ok(self.fixed_files.iter().map(|[name, ..]| name.as_str()).collect())
    }
}
