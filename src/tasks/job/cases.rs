//! Reading data sets, and dealing them out to shards.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;

use super::mined::{MinedCase, MinedRequest, MinedTests};
use super::staging::Staging;
use crate::edit::Case;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::verify::{History, Suite, Tester};

/// Shard `I/N` takes every Nth case from the Ith, counting from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err(Error::Input(format!("`{text}` is not a shard; write I/N with I from 0 to N-1"))),
        }
    }
}

/// A case with what a job knows of it. Nothing else of its line is kept, so nothing else can decide its rows.
#[derive(Clone)]
pub struct JobCase {
    pub id: String,
    /// The name of its file, without the extension.
    pub dataset: String,
    pub case: Case,
    pub staging: Staging,
    /// Set for a case that `mine` made.
    pub mined: Option<MinedTests>,
}

impl JobCase {
    pub fn group(&self) -> &str {
        self.case.group.as_deref().unwrap_or(&self.id)
    }

    /// Whether tests can label it.
    pub fn has_tests(&self) -> bool {
        self.mined.is_some() || self.case.labelling_tests().is_some()
    }

    /// The project's tests for a mined case, and otherwise those in `tests`, with `code` as the original.
    pub fn suite<'a>(&self, tester: &'a Tester, code: &str, tests: Option<&'a str>) -> Result<Option<Suite<'a>>> {
        match &self.mined {
            Some(mined) => Ok(Some(Suite::of_project(mined.project(tester, code)?))),
            None => tests.map(|tests| Suite::new(tester, &self.case.language(), code, tests)).transpose(),
        }
    }

    /// Fails for a mined case whose tests do not pass here even with the fix, since every label would then be false.
    pub fn require_sound(&self, suite: &mut Suite) -> Result<()> {
        let Some(fixed) = self.mined.as_ref().and(self.case.reference()) else { return Ok(()) };
        let checked = suite.test(fixed)?;
        let unsound = || {
            let advice = "check the project's packages, and the limits and flags that `mine` had";
            Error::Input(format!(
                "its tests do not pass here even with the fix ({}); {advice}:\n{}",
                checked.verdict,
                checked.tail()
            ))
        };
        checked.passed().then_some(()).ok_or_else(unsound)
    }

    /// The case as the model gets it, once its code is the one to repair.
    pub fn stage(&self, case: Case, tester: Option<&Tester>) -> Result<Case> {
        let Some(tester) = tester.filter(|_| self.staging.runs_tests() || self.mined.is_some()) else {
            return Ok(case);
        };
        let Some(mut suite) = self.suite(tester, &case.code, self.staging.tests(&self.case))? else { return Ok(case) };
        self.require_sound(&mut suite)?;
        if self.staging.runs_tests() { self.staging.stage(case, &suite.test_original()?) } else { Ok(case) }
    }

    /// Says in which case the checks could not run.
    pub fn naming(&self, error: Error) -> Error {
        if let Error::Check(reason) = error { Error::Check(format!("case `{}`: {reason}", self.id)) } else { error }
    }
}

/// Reads and checks every case, whatever the shard, so that a fault shows before any model time is spent.
///
/// Mined cases are of the `project`, or else of the working folder's repository.
pub fn read(paths: &[impl AsRef<Path>], shard: Shard, project: Option<&Path>) -> Result<Vec<JobCase>> {
    let mut cases = Vec::new();
    let mut seen = HashMap::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let dataset = path.file_stem().unwrap_or_default().to_string_lossy();
        let text = files::read_data(path)?;
        if text.trim().is_empty() {
            return Err(Error::file(path, "it holds no cases"));
        }
        files::require_few_rows(path, cases.len() + files::numbered_lines(&text).count())?;
        for (ordinal, (line, text)) in (1..).zip(files::numbered_lines(&text)) {
            if !text.starts_with('{') {
                return Err(Error::row(path, line, "cases are JSON Lines: one object on each line"));
            }
            let (mut case, staging, mined) =
                read_row(text, project).map_err(|reason| Error::row(path, line, reason))?;
            // A planted bug is far easier than a real one, so their rows must stay apart.
            let dataset =
                mined.as_ref().map_or(dataset.to_string(), |mined| format!("{dataset}-{}", mined.case.source));
            let id = case.id.get_or_insert_with(|| format!("{dataset}/{ordinal}")).clone();
            if let Some((first_path, first_line)) = seen.insert(id.clone(), (path, line)) {
                let first = first_path.display();
                return Err(Error::row(
                    path,
                    line,
                    format!("field `id`: `{id}` is already used in {first}, line {first_line}"),
                ));
            }
            cases.push(JobCase { id, dataset, case, staging, mined });
        }
    }
    Ok(cases.into_iter().skip(shard.index).step_by(shard.count).collect())
}

fn read_row(text: &str, project: Option<&Path>) -> Result<(Case, Staging, Option<MinedTests>), String> {
    if MinedCase::is_meant(text) {
        let history = History::open(project).map_err(|error| format!("a mined case needs its project: {error}"))?;
        let mined = MinedTests { case: files::parse_json(text)?, history };
        let request: MinedRequest = files::parse_json(text)?;
        let case = mined
            .to_case(&request)
            .map_err(|error| format!("{error}; run this in the project that was mined, or see --project"))?;
        return Ok((case, Staging::in_function(&mined.case.function, request.shows_failure()), Some(mined)));
    }
    let case: Case = files::parse_json(text)?;
    case.validate().map_err(|error| error.to_string())?;
    let staging: Staging = files::parse_json(text)?;
    staging.validate(&case)?;
    Ok((case, staging, None))
}
