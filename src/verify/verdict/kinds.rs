//! The ways in which a run can end.

use std::fmt;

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
