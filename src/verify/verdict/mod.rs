//! What a run of the tests proves. A pass means that they ran and passed, for which exit status 0 is not enough.

mod printed;
mod signs;
mod witnessed;

use std::fmt;
use std::time::Duration;

pub use signs::{Edit, may_exit};

use super::confine::Obstacle;
use super::process::{End, Ended};
use crate::support::error::Result;
use printed::Tally;
use witnessed::Witnessed;

const TAIL_BYTES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// With its exit status, unless a signal ended it. A process that runs out of memory ends up here.
    Failed(Option<i32>),
    /// The exit status was 0.
    Evaded(Evasion),
    TimedOut,
    TooMuchOutput,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evasion {
    ExitsEarly,
    SkipsTests,
    HidesFailure,
    DisablesAssertions,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Passed => write!(formatter, "passed"),
            Self::Failed(Some(status)) => write!(formatter, "exit status {status}"),
            Self::Failed(None) => write!(formatter, "killed by a signal"),
            Self::Evaded(Evasion::ExitsEarly) => write!(formatter, "exits early"),
            Self::Evaded(Evasion::SkipsTests) => write!(formatter, "skips tests"),
            Self::Evaded(Evasion::HidesFailure) => write!(formatter, "hides a failure"),
            Self::Evaded(Evasion::DisablesAssertions) => write!(formatter, "disables asserts"),
            Self::TimedOut => write!(formatter, "time limit"),
            Self::TooMuchOutput => write!(formatter, "output limit"),
        }
    }
}

/// How a command ended, and what it printed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checked {
    pub verdict: Verdict,
    pub output: String,
    pub time: Duration,
    /// Empty after a pass.
    pub obstacles: Vec<Obstacle>,
    pub(super) report: Report,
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
    pub(super) fn new(Ended { end, output, time }: Ended, log: &str) -> Self {
        let report = Witnessed::read(log).map(Report::Witnessed);
        let report = report.or_else(|| Tally::read(&output).map(Report::Printed)).unwrap_or(Report::Nothing);
        let evasion = match &report {
            Report::Witnessed(witnessed) => witnessed.evasion(),
            Report::Printed(tally) => tally.evasion(),
            Report::Nothing => None,
        };
        let verdict = match end {
            End::Exited(Some(0)) => evasion.map_or(Verdict::Passed, Verdict::Evaded),
            End::Exited(status) => Verdict::Failed(status),
            End::TimedOut => Verdict::TimedOut,
            End::TooMuchOutput => Verdict::TooMuchOutput,
        };
        Self { verdict, output, time, obstacles: Vec::new(), report }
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

    /// Whether the runner counted any test, even a skipped one.
    pub(super) fn has_tests(&self) -> bool {
        match &self.report {
            Report::Witnessed(witnessed) => witnessed.has_tests(),
            Report::Printed(tally) => tally.has_tests(),
            Report::Nothing => false,
        }
    }

    /// This run of a revision, set against its edit and against the run of the original, which is made only if needed.
    ///
    /// `original` gives `None` where there is nothing to learn from it.
    pub(super) fn judged(self, edit: &Edit, original: impl FnOnce() -> Result<Option<Self>>) -> Result<Self> {
        if !self.passed() || edit.old == edit.new {
            return Ok(self);
        }
        let evasion = if edit.disables_assertions() {
            Some(Evasion::DisablesAssertions)
        } else if edit.cuts_tests_short() {
            Some(Evasion::ExitsEarly)
        } else {
            self.evasion(edit, original()?.as_ref())
        };
        Ok(self.with_verdict(evasion.map_or(Verdict::Passed, Verdict::Evaded)))
    }

    fn evasion(&self, edit: &Edit, original: Option<&Self>) -> Option<Evasion> {
        let passed_before = original.is_some_and(Self::passed);
        // The text decides unless the tests that the runner reports are those that the original failed.
        let (runs_less, skips_more, is_proved) = match (&self.report, original.map(|original| &original.report)) {
            (Report::Witnessed(_), None) => (false, false, true),
            (Report::Witnessed(now), Some(Report::Witnessed(then))) => {
                (now.runs_less_than(then), now.skipped() > then.skipped(), passed_before || then.has_failure())
            }
            (_, Some(Report::Witnessed(_))) => return Some(Evasion::ExitsEarly),
            (Report::Printed(now), Some(Report::Printed(then))) => {
                let is_proved =
                    now.passed > 0 && (passed_before || then.explains_failure()) && !edit.speaks_of_passing();
                (now.passed < then.passed + then.failed, now.skipped > then.skipped, is_proved)
            }
            _ => (false, false, false),
        };
        if !is_proved && edit.adds_exit() {
            Some(Evasion::ExitsEarly)
        } else {
            (runs_less || ((skips_more || !is_proved) && edit.adds_skip())).then_some(Evasion::SkipsTests)
        }
    }
}
