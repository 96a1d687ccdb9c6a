//! Labels for a job's revisions, and warnings where the checks themselves seem to be at fault.

use crate::calibration::trace::{Label, Labels, Trace};
use crate::support::error::{Error, Result};
use crate::support::warnings::distinct;
use crate::tasks::job::{JobCase, RunOptions};
use crate::verify::{Checked, Evasion, Suite, Tester, UserCheck, Verdict, failure};

/// What decides a case's `checks_passed`.
enum Checks<'a> {
    Command(Box<UserCheck<'a>>),
    Tests(Suite<'a>),
}

impl<'a> Checks<'a> {
    fn of(listed: &'a JobCase, tester: Option<&'a Tester>, options: &'a RunOptions) -> Result<Option<Self>> {
        let case = &listed.case;
        let language = listed.case.language();
        Ok(match (tester, &options.check) {
            (Some(tester), Some(command)) => {
                Some(Self::Command(Box::new(UserCheck::new(tester, command, &listed.id, language, &case.code))))
            }
            (Some(tester), None) => listed.suite(tester, &case.code, case.labelling_tests())?.map(Self::Tests),
            (None, _) => None,
        })
    }

    fn test(&mut self, revision: &str) -> Result<Checked> {
        match self {
            Self::Command(command) => command.test(revision),
            Self::Tests(suite) => suite.test(revision),
        }
    }

    /// Whether a run failed for want of something that the case itself needs, rather than the revision alone.
    fn is_unfair(&mut self, checked: &Checked, listed: &JobCase, options: &RunOptions) -> Result<bool> {
        if checked.obstacles.is_empty() {
            return Ok(false);
        }
        // Nothing tells what the tests that were skipped for an obstacle would have found.
        let is_skipped = checked.verdict == Verdict::Evaded(Evasion::SkipsTests);
        match self {
            Self::Command(command) => {
                let original = command.test_original_wholly()?;
                match failure::obstacle(checked).and(failure::obstacle(&original)) {
                    // The command would fail so on every case.
                    Some(obstacle) => Err(Error::Check(told(&obstacle.advice, options))),
                    None => Ok(is_skipped || failure::shared_obstacle(checked, &original).is_some()),
                }
            }
            Self::Tests(suite) => {
                let case = &listed.case;
                let other = suite.test_wholly(case.reference().unwrap_or(&case.code))?;
                // The original may fail before it comes to the obstacle, so the tests' own text counts too.
                let tests = case.labelling_tests().unwrap_or_default();
                let is_in_tests = checked.obstacles.iter().any(|obstacle| obstacle.is_named_in(tests));
                let both_are_stopped = failure::obstacle(checked).and(failure::obstacle(&other)).is_some();
                let is_shared = both_are_stopped || failure::shared_obstacle(checked, &other).is_some();
                Ok(is_skipped || is_shared || (is_in_tests && !other.passed()))
            }
        }
    }
}

/// Labels a case's revisions, and returns warnings.
pub fn label(
    listed: &JobCase,
    traces: &mut [Trace],
    tester: Option<&Tester>,
    options: &RunOptions,
) -> Result<Vec<String>> {
    let case = &listed.case;
    let id = &listed.id;
    if traces.iter().all(|trace| trace.error.is_some()) {
        return Ok(Vec::new());
    }
    let mut checks = Checks::of(listed, tester, options)?;
    let mut warnings = Vec::new();
    for trace in traces.iter_mut().filter(|trace| trace.error.is_none()) {
        let revision = trace.text.as_deref().unwrap_or_default();
        let by_reference = case
            .reference()
            .map(|reference| Labels::by_reference(case.language().name(), &case.code, revision, reference));
        let mut labels = by_reference.unwrap_or_default();
        if let Some(checks) = &mut checks {
            let checked = checks.test(revision)?;
            let is_unfair = checks.is_unfair(&checked, listed, options)?;
            let outcome = if is_unfair { "its tests give no label" } else { "a revision failed" };
            warnings.extend(
                failure::advice(&checked).iter().map(|advice| format!("{id}: {outcome}; {}", told(advice, options))),
            );
            labels.checks_passed = (!is_unfair).then(|| checked.passed());
            trace.check = Some(checked.verdict.to_string());
            trace.check_output =
                Some(checked.tail().to_owned()).filter(|output| !checked.passed() && !output.is_empty());
        }
        trace.labels = Some(labels);
    }
    let none_passes =
        traces.iter().all(|trace| trace.check.is_some() && trace.label(Label::ChecksPassed) != Some(true));
    // A user's command may be slow, so only built-in tests are run on the reference. A mined one has passed already.
    let reference = case.reference().filter(|_| none_passes && listed.mined.is_none());
    if let (Some(Checks::Tests(suite)), Some(reference)) = (&mut checks, reference) {
        let checked = suite.test(reference)?;
        let output = if options.no_text { String::new() } else { format!(":\n{}", checked.tail()) };
        let verdict = checked.verdict;
        let warning = format!("{id}: the reference fails these tests too ({verdict}), so they may be broken{output}");
        warnings.extend((!checked.passed()).then_some(warning));
    }
    Ok(distinct(warnings.iter()))
}

/// Advice names paths from the tests' output, which may be the code's own text.
fn told(advice: &str, options: &RunOptions) -> String {
    if !options.no_text {
        return advice.into();
    }
    let flags: Vec<&str> = advice.split(' ').filter(|word| word.starts_with("--allow-")).collect();
    if flags.is_empty() {
        return "the checks lack something; run them without --no-text to see what".into();
    }
    format!("tests are confined, and {} may help", flags.join(" or "))
}
