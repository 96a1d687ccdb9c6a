//! Reading traces and users' own rows, with the file, line and field of any fault.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::fields::{Columns, Fields};
use super::{FORMAT, Trace, store, table};
use crate::support::error::{Error, Result};
use crate::support::files;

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
    /// What a user should know of how its file was read.
    pub remarks: Arc<[String]>,
    pub path: Arc<Path>,
    pub(super) line: usize,
}

impl Row {
    pub fn new(trace: Trace, ordinal: usize, path: Arc<Path>, line: usize) -> Self {
        Self { trace, ordinal, may_lack_label: false, remarks: Arc::default(), path, line }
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
            if store::is_store(path) {
                store::append_labelled_rows(path, &mut rows)?;
            } else {
                append_measured_rows(path, &files::read_data(path)?, &mut rows)?;
            }
        }
        Ok(Self { rows })
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut rows = Vec::new();
        append_measured_rows(path, text, &mut rows)?;
        Ok(Self { rows })
    }
}

/// Rows that need no measurements.
pub fn read_labels(path: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    append_rows(path, &files::read_data(path)?, &["id"], &mut rows)?;
    Ok(rows)
}

fn append_measured_rows(path: &Path, text: &str, rows: &mut Vec<Row>) -> Result<()> {
    let earlier = rows.len();
    append_rows(path, text, &["score", "logprobs"], rows)?;
    rows[earlier..].iter().try_for_each(|row| validate(&row.trace).map_err(|reason| row.error(reason)))
}

/// A table's header is the first row to name one of `key_columns`.
fn append_rows(path: &Path, text: &str, key_columns: &[&str], rows: &mut Vec<Row>) -> Result<()> {
    let lines: Vec<(usize, Cow<str>)> = match text.trim_start().chars().next() {
        Some('[') => {
            return Err(Error::file(path, "this is a JSON array; write one object on each line (jq -c '.[]')"));
        }
        Some('{') | None => {
            files::require_few_rows(path, files::numbered_lines(text).count())?;
            files::numbered_lines(text).map(|(number, line)| (number, line.into())).collect()
        }
        Some(_) => table::to_json_lines(path, text, key_columns)?
            .into_iter()
            .map(|(number, line)| (number, line.into()))
            .collect(),
    };
    if lines.is_empty() {
        return Err(Error::file(path, "it holds no rows"));
    }
    files::require_few_rows(path, rows.len() + lines.len())?;

    let mut columns = Columns::default();
    for (line, json) in &lines {
        files::require_short_row(path, *line, json.len())?;
        columns.observe(&fields(json).map_err(|reason| Error::row(path, *line, reason))?);
    }
    let shared: Arc<Path> = path.into();
    let remarks: Arc<[String]> = columns.remarks().into();
    rows.reserve(lines.len());
    for (ordinal, (line, json)) in (1..).zip(lines) {
        let trace = fields(&json).and_then(|fields| columns.trace(&fields));
        let trace = trace.map_err(|reason| Error::row(path, line, reason))?;
        rows.push(Row { remarks: remarks.clone(), ..Row::new(trace, ordinal, shared.clone(), line) });
    }
    Ok(())
}

/// Names the field, if `line` has a number that Python's `json` writes and JSON does not have.
pub fn not_finite(line: &str) -> Option<String> {
    static NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(\w+)"\s*:\s*(?:\[[^\]"]*?)?(-?Infinity|NaN)\s*([,\]}]|$)"#).expect("the pattern is valid")
    });
    NOT_FINITE.captures(line).map(|found| format!("field `{}`: {} is not a finite number", &found[1], &found[2]))
}

fn fields(line: &str) -> Result<Fields<'_>, String> {
    let fields: Fields = serde_json::from_str(line).map_err(|error| {
        // The slower parser names the field.
        let named = || files::parse_json::<serde_json::Map<_, _>>(line).err();
        not_finite(line).or_else(named).unwrap_or_else(|| error.to_string())
    })?;
    // A newer format may have changed any field, so its version is the only fault worth naming.
    fields.newer_format().map_or(Ok(fields), |version| {
        Err(format!(
            "field `format`: this is version {version}, and this release reads up to {FORMAT}; upgrade calibrev"
        ))
    })
}

/// One row by itself.
pub fn parse_row(json: &str) -> Result<Trace, String> {
    let fields = fields(json)?;
    let mut columns = Columns::default();
    columns.observe(&fields);
    columns.trace(&fields).and_then(|trace| validate(&trace).map(|()| trace))
}

/// A row of our store, whose fields were sorted out before it was kept.
pub(super) fn parse_stored(json: &str) -> Result<Trace, String> {
    fields(json)?;
    files::parse_json(json).and_then(|trace| validate(&trace).map(|()| trace))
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
