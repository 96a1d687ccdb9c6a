//! Reading traces and users' own rows, with the file, line and field of any fault.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{FORMAT, Labels, Trace, store, table};
use crate::error::{Error, Result};
use crate::files;

/// Rows to fit, apply or evaluate a calibrator on.
pub struct Traces {
    pub(crate) rows: Vec<Row>,
}

pub(crate) struct Row {
    pub trace: Trace,
    /// Among its file's rows, from 1. Unlike the line, it does not depend on titles or empty lines.
    pub ordinal: usize,
    /// Callers label a store's rows as they please, so one without the label in question is left out, and is no fault.
    pub may_lack_label: bool,
    pub(super) path: Arc<Path>,
    pub(super) line: usize,
}

impl Row {
    pub fn new(trace: Trace, ordinal: usize, path: Arc<Path>, line: usize) -> Self {
        Self { trace, ordinal, may_lack_label: false, path, line }
    }

    /// Its own id, or else its place in its file.
    pub fn id(&self) -> String {
        self.trace.id.clone().unwrap_or_else(|| self.ordinal.to_string())
    }

    pub fn error(&self, reason: impl ToString) -> Error {
        Error::row(&self.path, self.line, reason)
    }
}

impl Traces {
    /// Reads files of JSON Lines or CSV, and the labelled rows of a server's store. `-` is stdin.
    pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut rows = Vec::new();
        for path in paths {
            let path = path.as_ref();
            let is_store = store::is_store(path);
            rows.extend(if is_store {
                store::labelled_rows(path)?
            } else {
                Self::parse(path, &files::read_data(path)?)?.rows
            });
        }
        Ok(Self { rows })
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self> {
        let rows = parse_rows(path, text, &["score", "logprobs"])?;
        for row in &rows {
            validate(&row.trace).map_err(|reason| row.error(reason))?;
        }
        Ok(Self { rows })
    }
}

/// Rows that need no measurements.
pub fn read_labels(path: &Path) -> Result<Vec<Row>> {
    parse_rows(path, &files::read_data(path)?, &["id"])
}

/// A table's header is the first row to name one of `key_columns`.
fn parse_rows(path: &Path, text: &str, key_columns: &[&str]) -> Result<Vec<Row>> {
    let lines: Vec<(usize, Cow<str>)> = match text.trim_start().chars().next() {
        Some('[') => {
            return Err(Error::file(path, "this is a JSON array; write one object on each line (jq -c '.[]')"));
        }
        Some('{') | None => files::numbered_lines(text).map(|(number, line)| (number, line.into())).collect(),
        Some(_) => table::to_json_lines(path, text, key_columns)?
            .into_iter()
            .map(|(number, line)| (number, line.into()))
            .collect(),
    };
    if lines.is_empty() {
        return Err(Error::file(path, "it holds no rows"));
    }
    let shared: Arc<Path> = path.into();
    let is_table = !text.trim_start().starts_with('{');
    let row = |(ordinal, (line, text)): (usize, (usize, Cow<str>))| {
        let trace = parse(&text).map_err(|reason| match reason.rsplit_once(" at column ") {
            // The column is one of the JSON that we made of the row.
            Some((cause, _)) if is_table => Error::row(path, line, cause),
            _ => Error::row(path, line, reason),
        })?;
        Ok(Row::new(trace, ordinal, shared.clone(), line))
    };
    (1..).zip(lines).map(row).collect()
}

#[derive(serde::Deserialize)]
struct Versioned {
    format: u64,
}

/// Names the field, if `line` has a number that Python's `json` writes and JSON does not have.
pub fn not_finite(line: &str) -> Option<String> {
    static NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(\w+)"\s*:\s*(?:\[[^\]"]*?)?(-?Infinity|NaN)\s*([,\]}]|$)"#).expect("the pattern is valid")
    });
    NOT_FINITE.captures(line).map(|found| format!("field `{}`: {} is not a finite number", &found[1], &found[2]))
}

fn parse(line: &str) -> Result<Trace, String> {
    // A newer format may have changed any field, so its version is the only fault worth naming.
    let version = serde_json::from_str::<Versioned>(line).ok().map(|row| row.format);
    if let Some(version) = version.filter(|&version| version > FORMAT.into()) {
        return Err(format!(
            "field `format`: this is version {version}, and this release reads up to {FORMAT}; upgrade calibrev"
        ));
    }
    let mut trace: Trace = files::parse_json(line).map_err(|reason| not_finite(line).unwrap_or(reason))?;
    // Our failed rows have no measurements. Beside one, `error` is the user's own note.
    trace.error = trace.error.filter(|error| !error.is_empty() && trace.logprobs.is_none() && trace.score.is_none());
    if trace.labels.is_none() && trace.format.is_none() {
        trace.labels = Some(files::parse_json(line)?).filter(|labels| *labels != Labels::default());
    }
    Ok(trace)
}

/// One row by itself.
pub fn parse_row(json: &str) -> Result<Trace, String> {
    parse(json).and_then(|trace| validate(&trace).map(|()| trace))
}

fn validate(trace: &Trace) -> Result<(), String> {
    if trace.error.is_some() {
        return Ok(());
    }
    if trace
        .embedding
        .as_ref()
        .is_some_and(|embedding| embedding.is_empty() || embedding.iter().any(|value| !value.is_finite()))
    {
        return Err("field `embedding`: it is empty, or a number in it is too large".into());
    }
    // Our own revision stays whole even where its tokens could not be scored.
    if trace.format.is_some() && trace.status.is_some() && !trace.is_scored() {
        return Ok(());
    }
    let Some(logprobs) = &trace.logprobs else {
        return trace.score.map(drop).ok_or("field `logprobs` or `score` is missing".into());
    };
    if logprobs.is_empty() {
        return Err("field `logprobs`: it is empty".into());
    }
    if let Some(index) = logprobs.iter().position(|&logprob| logprob > 0.0) {
        return Err(format!("field `logprobs[{index}]`: {} is positive, so it is no log-probability", logprobs[index]));
    }
    let Some(attention) = &trace.attention else { return Ok(()) };
    if attention.len() != logprobs.len() {
        return Err(format!("field `attention`: {} values for {} log-probabilities", attention.len(), logprobs.len()));
    }
    match attention.iter().position(|mass| !(0.0..=1.0).contains(mass)) {
        Some(index) => Err(format!("field `attention[{index}]`: {} is not between 0 and 1", attention[index])),
        None => Ok(()),
    }
}
