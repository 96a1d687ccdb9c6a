//! What it takes for a candidate to count as a fix. `repair`, `study` and `localize` all ask here.

use std::fmt;
use std::time::Duration;

use super::project::Project;
use super::suite::Suite;
use super::verdict::{Checked, Verdict};
use super::{evasion, failure};
use crate::support::error::Result;

/// Tests that can be run on any text of one file.
pub trait Tests {
    fn run(&mut self, text: &str) -> Result<Checked>;

    /// A run that owes nothing to the first.
    fn run_again(&mut self, text: &str) -> Result<Checked> {
        self.run(text)
    }
}

/// Whatever decides if a text is a fix of the original.
pub trait Confirm {
    fn confirm(&mut self, original: &str, text: &str) -> Result<Confirmation>;
}

impl Tests for &Project {
    fn run(&mut self, text: &str) -> Result<Checked> {
        self.test(text)
    }
}

impl Tests for Suite<'_> {
    fn run(&mut self, text: &str) -> Result<Checked> {
        self.test(text)
    }

    fn run_again(&mut self, text: &str) -> Result<Checked> {
        self.test_again(text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    PassedTwice,
    PassedOnce,
    /// It was not run.
    RemovesTests,
    Failed(Verdict),
    /// For a reason other than the tests.
    Refused(&'static str),
    /// It met all that was asked, and there were no tests.
    Untested,
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PassedTwice => Verdict::Passed.fmt(formatter),
            Self::PassedOnce => write!(formatter, "passed only once"),
            Self::RemovesTests => write!(formatter, "removes tests"),
            Self::Failed(verdict) => verdict.fmt(formatter),
            Self::Refused(reason) => write!(formatter, "{reason}"),
            Self::Untested => write!(formatter, "passed, untested"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Confirmation {
    pub ending: Ending,
    /// Of all its runs.
    pub time: Duration,
    /// The flags that might have helped it.
    pub advice: Vec<String>,
}

impl Confirmation {
    /// For a candidate that no test was run on.
    pub fn without_tests(ending: Ending) -> Self {
        Self { ending, time: Duration::ZERO, advice: Vec::new() }
    }

    /// Whether it is a fix. `None` where the tests disagreed with themselves.
    pub fn verdict(&self) -> Option<bool> {
        (self.ending != Ending::PassedOnce).then(|| self.is_fix())
    }

    pub fn is_fix(&self) -> bool {
        matches!(self.ending, Ending::PassedTwice | Ending::Untested)
    }
}

impl<T: Tests> Confirm for T {
    /// A pass counts only if it can be repeated.
    fn confirm(&mut self, original: &str, text: &str) -> Result<Confirmation> {
        if evasion::removes_tests(original, text) {
            return Ok(Confirmation::without_tests(Ending::RemovesTests));
        }
        let first = self.run(text)?;
        if !first.passed() {
            let advice = failure::advice(&first);
            return Ok(Confirmation { ending: Ending::Failed(first.verdict), time: first.time, advice });
        }
        let second = self.run_again(text)?;
        let ending = if second.passed() { Ending::PassedTwice } else { Ending::PassedOnce };
        Ok(Confirmation { ending, time: first.time + second.time, advice: Vec::new() })
    }
}
