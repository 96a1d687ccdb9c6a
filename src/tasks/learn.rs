//! `learn`: a project's own bugs, mined and repaired one by one for the sake of their verdicts. It keeps none of their code.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::calibration::record::{Track, TrackRecord, TrackSummary};
use crate::calibration::registry::Wanted;
use crate::edit::Subject;
use crate::search::{Occasion, Plan, Reply, Searcher};
use crate::support::error::{Error, Result};
use crate::support::{hash, warnings};
use crate::tasks::job::{MinedCase, MinedRequest, MinedTests};
use crate::tasks::mine::{BugSource, Collector, Miner};
use crate::verify::{History, ProjectOptions, Screen, Tester, failure};

/// How a project is learnt. Start from [`LearnOptions::new`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LearnOptions {
    /// As [`Miner::test`].
    pub test: String,
    /// By default, all.
    pub sources: Vec<BugSource>,
    /// The most candidates to test for each bug. A further bug says more than a further candidate.
    pub attempts: usize,
    /// Stop after this many bugs.
    pub bugs: Option<usize>,
    /// By default, half an hour.
    pub time_limit: Duration,
    /// For the tests.
    pub project: ProjectOptions,
}

impl LearnOptions {
    /// The defaults, with this command as [`LearnOptions::test`].
    pub fn new(test: impl Into<String>) -> Self {
        let Miner { test, sources, project, .. } = Miner::new(test);
        Self { test, sources, attempts: 3, bugs: None, time_limit: Duration::from_secs(1800), project }
    }
}

/// What one call of [`Reviser::learn`](crate::Reviser::learn) added.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lesson {
    /// Those that gave a verdict.
    pub bugs: usize,
    /// How many of them a candidate fixed.
    pub fixed: usize,
    /// One for each candidate that was tested.
    pub verdicts: usize,
    /// The tries that gave no bug, or no candidate with a confidence.
    pub in_vain: usize,
    /// Whether the project has no more bugs to offer.
    pub is_finished: bool,
    /// The track as it stood, unless it is new.
    pub before: Option<TrackSummary>,
    /// The track as it stands, unless it has no verdict.
    pub after: Option<TrackSummary>,
    /// Doubts about the tests.
    pub warnings: Vec<String>,
}

pub fn learn(searcher: &Searcher, options: &LearnOptions, mut observe: impl FnMut(&Lesson)) -> Result<Lesson> {
    let off = || Error::Input("there is nothing to learn into, since the track record is off".into());
    let record = searcher.learner().ok_or_else(off)?.record()?;
    let workload = &searcher.options().workload;
    let before = record.summaries(Some(workload))?;
    let mut course = Course {
        searcher,
        options,
        record,
        track: searcher.track_of_repairs()?,
        history: History::open(options.project.folder.as_deref())?,
        tester: options.project.tester()?,
        start: Instant::now(),
        lesson: Lesson::default(),
        observe: &mut observe,
    };
    let miner = Miner {
        sources: options.sources.clone(),
        time_limit: Some(options.time_limit),
        project: options.project.clone(),
        ..Miner::new(&options.test)
    };
    let is_finished = miner.mine_into(&mut course, searcher)?;
    let Course { lesson, track, .. } = course;
    let own = |summaries: Vec<TrackSummary>| summaries.into_iter().find(|summary| summary.track.key == track.key);
    let after = own(record.summaries(Some(workload))?);
    Ok(Lesson {
        is_finished,
        before: own(before),
        after,
        warnings: warnings::distinct(lesson.warnings.iter()),
        ..lesson
    })
}

struct Course<'a> {
    searcher: &'a Searcher,
    options: &'a LearnOptions,
    record: &'a TrackRecord,
    track: Track,
    history: History,
    tester: Tester,
    start: Instant,
    lesson: Lesson,
    observe: &'a mut dyn FnMut(&Lesson),
}

impl Course<'_> {
    /// Another track or another command may make more of the same try.
    fn name_of_try(&self, id: &str) -> String {
        hash::digest([&self.track.key, &self.options.test, id])
    }

    fn time_left(&self) -> Duration {
        self.options.time_limit.saturating_sub(self.start.elapsed())
    }

    /// As `repair` would, with the function named.
    fn repair(&self, case: MinedCase) -> Result<Vec<Reply>> {
        let occasion = Occasion { workload: None, is_planted: case.is_planted() };
        let mined = MinedTests { case, history: self.history.clone() };
        let failing = mined.to_case(&MinedRequest::default())?.without_answers();
        let project = mined.project(&self.tester, &failing.code)?;
        let original = project.test(&failing.code)?;
        let asked = failing.with_failure(&failure::summary(&original), None)?;
        let subject = Subject::new(&asked)?;
        let plan = Plan { time: Some(self.time_left()), learns: true, ..Plan::of(self.options.attempts) };
        let screen = Screen::new(&project, &original)?;
        let mut stream = self.searcher.stream(&subject, Wanted::Chosen)?.on(occasion);
        stream.run(plan, Some(&mut screen.before(&project)), |_| {})?.settled()
    }
}

impl Collector for Course<'_> {
    fn has_settled(&self, id: &str) -> Result<bool> {
        self.record.has_tried(&self.track.workload, &self.name_of_try(id))
    }

    fn take(&mut self, id: &str, found: Result<MinedCase, &str>) -> Result<()> {
        let replies = match found.map(|case| self.repair(case)) {
            Ok(Err(error)) if !error.concerns_one_case() => return Err(error),
            Ok(Ok(replies)) => replies,
            _ => Vec::new(),
        };
        let has_verdict = |reply: &&Reply| {
            let has_claim = reply.judged.as_ref().is_some_and(|judged| judged.revision.claim.is_some());
            has_claim && reply.confirmation.as_ref().is_some_and(|tested| tested.verdict().is_some())
        };
        let verdicts = replies.iter().filter(has_verdict).count();
        self.lesson.verdicts += verdicts;
        self.lesson.bugs += usize::from(verdicts > 0);
        self.lesson.in_vain += usize::from(verdicts == 0);
        self.lesson.fixed += replies.iter().filter(has_verdict).filter(|reply| reply.is_fix()).count();
        (self.observe)(&self.lesson);
        if self.time_left().is_zero() {
            return Err(Error::Interrupted);
        }
        self.record.mark_tried(&self.track.workload, &self.name_of_try(id))?;
        if Some(self.lesson.bugs) == self.options.bugs { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn warn(&mut self, warning: String) {
        self.lesson.warnings.push(warning);
    }
}
