//! `repair`: revise and test until the tests pass.

mod attempts;
mod conclusion;
mod options;
mod outcome;
mod project;
pub mod spectrum;
pub mod strategy;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use options::RepairOptions;
pub use outcome::{Attempt, Repair, RepairStatus};
pub use project::repair_project;
pub use strategy::Strategy;

use crate::edit::Case;
use crate::search::Searcher;
use crate::support::error::Result;
use crate::verify::{Project, Screen, failure};
use attempts::Attempts;

pub fn repair(
    searcher: &Searcher,
    case: &Case,
    path: &Path,
    options: &RepairOptions,
    mut observe: impl FnMut(&Attempt),
) -> Result<Repair> {
    case.validate()?;
    let tester = options.of_project().tester()?;
    let project = Project::new(tester, path, &case.code, options.project.as_deref(), &options.test)?;
    let original = project.test(&case.code)?;
    project.require_verdict(&original).and_then(|()| failure::require_fair(&original))?;
    let mut attempts = Attempts::new(searcher, options.strategy, &original, &mut observe);
    attempts.repair.file = Some(path.display().to_string());
    if !original.passed() {
        attempts.make(case, None, &project, &Screen::new(&project, &original)?, options)?;
    }
    if [RepairStatus::AlreadyPassing, RepairStatus::NotFixed].contains(&attempts.repair.status) {
        attempts.repair.warnings.extend(conclusion::doubt_about_tests(&project, &original)?);
    }
    Ok(attempts.finish())
}
