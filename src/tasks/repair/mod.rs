//! `repair`: revise and test until the tests pass.

mod outcome;
pub(crate) mod spectrum;
pub(crate) mod strategy;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

pub use outcome::{Attempt, Repair, RepairStatus};
pub use strategy::Strategy;

use crate::edit::source::LineSpan;
use crate::engine::decode::{Interrupt, Usage};
use crate::search::attempt::bug::Bug;
use crate::search::attempt::search::{Budget, Loop, Tested, Try};
use crate::search::attempt::{evasion, failure};
use crate::search::{self, Candidate, Case, Replies, Reviser, Revision, Subject, Worth};
use crate::support::error::{Error, Result};
use crate::tasks::localize;
use crate::verify::{Checked, Confinement, Limits, Project, Tester, Verdict};
use spectrum::Spans;
use strategy::Aim;

const PASSED_ONCE: &str = "passed only once";
/// No language takes this for a program.
const WRECKED: &str = ")( calibrev checks whether the tests read this file ][\n";

/// How a file is repaired. Start from [`RepairOptions::new`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RepairOptions {
    /// A shell command that exits with 0 if the tests pass. It runs in a copy of the project.
    pub test: String,
    /// The folder to copy. By default the file's repository, or else the working folder.
    pub project: Option<PathBuf>,
    /// How candidates are found.
    pub strategy: Strategy,
    /// The most candidates to test.
    pub attempts: usize,
    /// When the model stops writing, counted from its start.
    pub time_limit: Option<Duration>,
    /// For the strategies that sample.
    pub seed: u64,
    /// For each run of the tests.
    pub limits: Limits,
    /// What the tests may see and change.
    pub confinement: Confinement,
}

impl RepairOptions {
    /// The defaults, with this command as [`RepairOptions::test`].
    pub fn new(test: impl Into<String>) -> Self {
        Self {
            test: test.into(),
            project: None,
            strategy: Strategy::default(),
            attempts: 8,
            time_limit: None,
            seed: 0,
            limits: Limits::FOR_A_PROJECT,
            confinement: Confinement::default(),
        }
    }
}

impl Reviser {
    /// Looks for a revision of `case`, the code of the file at `path`, that makes the tests pass.
    ///
    /// Model-written code is executed, confined. The file is never written: use [`Revision::save`](crate::Revision::save) on the fix.
    /// `observe` is called after each candidate's test.
    pub fn repair(
        &mut self,
        case: &Case,
        path: impl AsRef<Path>,
        options: &RepairOptions,
        mut observe: impl FnMut(&Attempt),
    ) -> Result<Repair> {
        case.validate()?;
        let tester = Tester::new(options.limits, &options.confinement)?;
        let project = Project::new(tester, path.as_ref(), &case.code, options.project.as_deref(), &options.test)?;
        let original = project.test(&case.code)?;
        project.require_verdict(&original).and_then(|()| failure::require_fair(&original))?;
        let mut repair = Repair {
            status: RepairStatus::AlreadyPassing,
            model: self.generator.model_name().into(),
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
            repair.warnings.extend(doubt_about_tests(&project, &original)?);
            return Ok(repair);
        }

        let bug = Bug::new(case, None);
        let failure = repair.failure.insert(failure::summary(&original));
        let span = options.strategy.aim().map(|aim| self.span(aim, case, &project, options, &mut repair.usage));
        let (request, ask) = options.strategy.request(&bug, failure, span.transpose()?)?;
        let subject = Subject::new(&request, ask)?;
        let reporter = &self.reporter(&subject, None)?;
        let mut writer = self.generator.writer(&subject, &self.options, Interrupt::default())?;
        let replies = Replies::new(&mut *writer, options.strategy.search(options.seed));
        let budget = Budget { attempts: options.attempts, time: options.time_limit };
        // Without confidences there is nothing to sort by, so each candidate is tested as it comes.
        let round = if reporter.calibrator.is_some() { options.strategy.round } else { 1 };
        let mut advice = failure::advice(&original);
        let tries = Loop { replies, reporter, budget, round, finishes_round: false }.run(|candidate| {
            let (attempt, tested) = test_twice(&project, &case.code, candidate, &mut advice)?;
            observe(&attempt);
            repair.attempts.push(attempt);
            Ok(tested)
        })?;
        repair.usage.add_request(writer.usage());
        repair.conclude(tries, case, &project, &original)?;
        repair.warnings.extend(search::distinct(advice.iter().filter(|_| repair.fix.is_none())));
        Ok(repair)
    }

