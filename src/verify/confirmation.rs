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
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PassedTwice => Verdict::Passed.fmt(formatter),
            Self::PassedOnce => write!(formatter, "passed only once"),
            Self::RemovesTests => write!(formatter, "removes tests"),
            Self::Failed(verdict) => verdict.fmt(formatter),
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
    /// A pass counts only if it can be repeated.
    pub fn seek(tests: &mut dyn Tests, original: &str, text: &str) -> Result<Self> {
        if evasion::removes_tests(original, text) {
            return Ok(Self { ending: Ending::RemovesTests, time: Duration::ZERO, advice: Vec::new() });
        }
        let first = tests.run(text)?;
        if !first.passed() {
            return Ok(Self {
                ending: Ending::Failed(first.verdict),
                time: first.time,
                advice: failure::advice(&first),
            });
        }
        let second = tests.run_again(text)?;
        let ending = if second.passed() { Ending::PassedTwice } else { Ending::PassedOnce };
        Ok(Self { ending, time: first.time + second.time, advice: Vec::new() })
    }

    pub fn is_fix(&self) -> bool {
        self.ending == Ending::PassedTwice
    }
}
