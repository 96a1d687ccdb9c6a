//! That a commit's tests pass, and that they fail with a bug.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bug::Bug;
use crate::support::error::{Error, Result};
use crate::tasks::job::{BugSource, MinedCase};
use crate::verify::{Checked, Checkout, History, Tester, Verdict};

/// A bug that makes the tests take ten times as long, and at least this long, is taken to loop for ever.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);
const MOST_NAMED_TESTS: usize = 20;

/// What all proofs of one miner share.
pub struct Prover<'a> {
    pub tester: Arc<Tester>,
    pub history: History,
    pub test: &'a str,
    pub deadline: Option<Instant>,
}

/// A commit whose tests pass, but for those that are ignored.
pub struct Sound {
    pub checkout: Checkout,
    commit: String,
    pub ignored: Vec<String>,
    time: Duration,
}

impl Prover<'_> {
    /// The inner error is the run that shows the commit to be unsound. It spoils any earlier [`Sound`].
    pub fn sound(&self, commit: &str, editable: Vec<PathBuf>) -> Result<Result<Sound, Box<Checked>>> {
        let checkout = Checkout::at_commit(self.tester.clone(), &self.history, commit, editable)?;
        let first = self.run(&checkout, Checkout::test_wholly)?;
        let ignored = first.faults();
        let checkout = checkout.ignoring(&ignored)?;
        let checked = if ignored.is_empty() { first } else { self.run(&checkout, Checkout::test_wholly)? };
        let time = checked.time;
        Ok(if checked.passed() {
            Ok(Sound { checkout, commit: commit.into(), ignored, time })
        } else {
            Err(checked.into())
        })
    }

    /// The inner error says why the bug makes no case.
    pub fn case(
        &self,
        id: &str,
        source: BugSource,
        sound: &Sound,
        bug: Bug,
    ) -> Result<Result<MinedCase, &'static str>> {
        let Bug { function, text } = bug;
        let mut case = MinedCase {
            format: MinedCase::FORMAT,
            id: id.into(),
            group: format!("{}:{}", function.file.display(), function.name),
            source,
            commit: sound.commit.clone(),
            file: function.file,
            folder: self.history.root.working_folder().into(),
            function: function.name,
            lines: function.lines,
            bug: text,
            test: self.test.into(),
            failing_tests: Vec::new(),
            ignored_tests: sound.ignored.clone(),
        };
        let mut buggy = sound.checkout.with(&case.file, Some(&case.planted_in(&function.file_text)?));
        buggy.time_limit = buggy.time_limit.min(LEAST_PATIENCE.max(10 * sound.time));
        let checked = self.run(&buggy, Checkout::test_wholly)?;
        if matches!(checked.verdict, Verdict::Passed | Verdict::Evaded(_)) {
            return Ok(Err("no test fails with the bug"));
        } else if checked.cannot_collect() {
            return Ok(Err("the tests cannot be collected with the bug"));
        }
        // The failure may have been chance.
        let again = self.run(&buggy, Checkout::test_wholly)?;
        if again.passed() || again.faults() != checked.faults() {
            return Ok(Err("the tests are flaky"));
        }
        case.failing_tests = checked.faults().into_iter().take(MOST_NAMED_TESTS).collect();
        Ok(Ok(case))
    }

    pub fn time_left(&self) -> Result<Option<Duration>> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) { Err(Error::Interrupted) } else { Ok(left) }
    }

    /// A run that the deadline cuts short proves nothing.
    pub fn run<T>(&self, checkout: &Checkout, run: impl Fn(&Checkout, &str) -> Result<T>) -> Result<T> {
        let mut checkout = checkout.clone();
        checkout.time_limit = self.time_left()?.map_or(checkout.time_limit, |left| left.min(checkout.time_limit));
        let result = run(&checkout, self.test)?;
        self.time_left().map(|_| result)
    }
}
