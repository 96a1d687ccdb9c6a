//! A study's settings.

use std::path::PathBuf;
use std::time::Duration;

use crate::tasks::repair::Strategy;
use crate::verify::{Confinement, Limits};

/// Which groups a study takes. They are counted in the order in which the files first name them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Split {
    /// Every group
    #[default]
    All,
    /// Each fifth group, from the first: for choosing settings
    Tuning,
    /// The other groups: for the figures that you publish
    Report,
}

/// What a study compares, and how. Start from `StudyOptions::default()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StudyOptions {
    /// The strategies to compare, each once.
    pub arms: Vec<Strategy>,
    /// The most candidates that an arm tests on a program.
    pub attempts: usize,
    /// The most time that it takes there, its tests included.
    pub time_limit: Option<Duration>,
    /// Which groups take part.
    pub split: Split,
    /// Stop after this many programs that fail a visible test.
    pub programs: Option<usize>,
    /// Repair what the model itself writes from each specification, in place of the case's code.
    pub own_solutions: bool,
    /// For the order of programs, for samples and for placebo spans.
    pub seed: u64,
    /// For each run of the tests.
    pub limits: Limits,
    /// What the tests may see and change.
    pub confinement: Confinement,
    /// The repository that mined cases are of. By default the working folder's.
    pub project: Option<PathBuf>,
}

impl Default for StudyOptions {
    fn default() -> Self {
        Self {
            arms: Strategy::all(),
            attempts: 8,
            time_limit: None,
            split: Split::default(),
            programs: None,
            own_solutions: false,
            seed: 0,
            limits: Limits::default(),
            confinement: Confinement::default(),
            project: None,
        }
    }
}
