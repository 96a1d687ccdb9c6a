//! What a repair's tests add up to, and the doubts that remain.

use similar::{ChangeTag, TextDiff};

use super::outcome::{Repair, RepairStatus};
use crate::calibration::Confidence;
use crate::calibration::trace::Label;
use crate::edit::Case;
use crate::edit::instruction::REPAIR;
use crate::search::{Judged, Reply, Revision, Worth};
use crate::support::error::Result;
use crate::verify::{Checked, Ending, Project, Verdict, evasion};

/// No language takes this for a program.
const WRECKED: &str = ")( calibrev checks whether the tests read this file ][\n";

impl Repair {
    /// Decides the status from what became of the `replies`.
    pub(super) fn conclude(&mut self, replies: Vec<Reply>, case: &Case, project: &Project) -> Result<()> {
        self.discarded +=
            replies.iter().filter(|reply| reply.worth != Worth::Fresh && reply.confirmation.is_none()).count();
        let has_passed_once =
            replies.iter().flat_map(|reply| &reply.confirmation).any(|one| one.ending == Ending::PassedOnce);
        let passing = replies.into_iter().find(Reply::is_fix);
        // The first run may have failed by chance, or for want of a warm cache. Then any candidate would look like a fix.
        if passing.is_some() && project.test(&case.code)?.verdict == Verdict::Passed {
            self.status = RepairStatus::Flaky;
            self.warnings.push("the original code failed the tests at first, and now passes them".into());
        } else if let Some(Judged { revision, mut warnings, .. }) = passing.and_then(|reply| reply.judged) {
            warnings.extend(evasion::doubt(&case.code, &revision.text));
            if case.language().name() == "python" {
                let unexecuted = project.trace(&revision.text)?.unexecuted;
                let changed = changed_lines(&case.code, &revision.text).into_iter();
                self.untested_lines = unexecuted.map(|lines| changed.filter(|line| lines.contains(line)).collect());
            }
            self.status = RepairStatus::Fixed;
            // The rate of false passes is known only for repairs and their tests.
            let is_about_tests = revision.calibrator.as_ref().is_some_and(|used| used.label == Label::ChecksPassed);
            let before = revision.confidence.filter(|_| is_about_tests && case.task() == REPAIR);
            let confidence_after_tests = before.map(Confidence::after_a_pass);
            self.fix = Some(Revision { objection: None, confidence_after_tests, ..revision });
            self.original = Some(case.clone());
            self.warnings = warnings;
        } else if has_passed_once {
            self.status = RepairStatus::Flaky;
        }
        Ok(())
    }
}

/// Counted from 1, in `new`.
fn changed_lines(old: &str, new: &str) -> Vec<usize> {
    let diff = TextDiff::from_lines(old, new);
    let inserted = diff.iter_all_changes().filter(|change| change.tag() == ChangeTag::Insert);
    inserted.filter_map(|change| Some(change.new_index()? + 1)).collect()
}

/// A reason why the verdict may not depend on the text at all.
pub fn doubt_about_tests(project: &Project, original: &Checked) -> Result<Option<String>> {
    if original.verdict == Verdict::TimedOut {
        return Ok(Some("the tests ran out of time; if they are only slow, raise --timeout".into()));
    }
    // Digits hold times and addresses.
    let gist =
        |checked: &Checked| (checked.verdict, checked.output.replace(|letter: char| letter.is_ascii_digit(), ""));
    let is_telling = original.verdict == Verdict::Passed || !original.output.trim().is_empty();
    let is_deaf = is_telling && gist(&project.test(WRECKED)?) == gist(original);
    Ok(is_deaf.then(|| {
        "the tests end the same with this file wrecked, so they may not use it. They run in a copy of the project: \
         check that they read it by a relative path, and build it first"
            .into()
    }))
}
