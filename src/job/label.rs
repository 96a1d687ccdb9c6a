//! Labels for a job's revisions, and warnings where the checks themselves seem to be at fault.

use std::collections::HashSet;

use super::RunOptions;
use super::cases::Entry;
use crate::check::{self, Checked, Subject, Verdict};
use crate::error::{Error, Result};
use crate::trace::{Label, Labels, Trace};

/// Fails now, rather than labelling every revision wrong.
pub fn require_tools(entries: &[Entry], options: &RunOptions) -> Result<()> {
    options.check.as_deref().map_or(Ok(()), check::require_command)?;
    let mut languages = HashSet::new();
    let is_tested = |entry: &&Entry| {
        entry.staging.runs_tests() || (options.check.is_none() && entry.case.labelling_tests().is_some())
    };
    let tested = entries.iter().filter(is_tested);
    let mut firsts = tested.filter(|entry| languages.insert(entry.case.language().name().to_owned()));
    firsts.try_for_each(|entry| {
        check::require_runner(&entry.case.language(), options.limits).map_err(|error| naming(entry, error))
    })
}

/// Labels a case's revisions. Returns a warning if none passes and the case's own reference fails too.
pub fn label(entry: &Entry, traces: &mut [Trace], options: &RunOptions) -> Result<Option<String>> {
    for trace in traces.iter_mut().filter(|trace| trace.error.is_none()) {
        label_one(entry, trace, options)?;
    }
    let none_passes = traces.iter().all(|trace| trace.label(Label::ChecksPassed) == Some(false));
    // A user's command may be slow or have effects, so only built-in tests are run a second time.
    let Some(reference) = entry.case.reference().filter(|_| none_passes && options.check.is_none()) else {
        return Ok(None);
    };
    Ok(run_checks(entry, reference, options)?.and_then(failure).map(|broken| {
        let (id, verdict, output) = (&entry.id, broken.verdict, broken.tail());
        format!("{id}: the reference fails these tests too ({verdict}), so they may be broken:\n{output}")
    }))
}

fn label_one(entry: &Entry, trace: &mut Trace, options: &RunOptions) -> Result<()> {
    let (case, revision) = (&entry.case, trace.text.as_deref().unwrap_or_default());
    let checked = run_checks(entry, revision, options)?;
    let language = case.language();
    let by_reference =
        case.reference().map(|reference| Labels::by_reference(language.name(), &case.code, revision, reference));
    let checks_passed = checked.as_ref().map(|checked| checked.verdict == Verdict::Passed);
    trace.labels = Some(Labels { checks_passed, ..by_reference.unwrap_or_default() });
    trace.check = checked.as_ref().map(|checked| checked.verdict.to_string());
    trace.check_output =
        checked.and_then(failure).map(|checked| checked.tail().to_owned()).filter(|output| !output.is_empty());
    Ok(())
}

fn failure(checked: Checked) -> Option<Checked> {
    (checked.verdict != Verdict::Passed).then_some(checked)
}

fn run_checks(entry: &Entry, revision: &str, options: &RunOptions) -> Result<Option<Checked>> {
    let (case, language) = (&entry.case, &entry.case.language());
    let checked = match (&options.check, case.labelling_tests()) {
        (Some(command), _) => check::run_command(
            command,
            &Subject { id: &entry.id, language, original: &case.code, revision },
            options.limits,
        ),
        (None, Some(tests)) => check::run_tests(language, revision, tests, options.limits),
        (None, None) => return Ok(None),
    };
    checked.map(Some).map_err(|error| naming(entry, error))
}

pub fn naming(entry: &Entry, error: Error) -> Error {
    if let Error::Check(reason) = error { Error::Check(format!("case `{}`: {reason}", entry.id)) } else { error }
}
