//! `repair`: revise and test until the tests pass.

mod conclusion;
mod options;
mod outcome;
pub mod spectrum;
pub mod strategy;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use options::RepairOptions;
pub use outcome::{Attempt, Repair, RepairStatus};
pub use strategy::Strategy;

use crate::calibration::registry::Wanted;
use crate::edit::source::LineSpan;
use crate::edit::{Case, Subject};
use crate::engine::decode::Usage;
use crate::search::{Plan, Searcher};
use crate::support::error::{Error, Result};
use crate::support::warnings;
use crate::tasks::localize;
use crate::verify::{Project, Tester, Verdict, failure};
use spectrum::Spans;
use strategy::Aim;

pub fn repair(
    searcher: &Searcher,
    case: &Case,
    path: &Path,
    options: &RepairOptions,
    mut observe: impl FnMut(&Attempt),
) -> Result<Repair> {
    case.validate()?;
    let tester = Tester::new(options.limits, &options.confinement)?;
    let project = Project::new(tester, path, &case.code, options.project.as_deref(), &options.test)?;
    let original = project.test(&case.code)?;
    project.require_verdict(&original).and_then(|()| failure::require_fair(&original))?;
    let mut repair = Repair {
        status: RepairStatus::AlreadyPassing,
        model: searcher.generator().model_name().into(),
        strategy: options.strategy.to_string(),
        failure: None,
        fix: None,
        untested_lines: None,
        attempts: Vec::new(),
        discarded: 0,
        usage: Usage::default(),
        warnings: Vec::new(),
    };
    if original.verdict == Verdict::Passed {
        repair.warnings.extend(conclusion::doubt_about_tests(&project, &original)?);
        return Ok(repair);
    }

    let strategy = options.strategy;
    let failure = repair.failure.insert(failure::summary(&original));
    let span = strategy.aim().map(|aim| span(searcher, aim, case, &project, options, &mut repair.usage)).transpose()?;
    let asked = strategy.case(case, None, failure, span)?;
    let subject = Subject::new(&asked)?;
    let mut stream = searcher.stream(&subject, Wanted::Chosen)?;
    let plan = strategy.plan(options.attempts, options.time_limit, options.seed);
    // Without confidences there is nothing to sort by, so each candidate is tested as it comes.
    let plan = if stream.has_calibrator() { plan } else { Plan { round: 1, ..plan } };
    let mut advice = failure::advice(&original);
    let found = stream.run(plan, Some(&mut &project), |reply| {
        let Some((judged, confirmation)) = reply.judged.as_ref().zip(reply.confirmation.as_ref()) else { return };
        let revision = &judged.revision;
        let attempt = Attempt {
            diff: revision.diff.clone(),
            confidence: revision.confidence,
            result: confirmation.ending.to_string(),
        };
        advice.extend_from_slice(&confirmation.advice);
        observe(&attempt);
        repair.attempts.push(attempt);
    })?;
    repair.usage.add_request(stream.usage());
    repair.conclude(found.settled()?, case, &project, &original)?;
    repair.warnings.extend(warnings::distinct(advice.iter().filter(|_| repair.fix.is_none())));
    Ok(repair)
}

/// The lines that the strategy rewrites.
fn span(
    searcher: &Searcher,
    aim: Aim,
    case: &Case,
    project: &Project,
    options: &RepairOptions,
    usage: &mut Usage,
) -> Result<LineSpan> {
    let strategy = options.strategy;
    let unusable =
        |reason: &str| Error::Input(format!("`{strategy}` has no span to rewrite: {reason}; try another --strategy"));
    let coverage = project.trace(&case.code)?;
    if coverage.tests.is_empty() {
        return Err(unusable("it needs Python code and pytest"));
    }
    let spans = match aim {
        Aim::Coverage => Spans::by_coverage(&coverage, case.lines, options.seed),
        Aim::Claims => {
            let found = localize::suspects(searcher, project, case)?;
            usage.add_request(found.usage);
            Spans::by_claims(&coverage, &found.lines, case.lines, options.seed)
        }
    };
    let spans = spans.ok_or_else(|| unusable("the evidence singles out no half of the code"))?;
    strategy.span(spans).ok_or_else(|| unusable("there is no room beside the suspect lines"))
}
