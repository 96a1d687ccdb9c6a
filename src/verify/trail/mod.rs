//! Where in a project a failing run went: by tracing in Python, and otherwise by what the run printed or wrote.

mod frame;
mod printed;
mod reports;
mod traced;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

pub use frame::Frame;
pub use traced::TracedTest;

use super::checkout::Checkout;
use super::verdict::Checked;
use crate::support::error::Result;

pub struct Trail {
    /// Empty unless pytest or unittest ran them.
    pub tests: Vec<TracedTest>,
    /// The frames that the run printed, innermost first.
    pub printed: Vec<Frame>,
    /// The lines that any test ran, for each file in a coverage report that the run wrote.
    pub reported: BTreeMap<PathBuf, BTreeSet<usize>>,
}

impl Trail {
    /// `failed` is the latest run of `command` in the checkout, and began at `start`.
    pub fn follow(checkout: &Checkout, command: &str, failed: &Checked, start: SystemTime) -> Result<Self> {
        // The next run removes the reports.
        let reported = reports::read(checkout, start)?;
        let tests = traced::run(checkout, command, failed)?;
        Ok(Self { tests, printed: printed::frames(checkout, &failed.output), reported })
    }
}

/// The lines of the code that any test runs, by file. Empty unless they can be traced, or the command writes a report.
pub fn lines_run(checkout: &Checkout, command: &str) -> Result<BTreeMap<PathBuf, BTreeSet<usize>>> {
    let start = SystemTime::now();
    let tests = traced::survey(checkout, command)?;
    let mut all = reports::read(checkout, start)?;
    for (file, lines) in tests.iter().flat_map(|test| &test.lines) {
        all.entry(file.clone()).or_default().extend(lines);
    }
    tests.iter().for_each(|test| drop(all.remove(&test.file)));
    Ok(all)
}
