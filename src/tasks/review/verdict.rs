//! The tests' verdict on someone else's edit, and when the track record may learn from it.

use std::path::Path;

use super::outcome::ReviewTests;
use crate::edit::Case;
use crate::edit::instruction::REPAIR;
use crate::edit::source::is_test_file;
use crate::search::{Revision, Searcher};
use crate::support::error::Result;
use crate::support::files;
use crate::tasks::revise::{self, Outcome, Terms};
use crate::verify::{Checked, Project, ProjectOptions, failure};

impl ReviewTests {
    /// Runs the shell command `test`, confined, in a copy of the project, where the file at `path` holds `text` if that is given.
    pub fn run(test: &str, path: impl AsRef<Path>, text: Option<&str>, options: &ProjectOptions) -> Result<Self> {
        let path = path.as_ref();
        let original = files::read_code(path)?;
        let project = Project::new(options.tester()?, path, &original, options.folder.as_deref(), test)?;
        let checked = project.test(text.unwrap_or(&original))?;
        // An edit may break the tests in any way. Only the original shows that the command or its confinement is at fault.
        if !checked.passed() && (project.require_verdict(&checked).is_err() || failure::obstacle(&checked).is_some()) {
            let unedited = project.test(&original)?;
            project.require_verdict(&unedited).and_then(|()| failure::require_fair(&unedited))?;
        }
        Ok(Self::of(&checked))
    }
}

/// Scores [`Case::revision`] of the file at `path`, and tests it.
pub fn score_and_test(
    searcher: &Searcher,
    case: &Case,
    path: &Path,
    test: &str,
    options: &ProjectOptions,
) -> Result<(Outcome, ReviewTests)> {
    let project = Project::new(options.tester()?, path, &case.code, options.folder.as_deref(), test)?;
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
