//! Which lines of a Python file the tests execute, with nothing to install in the user's interpreter.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{check_error, scratch};
use crate::error::Result;

const LOG: &str = "log";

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
    /// False too for a test that never ended.
    pub passed: bool,
    pub lines: BTreeSet<usize>,
}

pub struct Tracer {
    folder: tempfile::TempDir,
    target: PathBuf,
}

impl Tracer {
    pub fn new(target: &Path) -> Result<Self> {
        Ok(Self {
            folder: scratch(&[("sitecustomize.py", include_str!("tracer.py")), (LOG, "")])?,
            target: target.into(),
        })
    }

    /// What a command needs to be traced, given the `PYTHONPATH` that it would have had.
    pub fn variables(&self, python_path: Option<String>) -> Vec<(String, String)> {
        let folder = self.folder.path().display();
        let before =
            |others: Option<String>, separator| others.map_or(String::new(), |rest| format!("{separator}{rest}"));
        let variables = [
            ("PYTHONPATH", format!("{folder}{}", before(python_path, ':'))),
            ("PYTEST_PLUGINS", format!("sitecustomize{}", before(env::var("PYTEST_PLUGINS").ok(), ','))),
            ("CALIBREV_TRACED", self.target.display().to_string()),
            ("CALIBREV_TRACE_LOG", format!("{folder}/{LOG}")),
        ];
        variables.map(|(name, value)| (name.to_owned(), value)).into()
    }

    pub fn read(self) -> Result<Coverage> {
        let log = fs::read_to_string(self.folder.path().join(LOG)).map_err(check_error)?;
        let (mut coverage, mut executable, mut executed) = (Coverage::default(), BTreeSet::new(), BTreeSet::new());
        let (mut running, mut skipped, mut displaced) = (HashMap::new(), BTreeSet::new(), false);
        for entry in log.lines() {
            let mut words = entry.split_whitespace();
            let (process, event) = (words.next(), words.next().unwrap_or_default());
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
                    coverage.tests.push(TestRun::default());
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
