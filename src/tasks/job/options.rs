//! A job's settings.

use std::path::PathBuf;

use super::cases::Shard;
use crate::support::interrupt::Interrupt;
use crate::verify::{Confinement, Limits};

/// How a job labels and stores its rows. Start from `RunOptions::default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// By default, every case.
    pub shard: Shard,
    /// How many revisions each case gets, unless it says so itself or has a `revision`.
    pub candidates: Option<usize>,
    /// A shell command that decides `checks_passed` in place of the cases' tests. `{}` is the revised file.
    pub check: Option<String>,
    /// For each run of the tests or the check.
    pub limits: Limits,
    /// What the tests or the check may see and change.
    pub confinement: Confinement,
    /// The repository that mined cases are of. By default the working folder's.
    pub project: Option<PathBuf>,
    /// Keep code out of the traces, the warnings and the errors.
    pub no_text: bool,
    /// How many cases the model works on at once; by default one. It changes speed and memory, and no row.
    pub parallel: Option<usize>,
    /// Once it is cancelled, the job ends with [`Error::Interrupted`](crate::Error::Interrupted), and can be resumed.
    pub interrupt: Interrupt,
}
