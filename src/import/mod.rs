//! `import`: other engines' saved replies, and users' own rows, as traces.

pub(crate) mod code;
mod labels;
pub(crate) mod reply;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::trace::{self, FORMAT, Origin, Provenance, Row, Status, Trace, Traces};
use crate::{calibrate, files};
use code::{Code, Layout};
use reply::Reply;

/// How rows are imported. Start from `ImportOptions::default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// JSON Lines or CSV with `id` and `correct`, and perhaps `group`.
    pub labels: Option<PathBuf>,
    /// The task that the rows belong to.
    pub task: Option<String>,
    /// Store each text's embedding, so that local fits need not compute it again.
    pub embed: bool,
    /// Leave the text out, after any embedding.
    pub no_text: bool,
}

/// What an import wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// How many were written, the failed ones included.
    pub rows: usize,
    /// Requests that failed or gave no code. They are kept as rows with an `error`.
    pub failed: usize,
    /// Doubts about the replies or the labels.
    pub warnings: Vec<String>,
}

/// Marks the files that an import may replace.
const IMPORTED: &str = "\"imported\":true";

impl Traces {
    /// Converts saved replies of OpenAI, vLLM, llama.cpp or Ollama, or your own rows, and writes them atomically to `output`.
    pub fn import(inputs: &[impl AsRef<Path>], output: impl AsRef<Path>, options: &ImportOptions) -> Result<Imported> {
        let (mut traces, mut warnings) = (Traces { rows: Vec::new() }, BTreeSet::new());
        for path in inputs.iter().map(AsRef::as_ref) {
            let text = files::read_data(path)?;
            traces.rows.extend(match replies(path, &text)? {
                Some(replies) => reply_rows(path, replies, &mut warnings)?,
                None => Traces::parse(path, &text)?.rows,
            });
        }
        if let Some(path) = &options.labels {
            let mut ids = HashSet::new();
            if let Some(row) = traces.rows.iter().find(|row| !ids.insert(row.id())) {
                return Err(row.error(format!("the id `{}` is used twice, so its label is ambiguous", row.id())));
            }
            warnings.extend(labels::join(path, &mut traces.rows)?);
        }
        warnings.extend(warnings_about(&traces));
        if options.embed {
            calibrate::embed_texts(&mut traces)?;
        }
        let line = |row: &Row| {
            let mut trace = Trace { format: Some(FORMAT), imported: Some(true), ..row.trace.clone() };
            trace.task = options.task.clone().or(trace.task);
            if options.no_text {
                trace.strip_text();
            }
            trace.to_line()
        };
        files::replace_own(
            output.as_ref(),
            &traces.rows.iter().map(line).collect::<String>(),
            IMPORTED,
            "an earlier import",
        )?;
        let failed = traces.rows.iter().filter(|row| row.trace.error.is_some()).count();
        Ok(Imported { rows: traces.rows.len(), failed, warnings: warnings.into_iter().collect() })
    }
}

/// Each reply with its line, or `None` for a file of users' own rows. Replies may be spread over lines, or listed in an array.
fn replies(path: &Path, text: &str) -> Result<Option<Vec<(usize, Value)>>> {
    if text.trim_start().starts_with("data:") {
        return Err(Error::file(path, "this is a stream of events; save whole replies, with `stream` off"));
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut replies, mut line, mut counted) = (Vec::<(usize, Value)>::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let values = match stream.next() {
            Some(Ok(Value::Array(values))) => values,
            Some(Ok(value)) => vec![value],
            Some(Err(error)) if !replies.is_empty() || text.contains("\"logprob\"") => {
                let faulty = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
                return Err(Error::row(path, error.line(), trace::not_finite(faulty).unwrap_or(error.to_string())));
            }
            Some(Err(_)) | None => return Ok(Some(replies).filter(|replies| !replies.is_empty())),
        };
        for value in values {
            match replies.last_mut() {
                None if !reply::is_reply(&value) => return Ok(None),
                _ if !reply::is_reply(&value) => {
                    return Err(Error::row(path, line, "this is not an engine's reply, as the file's first value is"));
                }
                Some((_, unfinished)) if unfinished["done"] == false => continue_stream(unfinished, value),
                _ => replies.push((line, value)),
            }
        }
    }
}

