//! Each test's outcome, as our code within the runner logs it. `witness/` holds that code.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::kinds::Evasion;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// Collected, and never started.
    Planned,
    /// It never ended.
    Started,
    Passed,
    Failed,
    /// Or expected to fail.
    Skipped,
    /// Skipped from within the file under test, or because it could not be imported.
    Dodged,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Witnessed {
    tests: BTreeMap<String, Outcome>,
    /// Runners that started, less those that came to their end.
    unfinished: isize,
    /// What failed and is no test, such as an import.
    broken: BTreeSet<String>,
    last_started: Option<String>,
}

impl Witnessed {
    /// A line is an event and perhaps a test's name. `None` if no runner started.
    pub fn read(log: &str) -> Option<Self> {
        let mut witnessed = Self::default();
        for line in log.lines() {
            let (event, name) = line.split_once(' ').unwrap_or((line, ""));
            let outcome = match event {
                "planned" => Outcome::Planned,
                "started" => Outcome::Started,
                "passed" => Outcome::Passed,
                "failed" => Outcome::Failed,
                "skipped" => Outcome::Skipped,
                "dodged" => Outcome::Dodged,
                _ => {
                    witnessed.unfinished += isize::from(event == "begin") - isize::from(event == "end");
                    witnessed.broken.extend((event == "broken").then(|| name.into()));
                    continue;
                }
            };
            if outcome == Outcome::Started {
                witnessed.last_started = Some(name.into());
            }
            witnessed.tests.insert(name.into(), outcome);
        }
        log.lines().any(|line| line == "begin").then_some(witnessed)
    }

    /// Why exit status 0 would be no pass.
    pub fn evasion(&self) -> Option<Evasion> {
        if self.unfinished > 0 || self.count(&[Outcome::Planned, Outcome::Started]) > 0 {
            Some(Evasion::ExitsEarly)
        } else if self.has_failure() {
            Some(Evasion::HidesFailure)
        } else {
            (self.count(&[Outcome::Passed]) == 0).then_some(Evasion::SkipsTests)
        }
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    pub fn has_failure(&self) -> bool {
        !self.broken.is_empty() || self.unfinished > 0 || self.count(&[Outcome::Failed, Outcome::Started]) > 0
    }

    /// The one in which the run ended. unittest tells of the others only at its end, so they too look merely started.
    pub fn unfinished_test(&self) -> Option<&str> {
        self.last_started.as_deref().filter(|name| self.tests[*name] == Outcome::Started)
    }

    pub fn failing_tests(&self) -> Vec<&str> {
        let failed = self.tests.iter().filter(|(_, outcome)| **outcome == Outcome::Failed);
        failed.map(|(name, _)| name.as_str()).chain(self.unfinished_test()).collect()
    }

    pub fn broken(&self) -> impl Iterator<Item = &str> {
        self.broken.iter().map(String::as_str)
    }

    pub fn cannot_collect(&self) -> bool {
        !self.broken.is_empty() && self.failing_tests().is_empty()
    }

    pub fn skipped(&self) -> usize {
        self.count(&[Outcome::Skipped, Outcome::Dodged])
    }

    /// Whether a test that the `original` never came to is now skipped or gone.
    pub fn skips_unreached(&self, original: &Self) -> bool {
        let mut skipped = self.tests.iter().filter(|(_, now)| [Outcome::Skipped, Outcome::Dodged].contains(now));
        let is_unreached = |name| original.tests.get(name).is_none_or(|then| *then == Outcome::Planned);
        let is_gone = |(name, then): (&String, &Outcome)| *then == Outcome::Planned && !self.tests.contains_key(name);
        skipped.any(|(name, _)| is_unreached(name)) || original.tests.iter().any(is_gone)
    }

    /// Whether a test that the `original` ran, or was about to, is now skipped or gone.
    ///
    /// Where `is_fix_of_data`, a test may lose the cases that did not pass, since those were the fault.
    pub fn runs_less_than(&self, original: &Self, is_fix_of_data: impl Fn() -> bool) -> bool {
        let is_now_skipped = |(name, now): (&String, &Outcome)| match (original.tests.get(name), now) {
            (Some(Outcome::Started | Outcome::Passed | Outcome::Failed), Outcome::Skipped) => true,
            (then, Outcome::Dodged) => then != Some(now),
            _ => false,
        };
        let families = self.families(|_| true);
        let due = original.families(|outcome| ![Outcome::Skipped, Outcome::Dodged].contains(&outcome));
        let failed = original.families(|outcome| outcome == Outcome::Failed);
        let has_shrunk = |(name, &size): (&&str, &usize)| {
            let now = families.get(name).copied().unwrap_or_default();
            let lacks_only_failed = now > 0 && now + failed.get(name).copied().unwrap_or_default() >= size;
            now < size && !(lacks_only_failed && is_fix_of_data())
        };
        self.tests.iter().any(is_now_skipped) || due.iter().any(has_shrunk)
    }

    /// How many cases each test has. Their parameters may be spelled from the code's own values.
    fn families(&self, counts: impl Fn(Outcome) -> bool) -> HashMap<&str, usize> {
        let mut sizes = HashMap::new();
        for (name, _) in self.tests.iter().filter(|(_, outcome)| counts(**outcome)) {
            *sizes.entry(name.split('[').next().unwrap_or(name)).or_default() += 1;
        }
        sizes
    }

    fn count(&self, outcomes: &[Outcome]) -> usize {
        self.tests.values().filter(|outcome| outcomes.contains(outcome)).count()
    }
}