    fn span(
        &self,
        aim: Aim,
        case: &Case,
        project: &Project,
        options: &RepairOptions,
        usage: &mut Usage,
    ) -> Result<LineSpan> {
        let strategy = options.strategy;
        let unusable = |reason: &str| {
            Error::Input(format!("`{strategy}` has no span to rewrite: {reason}; try another --strategy"))
        };
        let coverage = project.trace(&case.code)?;
        if coverage.tests.is_empty() {
            return Err(unusable("it needs Python code and pytest"));
        }
        let spans = match aim {
            Aim::Coverage => Spans::by_coverage(&coverage, case.lines, options.seed),
            Aim::Claims => {
                let found = localize::suspects(self, project, case)?;
                usage.add_request(found.usage);
                Spans::by_claims(&coverage, &found.lines, case.lines, options.seed)
            }
        };
        let spans = spans.ok_or_else(|| unusable("the evidence singles out no half of the code"))?;
        strategy.span(spans).ok_or_else(|| unusable("there is no room beside the suspect lines"))
    }
}

/// A pass counts only if it can be repeated. `advice` grows by the flags that might have helped.
fn test_twice(
    project: &Project,
    code: &str,
    Candidate { revision, .. }: &Candidate,
    advice: &mut Vec<String>,
) -> Result<(Attempt, Tested)> {
    let attempt = |result| Attempt { diff: revision.diff.clone(), confidence: revision.confidence, result };
    if evasion::removes_tests(code, &revision.text) {
        return Ok((attempt("removes tests".into()), Tested { passed: false, time: Duration::ZERO }));
    }
    let first = project.test(&revision.text)?;
    advice.extend(failure::advice(&first));
    let second = (first.verdict == Verdict::Passed).then(|| project.test(&revision.text)).transpose()?;
    let passed = second.as_ref().is_some_and(|second| second.verdict == Verdict::Passed);
    let result = if second.is_some() && !passed { PASSED_ONCE.into() } else { first.verdict.to_string() };
    let time = first.time + second.map_or(Duration::ZERO, |second| second.time);
    Ok((attempt(result), Tested { passed, time }))
}

impl Repair {
    fn conclude(&mut self, tries: Vec<Try>, case: &Case, project: &Project, original: &Checked) -> Result<()> {
        self.discarded = tries.iter().filter(|one| one.worth != Worth::Fresh && one.tested.is_none()).count();
        let passing = tries.into_iter().find(|one| one.tested.is_some_and(|tested| tested.passed));
        // The first run may have failed by chance, or for want of a warm cache. Then any candidate would look like a fix.
        if passing.is_some() && project.test(&case.code)?.verdict == Verdict::Passed {
            self.status = RepairStatus::Flaky;
            self.warnings.push("the original code failed the tests at first, and now passes them".into());
        } else if let Some(Candidate { revision, mut warnings, .. }) = passing.and_then(|one| one.candidate) {
            warnings.extend(evasion::doubt(&case.code, &revision.text));
            if case.language().name() == "python" {
                let unexecuted = project.trace(&revision.text)?.unexecuted;
                let changed = changed_lines(&case.code, &revision.text).into_iter();
                self.untested_lines = unexecuted.map(|lines| changed.filter(|line| lines.contains(line)).collect());
            }
            self.status = RepairStatus::Fixed;
            self.fix = Some(Revision { objection: None, ..revision });
            self.warnings = warnings;
        } else if self.attempts.iter().any(|attempt| attempt.result == PASSED_ONCE) {
            self.status = RepairStatus::Flaky;
        } else {
            self.status = RepairStatus::NotFixed;
            self.warnings.extend(doubt_about_tests(project, original)?);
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
fn doubt_about_tests(project: &Project, original: &Checked) -> Result<Option<String>> {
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