/// Ollama streams by default: one object for each token, until one says `done`.
fn continue_stream(reply: &mut Value, mut chunk: Value) {
    let parts = [reply["logprobs"].take(), chunk["logprobs"].take()];
    if parts.iter().any(Value::is_array) {
        chunk["logprobs"] =
            parts.into_iter().filter_map(|part| serde_json::from_value::<Vec<Value>>(part).ok()).flatten().collect();
    }
    *reply = chunk;
}

fn reply_rows(path: &Path, replies: Vec<(usize, Value)>, warnings: &mut BTreeSet<String>) -> Result<Vec<Row>> {
    let (stem, is_alone) = (path.file_stem().unwrap_or_default().to_string_lossy(), replies.len() == 1);
    let (mut rows, mut layouts) = (Vec::new(), Vec::new());
    for (ordinal, (line, value)) in (1..).zip(replies) {
        let Reply { id, model, completions } = reply::read(&value).map_err(|reason| Error::row(path, line, reason))?;
        let id = id.unwrap_or_else(|| if is_alone { stem.to_string() } else { format!("{stem}/{ordinal}") });
        let heading = Trace {
            id: Some(id.clone()),
            group: Some(id.clone()),
            provenance: model.map(provenance),
            ..Trace::default()
        };
        let traces = match completions {
            Err(reason) => vec![Trace { error: Some(reason), ..heading }],
            Ok(completions) => {
                if completions.iter().any(|completion| completion.holds_prompt) {
                    warnings.insert("some replies echo a prompt of unknown length, which is scored with them".into());
                }
                let named = |index: usize| if completions.len() == 1 { id.clone() } else { format!("{id}#{index}") };
                let trace = |(index, completion): (usize, &reply::Completion)| {
                    let code = code::extract(&completion.tokens);
                    layouts.push(code.layout);
                    code_trace(code, completion.truncated, Trace { id: Some(named(index)), ..heading.clone() })
                };
                completions.iter().enumerate().map(trace).collect()
            }
        };
        rows.extend(traces.into_iter().map(|trace| Row::new(trace, ordinal, path.into(), line)));
    }
    let [unfenced, unclear] =
        [Layout::Unfenced, Layout::Unclear].map(|layout| layouts.iter().filter(|own| **own == layout).count());
    if 0 < unfenced && unfenced < layouts.len() {
        warnings.insert(format!(
            "{}: {unfenced} replies have no code fence though others do, so prose may be scored",
            path.display()
        ));
    }
    if unclear > 0 {
        warnings.insert(format!(
            "{}: {unclear} replies have several or oddly placed fences; the first block is scored",
            path.display()
        ));
    }
    Ok(rows)
}

fn code_trace(Code { text, tokens, .. }: Code, truncated: bool, heading: Trace) -> Trace {
    let logprobs: Vec<f64> = tokens.iter().map(|token| token.logprob).collect();
    if logprobs.is_empty() {
        return Trace { error: Some("the reply holds no code".into()), ..heading };
    }
    let status = if truncated { Status::Truncated } else { Status::Changed };
    Trace { status: Some(status), logprobs: Some(logprobs), text: Some(text), ..heading }
}

/// A reply names its model and nothing else, so that is all that a calibrator can check.
fn provenance(model: String) -> Provenance {
    let unknown = || "unknown".to_owned();
    Provenance {
        model,
        revision: unknown(),
        weights: unknown(),
        prompt: "imported".into(),
        origin: Origin::Generated,
        device: unknown(),
        precision: unknown(),
    }
}

fn warnings_about(traces: &Traces) -> Vec<String> {
    let count = |has: &dyn Fn(&Trace) -> bool| traces.rows.iter().filter(|row| has(&row.trace)).count();
    let is_flat = |logprobs: &Vec<f64>| logprobs.len() > 2 && logprobs[1..].iter().all(|&logprob| logprob == 0.0);
    let notes = [
        (
            count(&|trace| trace.logprobs.as_ref().is_some_and(is_flat)),
            "are exactly 0 after their first token; the engine probably dropped probabilities while speculating",
        ),
        (
            count(&|trace| trace.logprobs.is_some() && trace.attention.is_none()),
            "have no attention, which only our own engine gives, so the two attention scores are unavailable",
        ),
        (
            count(&|trace| {
                trace.is_changed() && trace.correct.is_none() && trace.labels.unwrap_or_default() == Default::default()
            }),
            "have no label; `fit` and `evaluate` need --labels",
        ),
    ];
    notes.into_iter().filter(|(rows, _)| *rows > 0).map(|(rows, note)| format!("{rows} rows {note}")).collect()
}
