//! One line of JSON as a trace, or the field that is at fault.

use std::sync::LazyLock;

use regex::Regex;

use super::fields::{Columns, Fields};
use super::{FORMAT, Trace};
use crate::support::files;

/// Names the field, if `line` has a number that Python's `json` writes and JSON does not have.
pub fn not_finite(line: &str) -> Option<String> {
    static NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(\w+)"\s*:\s*(?:\[[^\]"]*?)?(-?Infinity|NaN)\s*([,\]}]|$)"#).expect("the pattern is valid")
    });
    NOT_FINITE.captures(line).map(|found| format!("field `{}`: {} is not a finite number", &found[1], &found[2]))
}

pub(super) fn fields(line: &str) -> Result<Fields<'_>, String> {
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
pub fn parse_row(json: &str, features: &[String]) -> Result<Trace, String> {
    let fields = fields(json)?;
    let mut columns = Columns::with_features(features);
    columns.observe(&fields);
    columns.trace(&fields).and_then(|trace| validate(&trace).map(|()| trace))
}

/// A row of our store, whose fields were sorted out before it was kept.
pub(super) fn parse_stored(json: &str) -> Result<Trace, String> {
    fields(json)?;
    files::parse_json(json).and_then(|trace| validate(&trace).map(|()| trace))
}

pub(super) fn validate(trace: &Trace) -> Result<(), String> {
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
