//! Where a suite is slow, a candidate first meets the tests that failed, and the whole command only if it passes those.

use std::time::Duration;

use serde_json::json;

use super::confirmation::Tests;
use super::failure;
use super::plugin::Plugin;
use super::project::Project;
use super::verdict::{Checked, Extent};
use crate::support::error::Result;

/// Below this, the runner's start is most of a run.
const SLOW: Duration = Duration::from_secs(3);

/// It makes pytest and unittest run only some tests.
pub struct Screen(Option<Plugin>);

impl Screen {
    /// It does nothing unless those tests take at most half the time, and fail alone just as they did among the others.
    pub fn new(project: &Project, original: &Checked) -> Result<Self> {
        let failing = original.failing_tests();
        if original.time < SLOW || failing.is_empty() || original.unfinished_test().is_some() {
            return Ok(Self(None));
        }
        let mut plugin =
            Plugin::for_witness(&project.checkout.tester, "screen", &[("only", &json!(failing).to_string())])?;
        plugin.set("CALIBREV_ONLY", plugin.path("only").display());
        let alone = project.run(&project.original, &[&plugin], Extent::AsAsked)?;
        let is_faithful = alone.failing_tests() == failing && failure::summary(&alone) == failure::summary(original);
        Ok(Self((is_faithful && 2 * alone.time <= original.time).then_some(plugin)))
    }

    /// `project` may have another file under test than the one that the screen was made with, but no other copy.
    pub fn before<'a>(&'a self, project: &'a Project) -> impl Tests + 'a {
        Screened { screen: self, project }
    }
}

struct Screened<'a> {
    screen: &'a Screen,
    project: &'a Project,
}

impl Tests for Screened<'_> {
    fn run(&mut self, text: &str) -> Result<Checked> {
        let Some(plugin) = &self.screen.0 else { return self.project.test(text) };
        let alone = self.project.run(text, &[plugin], Extent::AsAsked)?;
        // The exit status alone would not do: a part of a suite may miss a threshold of coverage.
        if !alone.passed() && !alone.failing_tests().is_empty() {
            return Ok(alone);
        }
        let mut whole = self.project.test(text)?;
        whole.time += alone.time;
        Ok(whole)
    }

    fn run_again(&mut self, text: &str) -> Result<Checked> {
        self.project.test(text)
    }
}
