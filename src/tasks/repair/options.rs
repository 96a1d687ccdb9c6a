//! A repair's settings.

use std::path::PathBuf;
use std::time::Duration;

use super::strategy::Strategy;
use crate::support::interrupt::Interrupt;
use crate::verify::{Confinement, Limits, ProjectOptions};

/// How a file or a project is repaired. Start from [`RepairOptions::new`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RepairOptions {
    /// A shell command that exits with 0 if the tests pass. It runs in a copy of the project.
    pub test: String,
    /// The folder to copy. By default the file's repository, or else the working folder.
    pub project: Option<PathBuf>,
    /// How candidates are found.
    pub strategy: Strategy,
    /// The most candidates to test.
    pub attempts: usize,
    /// When the model stops writing, counted from its start.
    pub time_limit: Option<Duration>,
    /// Give a place up once its next candidate has a confidence under this. The first is always tested.
    pub stop_under: f64,
    /// For the strategies that sample.
    pub seed: u64,
    /// For each run of the tests.
    pub limits: Limits,
    /// What the tests may see and change.
    pub confinement: Confinement,
    /// Whose track record it uses and adds to. By default, the reviser's.
    pub workload: Option<String>,
    /// Once it is cancelled, the repair ends with [`Error::Interrupted`](crate::Error::Interrupted).
    pub interrupt: Interrupt,
}

impl RepairOptions {
    /// The defaults, with this command as [`RepairOptions::test`].
    pub fn new(test: impl Into<String>) -> Self {
        Self {
            test: test.into(),
            project: None,
            strategy: Strategy::default(),
            attempts: 8,
            time_limit: None,
            stop_under: 0.0,
            seed: 0,
            limits: Limits::FOR_A_PROJECT,
            confinement: Confinement::default(),
            workload: None,
            interrupt: Interrupt::default(),
        }
    }

    /// Those of them that are about the tests.
    pub fn of_project(&self) -> ProjectOptions {
        let Self { project, limits, confinement, interrupt, .. } = self.clone();
        ProjectOptions { folder: project, limits, confinement, interrupt }
    }
}
