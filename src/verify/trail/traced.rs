//! The lines that each Python test runs, across the project. `trace.py` logs them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::frame::Frame;
use crate::support::error::Result;
use crate::verify::checkout::Checkout;
use crate::verify::plugin::Plugin;
use crate::verify::verdict::{Checked, Extent};

#[derive(Debug, Deserialize)]
pub struct TracedTest {
    pub name: String,
    /// The one that defines it, if that is a file of tests within the project.
    pub file: PathBuf,
    pub is_failing: bool,
    /// By file. A passing test has only those that a failing one ran too.
    pub lines: BTreeMap<PathBuf, BTreeSet<usize>>,
    /// Of its failure, innermost first.
    pub traceback: Vec<Frame>,
}

/// Tracing slows the tests down, so the `failed` run decides which of them fail.
pub fn run(checkout: &Checkout, command: &str, failed: &Checked) -> Result<Vec<TracedTest>> {
    let failing = failed.failing_tests();
    if failing.is_empty() {
        return Ok(Vec::new());
    }
    follow(
        checkout,
        command,
        &json!({ "failing": failing, "unfinished": failed.unfinished_test(), "is_survey": false }),
    )
}

/// Every line that each test runs.
pub fn survey(checkout: &Checkout, command: &str) -> Result<Vec<TracedTest>> {
    follow(checkout, command, &json!({ "failing": [], "unfinished": null, "is_survey": true }))
}

fn follow(checkout: &Checkout, command: &str, plan: &Value) -> Result<Vec<TracedTest>> {
    let plan = plan.to_string();
    let files = [("calibrev_trace.py", include_str!("trace.py")), ("plan", &plan)];
    let mut plugin = Plugin::for_witness(&checkout.tester, "trace", &files)?;
    plugin.set("CALIBREV_TRACE", plugin.path("").display());
    checkout.run(command, &[&plugin], Extent::Whole, None)?;
    // The last line is torn if the run was killed.
    Ok(plugin.log()?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}
