//! Reading traces and users' own rows, with the file, line and field of any fault.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use super::columns::plain_name;
use super::fields::{Columns, LABELS};
use super::parse::{fields, validate};
use super::{Row, store, table};
use crate::support::error::{Error, Result};
use crate::support::files;

/// Rows to fit, apply or evaluate a calibrator on.
pub struct Traces {
    pub(crate) rows: Vec<Row>,
}

impl Traces {
    /// Reads files of JSON Lines or CSV, and the labelled rows of a server's store. `-` is stdin.
    pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        Self::read_with_columns(paths, &[])
    }

    /// Also reads these numeric columns of your own, which a fit then takes as features beside ours.
    ///
    /// To apply or measure a calibrator, give it [`Calibrator::columns`](crate::Calibrator::columns).
    pub fn read_with_columns(paths: impl IntoIterator<Item = impl AsRef<Path>>, columns: &[String]) -> Result<Self> {
        let features = feature_names(columns)?;
        let mut rows = Vec::new();
        for path in paths {
            let path = path.as_ref();
            if store::is_store(path) {
                store::append_labelled_rows(path, &mut rows)?;
            } else {
                append_measured_rows(path, &files::read_data(path)?, &features, &mut rows)?;
            }
        }
        Self::having(rows, &features)
    }

    /// As [`Traces::read_with_columns`], for a file's text that is at hand. Errors call it `name`.
    pub fn from_text(name: &str, text: &str, columns: &[String]) -> Result<Self> {
        let features = feature_names(columns)?;
        let mut rows = Vec::new();
        append_measured_rows(name.as_ref(), text, &features, &mut rows)?;
        Self::having(rows, &features)
    }

    fn having(rows: Vec<Row>, features: &[String]) -> Result<Self> {
        let has = |row: &Row, name: &String| row.trace.own_columns.as_ref().is_some_and(|own| own.contains_key(name));
        if let Some(absent) = features.iter().find(|name| !rows.iter().any(|row| has(row, name))) {
            return Err(Error::Input(format!(
                "no row has a number in the column `{absent}`, which is to be a feature"
            )));
        }
        Ok(Self { rows })
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut rows = Vec::new();
        append_measured_rows(path, text, &[], &mut rows)?;
        Ok(Self { rows })
    }
}

fn feature_names(columns: &[String]) -> Result<Vec<String>> {
    let features: Vec<String> = columns.iter().map(|name| plain_name(name)).collect();
    match features.iter().find(|name| *name == "correct" || LABELS.contains(&name.as_str())) {
        Some(label) => Err(Error::Input(format!("`{label}` is a label, so it cannot be a feature"))),
        None => Ok(features),
    }
}

/// Rows that need no measurements.
pub fn read_labels(path: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    append_rows(path, &files::read_data(path)?, &["id"], &[], &mut rows)?;
    Ok(rows)
}

fn append_measured_rows(path: &Path, text: &str, features: &[String], rows: &mut Vec<Row>) -> Result<()> {
    let earlier = rows.len();
    append_rows(path, text, &["score", "logprobs"], features, rows)?;
    rows[earlier..].iter().try_for_each(|row| validate(&row.trace).map_err(|reason| row.error(reason)))
}

/// A table's header is the first row to name one of `key_columns`.
fn append_rows(path: &Path, text: &str, key_columns: &[&str], features: &[String], rows: &mut Vec<Row>) -> Result<()> {
    let lines: Vec<(usize, Cow<str>)> = match text.trim_start().chars().next() {
        Some('[') => {
            return Err(Error::file(path, "this is a JSON array; write one object on each line (jq -c '.[]')"));
        }
        Some('{') | None => {
            files::require_few_rows(path, files::numbered_lines(text).count())?;
            files::numbered_lines(text).map(|(number, line)| (number, line.into())).collect()
        }
        Some(_) => table::to_json_lines(path, text, key_columns, features)?
            .into_iter()
            .map(|(number, line)| (number, line.into()))
            .collect(),
    };
    if lines.is_empty() {
        return Err(Error::file(path, "it holds no rows"));
    }
    files::require_few_rows(path, rows.len() + lines.len())?;

    let mut columns = Columns::with_features(features);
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
