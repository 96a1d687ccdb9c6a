//! One run, as far as it speaks for itself.

use std::time::Duration;

use super::kinds::{Evasion, Verdict};
use super::notes::Notes;
use super::printed::Tally;
use super::witnessed::Witnessed;
use crate::verify::confine::Obstacle;
use crate::verify::process::{End, Ended};

const TAIL_BYTES: usize = 2000;

/// How a command ended, and what it printed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checked {
    pub verdict: Verdict,
    pub output: String,
    pub time: Duration,
    /// Empty after a pass.
    pub obstacles: Vec<Obstacle>,
    pub(super) report: Report,
    pub(in crate::verify) notes: Notes,
}

/// What the runner tells of its tests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Report {
    Witnessed(Witnessed),
    Printed(Tally),
    Nothing,
}

impl Checked {
    /// As far as the run shows by itself. `log` is what the witness wrote.
    pub(in crate::verify) fn new(Ended { end, output, time }: Ended, log: &str) -> Self {
        let report = Witnessed::read(log).map(Report::Witnessed);
        let report = report.or_else(|| Tally::read(&output).map(Report::Printed)).unwrap_or(Report::Nothing);
        let evasion = match &report {
            Report::Witnessed(witnessed) => witnessed.evasion(),
            Report::Printed(tally) => tally.evasion(),
            Report::Nothing => None,
        };
        let notes = Notes::read(log);
        let evasion = evasion.or(notes.is_cut_short.then_some(Evasion::ExitsEarly));
        let verdict = match end {
            End::Exited(Some(0)) => evasion.map_or(Verdict::Passed, Verdict::Evaded),
            End::Exited(status) => Verdict::Failed(status),
            End::TimedOut => Verdict::TimedOut,
            End::TooMuchOutput => Verdict::TooMuchOutput,
        };
        Self { verdict, output, time, obstacles: Vec::new(), report, notes }
    }

    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Passed
    }

    pub fn tail(&self) -> &str {
        self.output[self.output.ceil_char_boundary(self.output.len().saturating_sub(TAIL_BYTES))..].trim()
    }

    /// The same run, said to have ended otherwise.
    pub fn with_verdict(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }

    /// Those of pytest or unittest, each as Python's `ascii` spells its name.
    pub(in crate::verify) fn failing_tests(&self) -> Vec<&str> {
        self.witnessed().map(Witnessed::failing_tests).unwrap_or_default()
    }

    /// The tests of pytest or unittest that fail, and what could not be collected. Python's `ascii` spells them, less its quotes.
    pub fn faults(&self) -> Vec<String> {
        let names = self.failing_tests().into_iter().chain(self.witnessed().into_iter().flat_map(Witnessed::broken));
        names.filter_map(|name| name.get(1..name.len().saturating_sub(1))).map(String::from).collect()
    }

    /// The failing test in which the run was stopped, or crashed.
    pub(in crate::verify) fn unfinished_test(&self) -> Option<&str> {
        self.witnessed()?.unfinished_test()
    }

    /// Whether the run failed before any test did, as on an import.
    pub fn cannot_collect(&self) -> bool {
        let is_conftest = !self.has_tests() && self.output.contains("while loading conftest");
        is_conftest || self.witnessed().is_some_and(Witnessed::cannot_collect)
    }

    fn witnessed(&self) -> Option<&Witnessed> {
        if let Report::Witnessed(witnessed) = &self.report { Some(witnessed) } else { None }
    }

    /// Whether the runner counted any test, even a skipped one.
    pub(in crate::verify) fn has_tests(&self) -> bool {
        match &self.report {
            Report::Witnessed(witnessed) => witnessed.has_tests(),
            Report::Printed(tally) => tally.has_tests(),
            Report::Nothing => false,
        }
    }

    pub(in crate::verify) fn has_skips(&self) -> bool {
        match &self.report {
            Report::Witnessed(witnessed) => witnessed.skipped() > 0,
            Report::Printed(tally) => tally.skipped > 0,
            Report::Nothing => false,
        }
    }
}
