//! What a ranking of functions returns.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::evidence::Evidence;
use crate::edit::source::LineSpan;
use crate::support::error::Result;
use crate::tasks::sarif::Rule;

const RULE: Rule = Rule { id: "suspect-function", description: "This function may be why the tests fail" };
/// An editor underlines each result.
const MOST_IN_SARIF: usize = 5;

/// The functions that may be why a project's tests fail.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Places {
    /// Best first. Tests and their helpers are never among them.
    pub functions: Vec<Place>,
    /// The first failure, in brief.
    pub failure: String,
    /// Known for pytest and unittest only.
    pub failing_tests: Vec<String>,
    /// How many were traced, for comparison with the failing ones.
    pub passing_tests: usize,
    /// Reasons to doubt the tests' failure.
    pub warnings: Vec<String>,
}

/// A function that may be at fault.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// Relative to the working folder.
    pub file: String,
    /// With the names of what encloses it, joined by dots.
    pub function: String,
    /// With its decorators and attributes.
    pub lines: LineSpan,
    /// Its share of the suspicion. The scores of all functions add up to 1.
    pub score: f64,
    /// What the score comes from.
    pub evidence: Evidence,
    /// Its file within the project, and that file's text.
    #[serde(skip)]
    pub(crate) source: (PathBuf, Arc<str>),
}

impl Places {
    /// Writes the best five as SARIF 2.1.0. It replaces no file but an earlier log of ours.
    pub fn save_sarif(&self, path: impl AsRef<Path>) -> Result<()> {
        let result = |(rank, place): (usize, &Place)| {
            let text =
                format!("`{}` has rank {rank} among the suspects, with a score of {:.2}.", place.function, place.score);
            RULE.result(if rank == 1 { "warning" } else { "note" }, &text, &place.file, place.lines)
        };
        RULE.save((1..=MOST_IN_SARIF).zip(&self.functions).map(result).collect(), path.as_ref())
    }
}
