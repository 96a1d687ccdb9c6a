//! Patches at the best lines, judged by the tests.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use super::outcome::{BEST_LINES, Patch, PatchStatus, Suspect};
use super::probe::{Job, Probe, TestEnd};
use super::survey::Survey;
use crate::engine::decode::{Baton, Interrupt, Usage, relay};
use crate::search::attempt::bug::Bug;
use crate::search::attempt::evasion;
use crate::search::attempt::search::{Budget, Loop, Tested};
use crate::search::{Breadth, Candidate, Case, Generator, Replies, Reviser, Revision, Search, Subject};
use crate::support::error::Result;
use crate::verify::Verdict;

const TOLD_CLAIMS: usize = 3;
/// A function up to this long is shown whole for each of its places, so that they share the prompt's cache.
const LONGEST_WINDOW: usize = 80;

pub struct Verifier<'a> {
    pub reviser: &'a Reviser,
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
        let (request, ask) = Bug::new(self.case, None).revision(told, Some(place.span()))?;
        let mut subject = Subject::new(&request, ask)?;
        subject.window = Some(function.line - 1..function.end_line).filter(|lines| lines.len() <= LONGEST_WINDOW);
        // A patch is one statement, so copying three more would be most of its time. The tests catch a wrong cut.
        subject.convincing_lines = 1;
        let reporter = &self.reviser.reporter(&subject, None)?;
        let mut writer = self.reviser.generator.writer(&subject, &self.reviser.options, Interrupt::default())?;
        // An upstream server may not take several requests at once.
        if let Generator::Local(local) = &self.reviser.generator {
            local.engine(&self.reviser.options)?.share()?;
            writer.first()?;
            drop(baton);
        }
        let replies = Replies::new(&mut *writer, Search::Branch(Breadth::default()));
        let mut patch = Patch { status: PatchStatus::None, attempts: 0, revision: None };
        let mut warnings = Vec::new();
        let budget = Budget { attempts: self.attempts, time: None };
        Loop { replies, reporter, budget, round: 1, finishes_round: false }.run(|candidate| {
            let Candidate { revision, warnings: own, .. } = candidate;
            let status = self.judge(&revision.text)?;
            patch.attempts += 1;
            if status > patch.status {
                let objection = revision.objection.clone().filter(|_| status != PatchStatus::Confirmed);
                patch.status = status;
                patch.revision = Some(Revision { objection, ..revision.clone() });
                warnings = own.iter().cloned().chain(evasion::doubt(&self.case.code, &revision.text)).collect();
            }
            Ok(Tested { passed: status == PatchStatus::Confirmed, time: Duration::ZERO })
        })?;
        Ok((patch, writer.usage(), warnings))
    }

    /// As in `repair`, a pass counts only if it can be repeated.
    fn judge(&self, text: &str) -> Result<PatchStatus> {
        let first = self.run(text)?;
        Ok(if first == PatchStatus::Confirmed { self.run(text)? } else { first })
    }

    fn run(&self, text: &str) -> Result<PatchStatus> {
        let job = Job { endless: self.survey.endless(), stops_at_endless: true, ..Job::default() };
        let run = self.probe.lock().expect("no holder panics").run(text, &job)?;
        // A test that is now skipped, or is never reached, has not passed.
        let passed: HashSet<_> =
            run.tests.iter().filter(|test| test.outcome == TestEnd::Passed).map(|test| &test.name).collect();
        let (passing, others): (Vec<_>, Vec<_>) =
            self.survey.tests.iter().partition(|test| passed.contains(&test.name));
        Ok(if others.is_empty() && run.checked.verdict == Verdict::Passed {
            PatchStatus::Confirmed
        } else if matches!(run.checked.verdict, Verdict::Evaded(_)) {
            PatchStatus::None
        } else if others.iter().all(|test| test.fails()) && passing.iter().any(|test| test.fails()) {
            PatchStatus::Partial
        } else {
            PatchStatus::None
        })
    }
}
