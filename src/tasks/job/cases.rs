//! Reading data sets, and dealing them out to shards.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;

use super::staging::Staging;
use crate::edit::Case;
use crate::support::error::{Error, Result};
use crate::support::files;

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
}

impl JobCase {
    pub fn group(&self) -> &str {
        self.case.group.as_deref().unwrap_or(&self.id)
    }

    /// Says in which case the checks could not run.
    pub fn naming(&self, error: Error) -> Error {
        if let Error::Check(reason) = error { Error::Check(format!("case `{}`: {reason}", self.id)) } else { error }
    }
}

/// Reads and checks every case, whatever the shard, so that a fault shows before any model time is spent.
pub fn read(paths: &[impl AsRef<Path>], shard: Shard) -> Result<Vec<JobCase>> {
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
            let mut case: Case = files::parse_json(text).map_err(|reason| Error::row(path, line, reason))?;
            case.validate().map_err(|error| Error::row(path, line, error))?;
            let staging: Staging = files::parse_json(text).map_err(|reason| Error::row(path, line, reason))?;
            staging.validate(&case).map_err(|reason| Error::row(path, line, reason))?;
            let id = case.id.get_or_insert_with(|| format!("{dataset}/{ordinal}")).clone();
            if let Some((first_path, first_line)) = seen.insert(id.clone(), (path, line)) {
                let first = first_path.display();
                return Err(Error::row(
                    path,
                    line,
                    format!("field `id`: `{id}` is already used in {first}, line {first_line}"),
                ));
            }
            cases.push(JobCase { id, dataset: dataset.to_string(), case, staging });
        }
    }
    Ok(cases.into_iter().skip(shard.index).step_by(shard.count).collect())
}
