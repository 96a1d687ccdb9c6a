//! Every arm's turn on one program.

use std::time::{Duration, Instant};

use super::StudyOptions;
use super::program::Program;
use super::record::{Reply, Stage, Test};
use crate::calibration::trace::{Labels, Trace};
use crate::engine::decode::Interrupt;
use crate::search::attempt::bug::Bug;
use crate::search::attempt::failure;
use crate::search::attempt::search::{Budget, Loop, Tested, Try};
use crate::search::{Ask, Case, Replies, Reviser, Subject};
use crate::support::error::{Error, Result};
use crate::support::hash;
use crate::tasks::localize;
use crate::tasks::repair::Strategy;
use crate::tasks::repair::spectrum::Spans;
use crate::tasks::repair::strategy::{Aim, Kind};
use crate::verify::{Coverage, Suite, Tester};

/// An arm's replies, or why it cannot take this program.
pub type Turn = Result<Vec<Reply>, String>;

pub struct Trial<'a> {
    reviser: &'a Reviser,
    options: &'a StudyOptions,
    program: &'a Program,
    bug: Bug,
    visible: Option<Suite<'a>>,
    /// `None` where the visible tests are all that there is.
    hidden: Option<Suite<'a>>,
    /// The time and tokens that localizing by claims took. Its placebo is charged them too, so that only the place differs.
    localizing: (Duration, usize),
}

impl<'a> Trial<'a> {
    /// The program's stage, and the replies of each of `arms` that applies to it.
    pub fn run(
        reviser: &'a Reviser,
        tester: &'a Tester,
        program: &'a Program,
        options: &'a StudyOptions,
        arms: &[Strategy],
    ) -> Result<(Stage, Vec<Turn>)> {
        let case = &program.entry.case;
        let mut bug = Bug::new(case, program.function.clone());
        if options.own_solutions {
            bug.code = bug.own_solution(reviser)?;
        }
        let code = bug.code.clone();
        let suite = |tests| Suite::new(tester, &case.language(), &code, tests);
        let visible = case.visible_tests().map(suite).transpose()?;
        let hidden =
            case.labelling_tests().filter(|&tests| Some(tests) != case.visible_tests()).map(suite).transpose()?;
        let mut trial = Self { reviser, options, program, bug, visible, hidden, localizing: Default::default() };

        let checked = trial.visible.as_mut().map(Suite::test_original).transpose()?;
        let Some(checked) = checked.filter(|checked| !checked.passed()) else {
            let stage = if trial.is_correct(&code)? { Stage::NotBroken } else { Stage::NoVisibleFailure };
            return Ok((stage, vec![Ok(Vec::new()); arms.len()]));
        };
        if let Some(obstacle) = failure::obstacle(&checked) {
            return Err(Error::Input(obstacle.advice.clone()));
        }
        let failure = failure::summary(&checked);
        let coverage = trial.visible.as_ref().map(Suite::trace).transpose()?.unwrap_or_default();
        let has_placebo = |spans: &Spans| spans.placebo.is_some();
        let by_coverage = Spans::by_coverage(&coverage, case.lines, trial.seed("placebo span")).filter(has_placebo);
        let stage = if by_coverage.is_some() { Stage::Localizable } else { Stage::NoUsableSpan };
        let wants_claims = arms.iter().any(|arm| arm.aim() == Some(Aim::Claims)) && !coverage.tests.is_empty();
        let by_claims = if wants_claims { trial.spans_by_claims(&coverage)?.filter(has_placebo) } else { None };

        let request = |arm: &Strategy| {
            let spans = if arm.aim() == Some(Aim::Claims) { by_claims } else { by_coverage };
            let span = spans.and_then(|spans| arm.span(spans));
            let applies = arm.aim().is_none() || spans.is_some();
            applies.then(|| arm.request(&trial.bug, &failure, span)).transpose()
        };
        let requests: Vec<_> = arms.iter().map(|arm| request(arm).map_err(|error| error.to_string())).collect();
        let mut turns: Vec<Turn> = requests.iter().map(|request| request.clone().map(|_| Vec::new())).collect();
        for (index, request) in requests.iter().enumerate().filter(|(index, own)| !requests[..*index].contains(own)) {
            let Ok(Some((case, ask))) = request else { continue };
            let sharing: Vec<usize> = (index..arms.len()).filter(|&other| requests[other] == *request).collect();
            match trial.take_turns(case, *ask, sharing.iter().map(|&other| arms[other])) {
                Ok(replies) => sharing.into_iter().zip(replies).for_each(|(other, own)| turns[other] = Ok(own)),
                Err(error) if error.concerns_one_case() => {
                    sharing.into_iter().for_each(|other| turns[other] = Err(error.to_string()))
                }
                Err(error) => return Err(error),
            }
        }
        Ok((stage, turns))
    }

