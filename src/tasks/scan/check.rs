//! What it takes for a candidate to count as the fix of a finding.

use std::path::Path;
use std::time::Instant;

use super::findings::{Finding, Findings};
use super::shortcuts;
use crate::edit::diff;
use crate::edit::source::Language;
use crate::support::error::{Error, Result};
use crate::verify::{Checkout, Confirm, Confirmation, Ending, Project};

pub struct Check<'a> {
    /// With the earlier fixes.
    pub checkout: &'a Checkout,
    pub scanner: &'a str,
    pub before: &'a Findings,
    pub finding: &'a Finding,
    pub file: &'a Path,
    pub tests: Option<Project>,
    /// What the scanner found in the last candidate that it saw.
    pub after: Option<Findings>,
}

impl Check<'_> {
    fn refusal(&mut self, original: &str, text: &str) -> Result<Option<&'static str>> {
        let language = Language::of_file(self.file).unwrap_or_default();
        if let Some(shortcut) = shortcuts::find(self.finding, &language, original, text) {
            return Ok(Some(shortcut));
        }
        let after = match Findings::of(&self.checkout.with(self.file, Some(text)), self.scanner) {
            Err(Error::Check(_)) => return Ok(Some("stops the scanner")),
            after => self.after.insert(after?),
        };
        let (then, now) = (self.before.counts(), after.counts());
        let own = self.finding.kind();
        let is_still_there =
            after.within(self.finding, diff::moved(original, text, self.finding.lines.start)).is_some();
        Ok(if after.errors > self.before.errors {
            Some("stops the scanner")
        } else if is_still_there || now.get(&own) >= then.get(&own) {
            Some("leaves the finding")
        } else {
            now.iter().any(|(kind, count)| then.get(kind) < Some(count)).then_some("adds a finding")
        })
    }
}

impl Confirm for Check<'_> {
    fn confirm(&mut self, original: &str, text: &str) -> Result<Confirmation> {
        let start = Instant::now();
        let confirmation = match (self.refusal(original, text)?, &self.tests) {
            (Some(reason), _) => Confirmation::without_tests(Ending::Refused(reason)),
            (None, None) => Confirmation::without_tests(Ending::Untested),
            (None, Some(tests)) => (&mut &*tests).confirm(original, text)?,
        };
        Ok(Confirmation { time: start.elapsed(), ..confirmation })
    }
}
