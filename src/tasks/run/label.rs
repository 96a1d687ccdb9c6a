//! Labels for a job's revisions, and warnings where the checks themselves seem to be at fault.

use std::collections::HashSet;

use super::RunOptions;
use super::cases::Entry;
use crate::calibration::trace::{Label, Labels, Trace};
use crate::search::attempt::failure;
use crate::support::error::{Error, Result};
use crate::verify::{self, Checked, Suite, Tester, UserCheck};

/// `None` for a job that runs no code. It fails now, rather than labelling every revision wrong.
pub fn tester(entries: &[Entry], options: &RunOptions) -> Result<Option<Tester>> {
    options.check.as_deref().map_or(Ok(()), verify::require_command)?;
    let is_tested = |entry: &&Entry| {
        entry.staging.runs_tests() || (options.check.is_none() && entry.case.labelling_tests().is_some())
    };
    let mut languages = HashSet::new();
    let tested = entries.iter().filter(is_tested);
    let firsts: Vec<_> = tested.filter(|entry| languages.insert(entry.case.language().name().to_owned())).collect();
    if firsts.is_empty() && options.check.is_none() {
        return Ok(None);
    }
    let tester = Tester::new(options.limits, &options.confinement)?;
    for entry in firsts {
        verify::require_runner(&tester, &entry.case.language()).map_err(|error| naming(entry, error))?;
    }
    Ok(Some(tester))
}

/// What decides a case's `checks_passed`.
enum Checks<'a> {
    Command(Box<UserCheck<'a>>),
    Tests(Suite<'a>),
}

impl<'a> Checks<'a> {
    fn of(entry: &'a Entry, tester: Option<&'a Tester>, options: &'a RunOptions) -> Result<Option<Self>> {
        let case = &entry.case;
        let language = entry.case.language();
        Ok(match (tester, &options.check, case.labelling_tests()) {
            (Some(tester), Some(command), _) => {
                Some(Self::Command(Box::new(UserCheck::new(tester, command, &entry.id, language, &case.code))))
            }
            (Some(tester), None, Some(tests)) => Some(Self::Tests(Suite::new(tester, &language, &case.code, tests)?)),
            _ => None,
        })
    }

    fn test(&mut self, revision: &str) -> Result<Checked> {
        match self {
            Self::Command(command) => command.test(revision),
            Self::Tests(suite) => suite.test(revision),
        }
    }

    /// Whether a run failed for want of something that the case itself needs, rather than the revision alone.
    fn is_unfair(&mut self, checked: &Checked, entry: &Entry, options: &RunOptions) -> Result<bool> {
        if failure::obstacle(checked).is_none() {
            return Ok(false);
        }
        match self {
            // The command would fail so on every case.
            Self::Command(command) => match failure::obstacle(&command.test_original()?) {
                Some(obstacle) => Err(Error::Check(told(&obstacle.advice, options))),
                None => Ok(false),
            },
            Self::Tests(suite) => {
                Ok(failure::obstacle(&suite.test(entry.case.reference().unwrap_or(&entry.case.code))?).is_some())
            }
        }
    }
}

/// Labels a case's revisions, and returns warnings.
pub fn label(
    entry: &Entry,
    traces: &mut [Trace],
    tester: Option<&Tester>,
    options: &RunOptions,
) -> Result<Vec<String>> {
    let case = &entry.case;
    let id = &entry.id;
    let mut checks = Checks::of(entry, tester, options)?;
    let mut warnings = Vec::new();
    for trace in traces.iter_mut().filter(|trace| trace.error.is_none()) {
        let revision = trace.text.as_deref().unwrap_or_default();
        let by_reference = case
            .reference()
            .map(|reference| Labels::by_reference(case.language().name(), &case.code, revision, reference));
        let mut labels = by_reference.unwrap_or_default();
        if let Some(checks) = &mut checks {
            let checked = checks.test(revision)?;
            let is_unfair = checks.is_unfair(&checked, entry, options)?;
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
    let none_passes = traces.iter().all(|trace| trace.label(Label::ChecksPassed) == Some(false));
    // A user's command may be slow, so only built-in tests are run on the reference.
    if let (Some(Checks::Tests(suite)), Some(reference), true) = (&mut checks, case.reference(), none_passes) {
        let checked = suite.test(reference)?;
        let output = if options.no_text { String::new() } else { format!(":\n{}", checked.tail()) };
        let verdict = checked.verdict;
        let warning = format!("{id}: the reference fails these tests too ({verdict}), so they may be broken{output}");
        warnings.extend((!checked.passed()).then_some(warning));
    }
    Ok(crate::search::distinct(warnings.iter()))
}

/// Advice names paths from the tests' output, which may be the code's own text.
fn told(advice: &str, options: &RunOptions) -> String {
    if !options.no_text {
        return advice.into();
    }
    let flags: Vec<&str> = advice.split(' ').filter(|word| word.starts_with("--allow-")).collect();
    format!("tests are confined, and {} may help", flags.join(" or "))
}

pub fn naming(entry: &Entry, error: Error) -> Error {
    if let Error::Check(reason) = error { Error::Check(format!("case `{}`: {reason}", entry.id)) } else { error }
}
