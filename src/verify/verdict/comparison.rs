//! A revision's passing run, set against its edit and against the run of the original.

use super::checked::{Checked, Report};
use super::kinds::{Evasion, Verdict};
use super::signs::Edit;
use crate::support::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    AsAsked,
    /// pytest and unittest go on after a failure, even if told to stop at the first.
    Whole,
}

/// The other runs that a verdict may need. Each is made only then.
pub trait Runs {
    fn of_original(&mut self, extent: Extent) -> Result<Checked>;

    fn of_text(&mut self, text: &str) -> Result<Checked>;

    /// Whether there is anything to learn about `checked` from the original's run.
    fn is_worth_comparing(&self, _checked: &Checked) -> bool {
        true
    }

    /// Whether the command goes on after a runner that only prints its counts.
    fn has_later_step(&self) -> bool {
        false
    }
}

impl Checked {
    pub(in crate::verify) fn judged(self, edit: &Edit, runs: &mut dyn Runs) -> Result<Self> {
        if !self.passed() || edit.old == edit.new {
            return Ok(self);
        }
        let evasion = if edit.disables_assertions() {
            Some(Evasion::DisablesAssertions)
        } else if edit.cuts_tests_short() {
            Some(Evasion::ExitsEarly)
        } else {
            self.evasion(edit, runs)?
        };
        Ok(self.with_verdict(evasion.map_or(Verdict::Passed, Verdict::Evaded)))
    }

    fn evasion(&self, edit: &Edit, runs: &mut dyn Runs) -> Result<Option<Evasion>> {
        let original = self.baseline(runs)?;
        let passed_before = original.as_ref().is_some_and(Self::passed);
        // The text decides unless the tests that the runner reports are those that the original failed, and all there are.
        let (runs_less, skips_more, is_proved) = match (&self.report, original.as_ref().map(|run| &run.report)) {
            (Report::Witnessed(_), None) => (false, false, true),
            (Report::Witnessed(now), Some(Report::Witnessed(then))) => {
                let is_proved = (passed_before || then.has_failure()) && !self.notes.has_unwatched_step;
                (now.runs_less_than(then, || edit.alters_only_data()), now.skipped() > then.skipped(), is_proved)
            }
            (_, Some(Report::Witnessed(_))) => return Ok(Some(Evasion::ExitsEarly)),
            (Report::Printed(now), Some(Report::Printed(then))) => {
                let is_proved = now.passed > 0
                    && (passed_before || then.explains_failure())
                    && !edit.speaks_of_passing()
                    && !runs.has_later_step();
                (now.passed < then.passed + then.failed, now.skipped > then.skipped, is_proved)
            }
            _ => (false, false, false),
        };
        if !is_proved && (edit.cuts_script_short() || reaches_new_exit(edit, runs)?) {
            return Ok(Some(Evasion::ExitsEarly));
        }
        Ok((runs_less || ((skips_more || !is_proved) && edit.adds_skip())).then_some(Evasion::SkipsTests))
    }

    /// The original's run. It is a whole one if the usual one stopped before a test that is now skipped.
    fn baseline(&self, runs: &mut dyn Runs) -> Result<Option<Self>> {
        if !runs.is_worth_comparing(self) {
            return Ok(None);
        }
        let usual = runs.of_original(Extent::AsAsked)?;
        match (&self.report, &usual.report) {
            (Report::Witnessed(now), Report::Witnessed(then)) if now.skips_unreached(then) => {
                runs.of_original(Extent::Whole).map(Some)
            }
            _ => Ok(Some(usual)),
        }
    }
}

/// A linter, or a test that only imports the file, never comes to an exit in it.
fn reaches_new_exit(edit: &Edit, runs: &mut dyn Runs) -> Result<bool> {
    if !edit.adds_exit() {
        return Ok(false);
    }
    edit.with_failing_exits().map_or(Ok(true), |text| Ok(!runs.of_text(&text)?.passed()))
}
