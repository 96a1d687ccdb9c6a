//! What the witness logs beside the tests' outcomes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Deserialize;

/// Each costs a look at the disk, and tests may log millions.
const MOST_NOTES: usize = 50;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    /// The withheld variables that the project's own code looked up.
    pub wanted: Vec<String>,
    /// The folders on Python's path that it did not find.
    pub searched: Vec<PathBuf>,
    /// A script ended before it came to its assertions.
    pub is_cut_short: bool,
    /// The file under test also ran where no runner reports on it.
    pub has_unwatched_step: bool,
    /// Those of the first failing Python test that make no sense alone.
    pub statements: Vec<Statement>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Statement {
    /// As the runner quotes it.
    pub line: String,
    /// The whole statement, after those that lead up to it.
    pub source: Vec<String>,
}

impl Notes {
    pub fn read(log: &str) -> Self {
        let after = |event: &'static str| {
            let values: BTreeSet<&str> = log.lines().filter_map(|line| line.strip_prefix(event)).collect();
            values.into_iter().take(MOST_NOTES)
        };
        let count = |event: &str| log.lines().filter(|line| *line == event).count();
        let first = |event: &str| log.lines().find_map(|line| line.strip_prefix(event));
        let source = first("source-of-error ").or_else(|| first("source-of-failure "));
        Self {
            statements: source.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
            wanted: after("wanted ").map(String::from).collect(),
            searched: after("searched ").map(PathBuf::from).collect(),
            is_cut_short: count("cut") > 0,
            has_unwatched_step: count("loaded") > count("watched"),
        }
    }
}
