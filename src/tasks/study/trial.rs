//! Every arm's turn on one program.

use std::time::{Duration, Instant};

use super::options::StudyOptions;
use super::record::{RecordedReply, Stage, Test};
use crate::calibration::registry::Wanted;
use crate::calibration::trace::{Labels, Trace};
use crate::edit::{Case, Subject};
use crate::search::{Plan, Reply, Searcher};
use crate::support::error::{Error, Result};
use crate::support::hash;
use crate::tasks::job::JobCase;
use crate::tasks::localize;
use crate::tasks::repair::Strategy;
use crate::tasks::repair::spectrum::Spans;
use crate::tasks::repair::strategy::{Aim, Kind};
use crate::verify::{Coverage, Suite, Tester, failure};

/// An arm's replies, or why it cannot take this program.
pub type Turn = Result<Vec<RecordedReply>, String>;

pub struct Trial<'a> {
    searcher: &'a Searcher,
    options: &'a StudyOptions,
    program: &'a JobCase,
    /// Without its tests, which no arm may see.
    failing: Case,
    visible: Option<Suite<'a>>,
    /// `None` where the visible tests are all that there is.
    hidden: Option<Suite<'a>>,
    /// The time and tokens that localizing by claims took. Its placebo is charged them too, so that only the place differs.
    localizing: (Duration, usize),
}

impl<'a> Trial<'a> {
    /// The program's stage, and the replies of each of `arms` that applies to it.
    pub fn run(
        searcher: &'a Searcher,
        tester: &'a Tester,
        program: &'a JobCase,
        options: &'a StudyOptions,
        arms: &[Strategy],
    ) -> Result<(Stage, Vec<Turn>)> {
        let case = &program.case;
        let function = program.staging.function.as_deref();
        let mut failing = case.without_answers();
        if options.own_solutions {
            failing.code = searcher.own_solution(&failing, function)?;
        }
        let code = failing.code.clone();
        let mut visible = program.suite(tester, &code, case.visible_tests())?;
        visible.iter_mut().try_for_each(|suite| program.require_sound(suite))?;
        let hidden = case.labelling_tests().filter(|&tests| Some(tests) != case.visible_tests());
        let hidden = hidden.map(|tests| Suite::new(tester, &case.language(), &code, tests)).transpose()?;
        let mut trial = Self { searcher, options, program, failing, visible, hidden, localizing: Default::default() };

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
            applies.then(|| arm.case(&trial.failing, function, &failure, span)).transpose()
        };
        let requests: Vec<_> = arms.iter().map(|arm| request(arm).map_err(|error| error.to_string())).collect();
        let mut turns: Vec<Turn> = requests.iter().map(|request| request.clone().map(|_| Vec::new())).collect();
        for (index, request) in requests.iter().enumerate().filter(|(index, own)| !requests[..*index].contains(own)) {
            let Ok(Some(case)) = request else { continue };
            let sharing: Vec<usize> = (index..arms.len()).filter(|&other| requests[other] == *request).collect();
            match trial.take_turns(case, sharing.iter().map(|&other| arms[other])) {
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
        let case = &self.failing;
        self.searcher.generator().forget_prompts();
        let found = match localize::suspects(self.searcher, &project, case) {
            Err(error) if error.concerns_one_case() || matches!(error, Error::File { .. } | Error::Row { .. }) => {
                return Ok(None);
            }
            found => found?,
        };
        self.localizing = (start.elapsed(), found.usage.output_tokens);
        Ok(Spans::by_claims(coverage, &found.lines, case.lines, self.seed("placebo span")))
    }

    /// Arms with one prompt also share their first, greedy reply. It is written once, and each is charged its time.
    fn take_turns(&mut self, case: &Case, arms: impl Iterator<Item = Strategy>) -> Result<Vec<Vec<RecordedReply>>> {
        let subject = Subject::new(case)?;
        // The failing program was this prompt's greedy reply, so that one is not an attempt and costs nothing.
        let repeats_itself = self.options.own_solutions && case.is_afresh;
        let searcher = self.searcher;
        searcher.generator().forget_prompts();
        // The calibrator of `calibrated` is fitted afterwards, without this program's group.
        let mut stream = searcher.stream(&subject, Wanted::None)?;
        // Whole, whatever the limit: if it were cut off, the next arm would find the prompt read for nothing.
        let (_, first_time) = stream.first()?;
        let refund = if repeats_itself { first_time } else { Duration::ZERO };
        let take_turn = |arm: Strategy| {
            let (spent, written) = if arm.aim() == Some(Aim::Claims) { self.localizing } else { Default::default() };
            let time = self.options.time_limit.map(|time| (time + refund).saturating_sub(spent));
            let plan = Plan { finishes_round: true, ..arm.plan(self.options.attempts, time, self.seed("samples")) };
            let visible = self.visible.as_mut().expect("the program fails its visible tests");
            let mut replies = stream.run(plan, Some(visible), |_| {})?.settled()?;
            if let Some(first) = replies.first_mut() {
                first.time += spent;
                first.tokens += written;
            }
            let judged = replies
                .into_iter()
                .skip(repeats_itself.into())
                .map(|one| self.judge(one, arm.kind == Kind::Calibrated));
            judged.collect()
        };
        arms.map(take_turn).collect()
    }

    /// The hidden tests come in only here, once the arm is done.
    fn judge(&mut self, reply: Reply, keeps_trace: bool) -> Result<RecordedReply> {
        let Reply { worth, tokens, time, is_deferred, judged, confirmation, .. } = reply;
        let seconds = |time: Duration| time.as_millis() as f64 / 1000.0;
        let mut reply =
            RecordedReply { worth, tokens, seconds: seconds(time), deferred: is_deferred, test: None, trace: None };
        if let Some((judged, confirmation)) = judged.zip(confirmation) {
            let passed = confirmation.is_fix();
            let correct = (passed || keeps_trace).then(|| self.is_correct(&judged.revision.text)).transpose()?;
            reply.test = Some(Test { passed, seconds: seconds(confirmation.time), correct });
            let labels = Some(Labels { checks_passed: correct, ..Labels::default() });
            let mut trace = Trace { labels, dataset: Some(self.program.dataset.clone()), ..judged.trace };
            trace.strip_text();
            reply.trace = keeps_trace.then_some(trace);
        }
        Ok(reply)
    }

    fn is_correct(&mut self, code: &str) -> Result<bool> {
        Ok(self.hidden.as_mut().or(self.visible.as_mut()).expect("every program has tests").test(code)?.passed())
    }

    fn seed(&self, purpose: &str) -> u64 {
        hash::seed([&self.options.seed.to_string(), &self.program.id, purpose])
    }
}
