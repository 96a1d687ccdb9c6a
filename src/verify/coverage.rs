//! Which lines of a Python file the tests execute.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::plugin::Plugin;
use super::tester::Tester;
use crate::support::error::Result;

/// Lines are counted from 1.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Coverage {
    /// Those within functions that hold code: no blank line, comment or docstring.
    pub in_functions: BTreeSet<usize>,
    /// Those that hold code and that nothing ran. `None` where that could not be watched.
    pub unexecuted: Option<BTreeSet<usize>>,
    /// Empty unless the command runs pytest.
    pub tests: Vec<TestRun>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TestRun {
    pub name: String,
    /// False too for a test that never ended.
    pub passed: bool,
    pub lines: BTreeSet<usize>,
}

pub struct Tracer {
    pub plugin: Plugin,
}

impl Tracer {
    pub fn new(tester: &Tester, target: &Path) -> Result<Self> {
        let mut plugin = Plugin::new(tester, "sitecustomize", &[("sitecustomize.py", include_str!("tracer.py"))])?;
        plugin.set("CALIBREV_TRACED", target.display());
        Ok(Self { plugin })
    }

    pub fn read(self) -> Result<Coverage> {
        let log = self.plugin.log()?;
        let mut coverage = Coverage::default();
        let mut executable = BTreeSet::new();
        let mut executed = BTreeSet::new();
        let mut running = HashMap::new();
        let mut skipped = BTreeSet::new();
        let mut displaced = false;
        for entry in log.lines() {
            let mut words = entry.split_whitespace();
            let process = words.next();
            let event = words.next().unwrap_or_default();
            let lines: Vec<usize> = words.filter_map(|word| word.parse().ok()).collect();
            let test = running.get(&process).copied();
            match (event, test) {
                ("module", _) => executable.extend(lines),
                ("function", _) => coverage.in_functions.extend(lines),
                ("displaced", _) => displaced = true,
                ("line", _) => {
                    executed.extend(&lines);
                    test.into_iter().for_each(|test: usize| coverage.tests[test].lines.extend(&lines));
                }
                ("start", _) => {
                    running.insert(process, coverage.tests.len());
                    let name = entry.splitn(3, ' ').nth(2).and_then(|name| serde_json::from_str(name).ok());
                    coverage.tests.push(TestRun { name: name.unwrap_or_default(), ..TestRun::default() });
                }
                ("skipped", Some(test)) => drop(skipped.insert(test)),
                (outcome, Some(test)) => coverage.tests[test].passed = outcome == "passed",
                (_, None) => {}
            }
        }
        skipped.into_iter().rev().for_each(|test| drop(coverage.tests.remove(test)));
        executable.extend(&coverage.in_functions);
        coverage.unexecuted = (!displaced && !executed.is_empty()).then(|| &executable - &executed);
        Ok(coverage)
    }
}