    /// `None` too where the localizer cannot take the program.
    fn spans_by_claims(&mut self, coverage: &Coverage) -> Result<Option<Spans>> {
        let start = Instant::now();
        let visible = self.visible.as_ref().expect("the program fails its visible tests");
        let project = visible.as_project()?;
        let case = self.bug.case();
        self.reviser.generator.forget_prompts();
        let found = match localize::suspects(self.reviser, &project, &case) {
            Err(error) if error.concerns_one_case() || matches!(error, Error::File { .. } | Error::Row { .. }) => {
                return Ok(None);
            }
            found => found?,
        };
        self.localizing = (start.elapsed(), found.usage.output_tokens);
        Ok(Spans::by_claims(coverage, &found.lines, case.lines, self.seed("placebo span")))
    }

    /// Arms with one prompt also share their first, greedy reply. It is written once, and each is charged its time.
    fn take_turns(&mut self, case: &Case, ask: Ask, arms: impl Iterator<Item = Strategy>) -> Result<Vec<Vec<Reply>>> {
        let subject = &Subject::new(case, ask)?;
        // The calibrator of `calibrated` is fitted afterwards, without this program's group.
        let reporter = &crate::search::Reporter { calibrator: None, ..self.reviser.reporter(subject, None)? };
        // The failing program was this prompt's greedy reply, so that one is not an attempt and costs nothing.
        let repeats_itself = self.options.own_solutions && subject.ask == Ask::Afresh;
        self.reviser.generator.forget_prompts();
        let mut writer = self.reviser.generator.writer(subject, &self.reviser.options, Interrupt::default())?;
        // Whole, whatever the limit: if it were cut off, the next arm would find the prompt read for nothing.
        let first = writer.first()?;
        let refund = if repeats_itself { first.time } else { Duration::ZERO };
        let take_turn = |arm: Strategy| {
            let (spent, written) = if arm.aim() == Some(Aim::Claims) { self.localizing } else { Default::default() };
            let time = self.options.time_limit.map(|time| (time + refund).saturating_sub(spent));
            let budget = Budget { attempts: self.options.attempts, time };
            let search = Replies::new(&mut *writer, arm.search(self.seed("samples")));
            let visible = self.visible.as_mut().expect("the program fails its visible tests");
            let mut tries = Loop { replies: search, reporter, budget, round: arm.round, finishes_round: true }.run(
                |candidate| {
                    // A text is tested once, and a repeat is charged the first run's time.
                    let checked = visible.test(&candidate.revision.text)?;
                    Ok(Tested { passed: checked.passed(), time: checked.time })
                },
            )?;
            if let Some(first) = tries.first_mut() {
                first.time += spent;
                first.tokens += written;
            }
            let judged =
                tries.into_iter().skip(repeats_itself.into()).map(|one| self.judge(one, arm.kind == Kind::Calibrated));
            judged.collect()
        };
        arms.map(take_turn).collect()
    }

    /// The hidden tests come in only here, once the arm is done.
    fn judge(
        &mut self,
        Try { worth, candidate, tokens, time, tested, is_deferred }: Try,
        keeps_trace: bool,
    ) -> Result<Reply> {
        let seconds = |time: Duration| time.as_millis() as f64 / 1000.0;
        let mut reply = Reply { worth, tokens, seconds: seconds(time), deferred: is_deferred, test: None, trace: None };
        if let Some((candidate, tested)) = candidate.zip(tested) {
            let text = &candidate.revision.text;
            let correct = (tested.passed || keeps_trace).then(|| self.is_correct(text)).transpose()?;
            reply.test = Some(Test { passed: tested.passed, seconds: seconds(tested.time), correct });
            let labels = Some(Labels { checks_passed: correct, ..Labels::default() });
            let mut trace = Trace { labels, dataset: Some(self.program.dataset.clone()), ..candidate.trace };
            trace.strip_text();
            reply.trace = keeps_trace.then_some(trace);
        }
        Ok(reply)
    }

    fn is_correct(&mut self, code: &str) -> Result<bool> {
        Ok(self.hidden.as_mut().or(self.visible.as_mut()).expect("every program has tests").test(code)?.passed())
    }

    fn seed(&self, purpose: &str) -> u64 {
        hash::seed([&self.options.seed.to_string(), &self.program.entry.id, purpose])
    }
}
