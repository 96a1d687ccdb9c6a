//! A case that `mine` made. It names a commit whose tests pass, and the text of one function with which they fail.

use std::fmt;
use std::path::{Component, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::edit::Case;
use crate::edit::source::{LineSpan, Source};
use crate::support::error::{Error, Result};
use crate::verify::{Checkout, History, Project, Tester};

/// Where a mined bug comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BugSource {
    /// A commit that changes one function and its tests, undone
    History,
    /// A tested function as the model writes it, without seeing its body
    Rewrite,
    /// A tested function with one operator or constant changed
    Mutation,
}

impl fmt::Display for BugSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MinedCase {
    pub format: u32,
    pub id: String,
    pub group: String,
    pub source: BugSource,
    pub commit: String,
    /// Within the repository, as is the folder in which the test command runs.
    pub file: PathBuf,
    pub folder: PathBuf,
    pub function: String,
    /// The function's, at the commit.
    pub lines: LineSpan,
    /// What takes their place.
    pub bug: String,
    pub test: String,
    /// For the reader. Both are known for pytest and unittest only.
    pub failing_tests: Vec<String>,
    /// Those that fail even without the bug, and are left out.
    pub ignored_tests: Vec<String>,
}

impl MinedCase {
    pub const FORMAT: u32 = 1;

    /// Whether a line of a cases file is meant as one.
    pub fn is_meant(line: &str) -> bool {
        #[derive(Deserialize)]
        struct Fields {
            code: Option<IgnoredAny>,
            commit: Option<IgnoredAny>,
        }
        serde_json::from_str(line).is_ok_and(|Fields { code, commit }| code.is_none() && commit.is_some())
    }

    pub fn is_planted(&self) -> bool {
        self.source != BugSource::History
    }

    /// The file with the bug, from its text at the commit.
    pub fn planted_in(&self, fixed: &str) -> Result<String> {
        self.with_function(fixed, &self.bug)
    }

    fn with_function(&self, fixed: &str, function: &str) -> Result<String> {
        let source = Source::new(fixed);
        Ok(source.splice(source.code_lines(Some(self.lines))?, function))
    }
}

/// What a user may add to a mined case's line, to ask for other than a repair in view of the failure.
#[derive(Default, Deserialize)]
pub struct MinedRequest {
    instruction: Option<String>,
    candidates: Option<usize>,
    /// What takes the bug's place, to be scored.
    revision: Option<String>,
    show_failure: Option<bool>,
}

impl MinedRequest {
    /// `score` is never told of a failure, so rows for its calibrator must not be.
    pub fn shows_failure(&self) -> bool {
        self.show_failure.unwrap_or(self.revision.is_none())
    }
}

/// A mined case, and the repository that it is of.
#[derive(Clone)]
pub struct MinedTests {
    pub case: MinedCase,
    pub history: History,
}

impl MinedTests {
    pub fn to_case(&self, request: &MinedRequest) -> Result<Case> {
        let MinedCase { format, id, group, commit, file, folder, lines, bug, .. } = &self.case;
        if *format != MinedCase::FORMAT {
            return Err(Error::Input(format!("its format is {format}, which needs a later calibrev")));
        } else if !file.components().chain(folder.components()).all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::Input("its `file` and `folder` must lie within the repository".into()));
        }
        let fixed = self.history.text(commit, file)?;
        let first = lines.numbers().start() - 1;
        let case = Case {
            id: Some(id.clone()),
            group: Some(group.clone()),
            lines: Some(LineSpan::of(first..first + bug.lines().count().max(1))),
            reference: Some(fixed.clone()),
            instruction: request.instruction.clone(),
            candidates: request.candidates,
            revision: request.revision.as_ref().map(|text| self.case.with_function(&fixed, text)).transpose()?,
            ..Case::of_file(file, self.case.planted_in(&fixed)?)
        };
        case.validate().map(|()| case)
    }

    /// It has a copy of its own. A job's default limits suit a short program, so they give way to a project's.
    pub fn project(&self, like: &Tester, original: &str) -> Result<Project> {
        let MinedCase { commit, file, folder, test, ignored_tests, .. } = &self.case;
        let tester = Tester::new(like.limits.for_a_project(), &like.confinement)?.stopped_by(&like.interrupt);
        let mut history = self.history.clone();
        history.root.here = history.root.path.join(folder);
        let checkout = Checkout::at_commit(tester.into(), &history, commit, vec![file.clone()])?;
        Ok(Project::within(&checkout.ignoring(ignored_tests)?, file, original, test))
    }
}
