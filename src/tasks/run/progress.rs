//! The counts of a job so far.

use serde::Serialize;

use crate::calibration::trace::{Label, Labels, Status, Trace};
use crate::tasks::job::JobCase;

/// How far a job has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunProgress {
    /// In this shard.
    pub cases: usize,
    /// Found in the output file at the start.
    pub resumed: usize,
    /// Written by this call. The counts below are of rows, and cover these cases and the resumed ones.
    pub written: usize,
    /// Rows with the status `changed`.
    pub changed: usize,
    /// Rows that passed their tests or the check.
    pub checks_passed: usize,
    /// Rows that failed them.
    pub checks_failed: usize,
    /// Rows without a label: their case has no reference or tests, and there is no check command, or its tests
    /// need more than their confinement allows.
    pub unlabelled: usize,
    /// For each case that gave no revision, its id and the reason.
    pub failed: Vec<String>,
    /// Signs that the checks, rather than the revisions, are at fault.
    pub warnings: Vec<String>,
}

impl RunProgress {
    pub(super) fn count(&mut self, listed: &JobCase, trace: &Trace) {
        let checks_passed = trace.label(Label::ChecksPassed);
        self.changed += usize::from(trace.status == Some(Status::Changed));
        self.checks_passed += usize::from(checks_passed == Some(true));
        self.checks_failed += usize::from(checks_passed == Some(false));
        self.unlabelled += usize::from(trace.labels == Some(Labels::default()));
        self.failed.extend(trace.error.as_ref().map(|reason| format!("{}: {reason}", listed.id)));
    }
}
