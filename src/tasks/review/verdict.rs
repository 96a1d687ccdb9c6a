//! The tests' verdict on someone else's edit, and when the track record may learn from it.

use std::path::Path;

use super::outcome::ReviewTests;
use crate::edit::Case;
use crate::edit::instruction::REPAIR;
use crate::edit::source::is_test_file;
use crate::search::{Revision, Searcher};
use crate::support::error::Result;
use crate::tasks::revise::{self, Outcome, Terms};
use crate::verify::{Checked, Project, ProjectOptions, Tester, failure};

/// Scores [`Case::revision`] of the file at `path`, and tests it.
pub fn score_and_test(
    searcher: &Searcher,
    case: &Case,
    path: &Path,
    test: &str,
    options: &ProjectOptions,
) -> Result<(Outcome, ReviewTests)> {
    let tester = Tester::new(options.limits, &options.confinement)?;
    let project = Project::new(tester, path, &case.code, options.folder.as_deref(), test)?;
    let (mut outcome, _) = revise::revise(searcher, case, Terms::default())?;
    let checked = project.test(&outcome.revisions[0].text)?;
    project.require_verdict(&checked)?;
    outcome.warnings.extend(failure::advice(&checked));
    let fault = learn(searcher, &outcome.revisions[0], &project.file, &checked, || project.test(&case.code))?;
    outcome.warnings.extend(fault);
    Ok((outcome, ReviewTests::of(&checked)))
}

/// Only a repair of code whose tests failed before it, and lacked nothing, gives a verdict: any other pass shows nothing.
///
/// Returns a warning if the verdict could not be kept.
pub fn learn(
    searcher: &Searcher,
    revision: &Revision,
    file: &Path,
    checked: &Checked,
    test_original: impl FnOnce() -> Result<Checked>,
) -> Result<Option<String>> {
    let Some((learner, claim)) = searcher.learner().zip(revision.claim_on_tests()) else { return Ok(None) };
    let is_repair = claim.track.task.as_deref() == Some(REPAIR) && !is_test_file(file);
    let is_telling = is_repair && failure::obstacle(checked).is_none() && !test_original()?.passed();
    Ok(is_telling.then(|| learner.learn([(claim, checked.passed())])).flatten())
}
