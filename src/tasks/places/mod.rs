//! `localize --test`: a project's functions, ranked by how likely each is why its tests fail. No model is needed.

mod clues;
mod evidence;
mod outcome;
pub mod sources;
mod wording;

use std::time::SystemTime;

pub use evidence::Evidence;
pub use outcome::{Place, Places};

use crate::support::error::{Error, Result};
use crate::verify::{Checked, Checkout, ProjectOptions, Trail, Verdict, failure};
use clues::Clues;

/// A project, and how its tests ended.
pub struct Survey {
    pub checkout: Checkout,
    pub checked: Checked,
    /// Empty if they pass.
    pub places: Places,
}

impl Survey {
    pub fn take(test: &str, instruction: &str, options: &ProjectOptions) -> Result<Self> {
        let checkout = Checkout::open(options)?;
        let start = SystemTime::now();
        let checked = checkout.test(test)?;
        if checked.cannot_collect() {
            return Err(Error::Check(format!("the tests cannot be collected: {test}\n{}", checked.tail())));
        } else if checked.passed() {
            return Ok(Self { checkout, checked, places: Places::default() });
        }
        let trail = Trail::follow(&checkout, test, &checked, start)?;
        let clues = Clues::gather(&checkout, &trail, instruction);
        let ranked = evidence::rank(&clues);
        let place = |one: &evidence::Ranked| Place {
            file: checkout.root.name(&one.candidate.file),
            function: one.candidate.name.clone(),
            lines: one.candidate.lines,
            score: one.score,
            evidence: one.evidence,
            source: (one.candidate.file.clone(), one.candidate.file_text.clone()),
        };
        let (failing, passing): (Vec<_>, Vec<_>) = trail.tests.iter().partition(|test| test.is_failing);
        let mut places = Places {
            functions: ranked.iter().map(place).collect(),
            failure: failure::summary(&checked),
            failing_tests: failing.iter().map(|test| test.name.clone()).collect(),
            passing_tests: passing.len(),
            warnings: failure::advice(&checked),
        };
        let slow = "the tests ran out of time; if they are only slow, raise --timeout";
        places.warnings.extend((checked.verdict == Verdict::TimedOut).then(|| slow.into()));
        Ok(Self { checkout, checked, places })
    }
}

impl Places {
    /// Runs the shell command `test`, confined, in a copy of the project. It is an error if the tests pass.
    ///
    /// The words of `instruction`, such as a bug report, count as those of a failing test do.
    pub fn find(test: &str, instruction: Option<&str>, options: &ProjectOptions) -> Result<Self> {
        let survey = Survey::take(test, instruction.unwrap_or_default(), options)?;
        if survey.checked.passed() {
            return Err(Error::Input("no test fails, so there is nothing to localize".into()));
        }
        Ok(survey.places)
    }
}
