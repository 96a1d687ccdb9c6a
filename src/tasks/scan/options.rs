//! The settings of a repair of findings.

use std::time::Duration;

use crate::verify::ProjectOptions;

/// How a scanner's findings are repaired. Start from [`ScanOptions::new`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ScanOptions {
    /// A shell command that prints SARIF on stdout. It runs in a copy of the project.
    pub scanner: String,
    /// A shell command that exits with 0 if the tests pass. They must pass before any fix, and after each.
    pub test: Option<String>,
    /// It follows each finding in the model's instruction.
    pub instruction: Option<String>,
    /// The most candidates to check for each finding.
    pub attempts: usize,
    /// The findings that are left after this long are skipped.
    pub time_limit: Option<Duration>,
    /// For the scanner and the tests.
    pub project: ProjectOptions,
}

impl ScanOptions {
    /// The defaults, with this command as [`ScanOptions::scanner`].
    pub fn new(scanner: impl Into<String>) -> Self {
        let project = ProjectOptions::default();
        Self { scanner: scanner.into(), test: None, instruction: None, attempts: 8, time_limit: None, project }
    }
}
