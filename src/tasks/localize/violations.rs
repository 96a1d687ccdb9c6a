//! The tests run with the constraints checked: which tests violate which, and where.

use std::collections::{BTreeMap, HashMap};

use super::document::Constraints;
use super::outcome::{ConstraintReport, ConstraintStatus, Violation};
use super::probe::{Fault, Job, Placement, Probe, State, Test};
use super::survey::{Survey, ochiai};
use crate::support::error::{Error, Result};

#[derive(Default)]
pub struct Violations {
    pub constraints: Vec<ConstraintReport>,
    /// One for each constraint and line at which a failing test violates it.
    pub found: Vec<Violation>,
    /// Tests that ended differently this time. They are left out.
    pub unsteady: Vec<String>,
    pub seconds: Option<f64>,
}

pub fn check(
    probe: Probe,
    survey: &Survey,
    code: &str,
    document: &Constraints,
    function: Option<&str>,
) -> Result<Violations> {
    if document.constraints.is_empty() {
        return Ok(Violations::default());
    }
    let function = function.or(document.function_name.as_deref());
    let job = Job { constraints: &document.constraints, function, endless: survey.endless(), ..Job::default() };
    let run = probe.run(code, &job)?;
    if let Some(Fault::Syntax { reason, .. } | Fault::Other(reason)) = run.fault {
        return Err(Error::Input(format!("with the constraints checked, {reason}")));
    }
    if !run.instrumented {
        let reason = "no constraint can be checked in this file, since the tests do not import it as an ordinary module: it \
                      holds tests itself, or a pytest plugin imports it first. --ranking coverage still works";
        return Err(Error::Input(reason.into()));
    }
    let again: HashMap<&str, &Test> = run.tests.iter().map(|test| (&*test.name, test)).collect();
    let mut tests = Vec::new();
    let mut violations = Violations { seconds: Some(run.checked.time.as_secs_f64()), ..Violations::default() };
    for first in &survey.tests {
        match again.get(&*first.name) {
            Some(&test) if test.outcome == first.outcome || (test.fails() && first.fails()) => tests.push(test),
            _ => violations.unsteady.push(first.name.clone()),
        }
    }
    for (index, placement) in run.placements.into_iter().enumerate() {
        let id = document.id(index);
        let claim = document.claim(index);
        let report = ConstraintReport { id, claim, intent: document.intent(index), ..ConstraintReport::default() };
        let report = match placement {
            Placement::Rejected { rejected } => ConstraintReport { reason: Some(rejected), ..report },
            Placement::Placed { region, lines } => {
                let report = tally(ConstraintReport { region: Some(region), lines, ..report }, index, &tests);
                violations.found.extend(by_line(&report, index, &tests));
                report
            }
        };
        violations.constraints.push(report);
    }
    Ok(violations)
}

fn failing(tests: &[&Test]) -> usize {
    tests.iter().filter(|test| test.fails()).count()
}

fn tally(mut report: ConstraintReport, index: usize, tests: &[&Test]) -> ConstraintReport {
    let mut violating = Vec::new();
    for &test in tests {
        let telling = test.findings.iter().filter(|found| found.constraint == index).max_by_key(|found| found.state);
        match telling.map(|found| found.state) {
            None => report.unreached += 1,
            Some(State::Held) => report.held += 1,
            Some(State::Violated) => violating.push(test),
            Some(State::CutShort) => report.cut_short += 1,
            Some(State::Errored) => report.errored += 1,
        }
        report.reason = report.reason.or(telling.and_then(|found| found.error.clone()));
    }
    report.violated = violating.len();
    report.over_approximate = failing(&violating) < violating.len();
    report.score = ochiai(failing(&violating), violating.len() - failing(&violating), failing(tests));
    report.status = match (report.held + report.cut_short + report.violated, report.errored) {
        (0, 0) => ConstraintStatus::Unreached,
        (0, _) => ConstraintStatus::Errored,
        _ => ConstraintStatus::Checked,
    };
    report
}

/// A constraint with several sites credits only those at which it is violated.
fn by_line(report: &ConstraintReport, index: usize, tests: &[&Test]) -> Vec<Violation> {
    let mut lines = BTreeMap::<usize, Violation>::new();
    for test in tests {
        for found in test.findings.iter().filter(|found| found.constraint == index && found.state == State::Violated) {
            let own = lines.entry(found.line).or_insert_with(|| Violation::of(report, found.line));
            if test.fails() && own.failing_tests.is_empty() {
                own.values = found.values.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect();
            }
            if test.fails() { &mut own.failing_tests } else { &mut own.passing_tests }.push(test.name.clone());
        }
    }
    let scored = |own: Violation| Violation {
        score: ochiai(own.failing_tests.len(), own.passing_tests.len(), failing(tests)),
        ..own
    };
    lines.into_values().filter(|own| !own.failing_tests.is_empty()).map(scored).collect()
}
