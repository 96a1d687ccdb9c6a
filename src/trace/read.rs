//! Reading traces and users' own rows, with the file, line and field of any fault.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{FORMAT, Labels, Trace, table};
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
    path: Arc<Path>,
    line: usize,
}

impl Row {
    pub fn error(&self, reason: impl ToString) -> Error {
        Error::row(&self.path, self.line, reason)
    }
}

impl Traces {
    /// Reads files of JSON Lines or CSV. `-` is stdin.
    pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut rows = Vec::new();
        for path in paths {
            rows.extend(read_file(path.as_ref())?);
        }
        Ok(Self { rows })
    }
}

fn read_file(path: &Path) -> Result<Vec<Row>> {
    let text = files::read_data(path)?;
    let lines: Vec<(usize, String)> = match text.trim_start().chars().next() {
        Some('[') => {
            return Err(Error::file(path, "this is a JSON array; write one object on each line (jq -c '.[]')"));
        }
        Some('{') | None => files::numbered_lines(&text).map(|(number, line)| (number, line.to_owned())).collect(),
        Some(_) => table::to_json_lines(path, &text)?,
    };
    if lines.is_empty() {
        return Err(Error::file(path, "it holds no rows"));
    }
    let shared: Arc<Path> = path.into();
    let row = |(ordinal, (line, text)): (usize, (usize, String))| {
        let trace = parse(&text).map_err(|reason| Error::row(path, line, reason))?;
        Ok(Row { trace, ordinal, path: shared.clone(), line })
    };
    (1..).zip(lines).map(row).collect()
}

fn parse(line: &str) -> Result<Trace, String> {
    /// Python's `json` writes these, and JSON has no such numbers.
    static NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(\w+)"\s*:\s*(?:\[[^\]"]*?)?(-?Infinity|NaN)\s*[,\]}]"#).expect("the pattern is valid")
    });

    // A newer format may have changed any field, so its version is the only fault worth naming.
    let version = serde_json::from_str::<serde_json::Value>(line).ok().and_then(|row| row["format"].as_u64());
    if let Some(version) = version.filter(|&version| version > FORMAT.into()) {
        return Err(format!(
            "field `format`: this is version {version}, and this release reads up to {FORMAT}; upgrade calibrev"
        ));
    }
    let mut trace: Trace = files::parse_json(line).map_err(|reason| match NOT_FINITE.captures(line) {
        Some(found) => format!("field `{}`: {} is not a finite number", &found[1], &found[2]),
        None => reason,
    })?;
    // Our failed rows have no measurements. Beside one, `error` is the user's own note.
    trace.error = trace.error.filter(|error| !error.is_empty() && trace.logprobs.is_none() && trace.score.is_none());
    if trace.labels.is_none() && trace.format.is_none() {
        trace.labels = Some(files::parse_json(line)?).filter(|labels| *labels != Labels::default());
    }
    if trace.error.is_none() {
        validate(&trace)?;
    }
    Ok(trace)
}

fn validate(trace: &Trace) -> Result<(), String> {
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
