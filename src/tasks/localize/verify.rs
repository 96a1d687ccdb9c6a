//! Patches at the best lines, judged by the tests.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Mutex;

use super::outcome::{BEST_LINES, Patch, PatchStatus, Suspect};
use super::probe::{Job, Probe, TestEnd};
use super::survey::Survey;
use crate::calibration::registry::Wanted;
use crate::edit::{Case, Subject};
use crate::engine::decode::{Baton, Usage, relay};
use crate::search::{Judged, Plan, Revision, Searcher};
use crate::support::error::Result;
use crate::verify::{Checked, Ending, Evasion, Tests, Verdict, evasion};

const TOLD_CLAIMS: usize = 3;
/// A function up to this long is shown whole for each of its places, so that they share the prompt's cache.
const LONGEST_WINDOW: usize = 80;

pub struct Verifier<'a> {
    pub searcher: &'a Searcher,
    /// The project has one copy, so patches are tested one at a time.
    pub probe: Mutex<Probe<'a>>,
    pub survey: &'a Survey,
    pub case: &'a Case,
    /// For each line.
    pub attempts: usize,
    pub usage: Usage,
    pub warnings: Vec<String>,
}

impl Verifier<'_> {
    /// `lines` are ranked.
    pub fn patch_best(&mut self, lines: &mut [Suspect], mut observe: impl FnMut(usize)) -> Result<()> {
        let told = self.told(lines);
        let mut best: Vec<&mut Suspect> = lines.iter_mut().take(BEST_LINES).collect();
        // Each prompt then continues the one before.
        best.sort_by_key(|line| line.line);
        let numbers = best.iter().map(|line| line.line).inspect(|&line| observe(line));
        let answers = relay(numbers, |line, baton| self.patch(line, &told, baton));
        for (line, answer) in best.into_iter().zip(answers) {
            match answer {
                Ok((patch, usage, warnings)) => {
                    line.patch = Some(patch);
                    self.usage.add_request(usage);
                    self.warnings.extend(warnings);
                }
                Err(error) if error.concerns_one_case() => {
                    self.warnings.push(format!("line {} was not patched: {error}", line.line))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The failure, and the best claims that only failing tests violate.
    fn told(&self, lines: &[Suspect]) -> String {
        let own = lines.iter().flat_map(|line| line.evidence.iter().map(move |violation| (line, violation)));
        let telling = own.filter(|(line, violation)| violation.line == line.line && violation.passing_tests.is_empty());
        let claims = telling.take(TOLD_CLAIMS).map(|(line, violation)| {
            format!("\nAt `{}`, this should hold and does not: {}", line.code, violation.claim)
        });
        claims.fold(self.survey.failure.clone(), |told, claim| told + &claim)
    }

    fn patch(&self, line: usize, told: &str, baton: Baton) -> Result<(Patch, Usage, Vec<String>)> {
        let place = &self.survey.places[self.survey.place_of(line).expect("a suspect is a place")];
        let function = &self.survey.functions[place.function];
        let asked = self.case.with_failure(told, Some(place.span()))?;
        let mut subject = Subject::new(&asked)?;
        subject.window = Some(function.line - 1..function.end_line).filter(|lines| lines.len() <= LONGEST_WINDOW);
        // A patch is one statement, so copying three more would be most of its time. The tests catch a wrong cut.
        subject.convincing_lines = 1;
        let mut stream = self.searcher.stream(&subject, Wanted::Chosen)?;
        // An upstream server may not take several requests at once.
        if self.searcher.generator().local().is_some() {
            self.searcher.generator().share()?;
            stream.first()?;
            drop(baton);
        }
        let mut patch = Patch { status: PatchStatus::None, attempts: 0, revision: None };
        let mut warnings = Vec::new();
        let last_run = Cell::new(PatchStatus::None);
        let mut tests = PatchTests { verifier: self, last_run: &last_run };
        let found = stream.run(Plan::of(self.attempts), Some(&mut tests), |reply| {
            let Some((judged, confirmation)) = reply.judged.as_ref().zip(reply.confirmation.as_ref()) else { return };
            let Judged { revision, warnings: own, .. } = judged;
            let status = if confirmation.ending == Ending::RemovesTests { PatchStatus::None } else { last_run.get() };
            patch.attempts += 1;
            if status > patch.status {
                let objection = revision.objection.clone().filter(|_| status != PatchStatus::Confirmed);
                patch.status = status;
                patch.revision = Some(Revision { objection, ..revision.clone() });
                warnings = own.iter().cloned().chain(evasion::doubt(&self.case.code, &revision.text)).collect();
            }
        })?;
        found.settled()?;
        Ok((patch, stream.usage(), warnings))
    }
}

/// The tests, which also note whether a patch helps without being a fix.
struct PatchTests<'a, 'v> {
    verifier: &'a Verifier<'v>,
    last_run: &'a Cell<PatchStatus>,
}

impl Tests for PatchTests<'_, '_> {
    fn run(&mut self, text: &str) -> Result<Checked> {
        let Verifier { survey, probe, .. } = self.verifier;
        let job = Job { endless: survey.endless(), stops_at_endless: true, ..Job::default() };
        let mut run = probe.lock().expect("no holder panics").run(text, &job)?;
        // A test that is now skipped, or is never reached, has not passed.
        let passed: HashSet<_> =
            run.tests.iter().filter(|test| test.outcome == TestEnd::Passed).map(|test| &test.name).collect();
        let (passing, others): (Vec<_>, Vec<_>) = survey.tests.iter().partition(|test| passed.contains(&test.name));
        let helps = others.iter().all(|test| test.fails()) && passing.iter().any(|test| test.fails());
        self.last_run.set(match run.checked.verdict {
            Verdict::Passed if others.is_empty() => PatchStatus::Confirmed,
            Verdict::Evaded(_) => PatchStatus::None,
            _ if helps => PatchStatus::Partial,
            _ => PatchStatus::None,
        });
        if run.checked.passed() && !others.is_empty() {
            run.checked.verdict = Verdict::Evaded(Evasion::SkipsTests);
        }
        Ok(run.checked)
    }
}
