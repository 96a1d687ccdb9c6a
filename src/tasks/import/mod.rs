//! `import`: other engines' saved replies, and users' own rows, as traces.

mod labels;
mod responses;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::calibration;
use crate::calibration::trace::{FORMAT, Origin, Provenance, Row, Status, Trace, Traces};
use crate::engine::response::{self, Choice, Response};
use crate::search::{SentenceEmbedder, reported};
use crate::support::error::{Error, Result};
use crate::support::files;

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
    /// Embed only with files that are already in the cache.
    pub offline: bool,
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
        let mut traces = Traces { rows: Vec::new() };
        let mut warnings = BTreeSet::new();
        for path in inputs.iter().map(AsRef::as_ref) {
            let text = files::read_data(path)?;
            traces.rows.extend(match responses::find(path, &text)? {
                Some(responses) => response_rows(path, responses, &mut warnings)?,
                None => Traces::parse(path, &text)?.rows,
            });
            files::require_few_rows(path, traces.rows.len())?;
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
            calibration::embed_texts(&mut traces, &SentenceEmbedder { offline: options.offline })?;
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

/// How many of a file's replies give cause for each doubt.
#[derive(Default)]
struct Doubts {
    fenced: usize,
    unfenced: usize,
    guessed: usize,
    unaligned: usize,
    echoing: usize,
}

impl Doubts {
    fn warnings(&self, path: &Path) -> impl Iterator<Item = String> {
        let counts = [
            (
                if self.fenced > 0 { self.unfenced } else { 0 },
                "have no code fence though others do, so prose may be scored",
            ),
            (self.guessed, "have several fenced blocks; the longest that is no shell command is scored"),
            (self.unaligned, "have tokens that do not add up to their text, and so no scores"),
            (self.echoing, "echo a prompt of unknown length, which is scored with them"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        counts.map(move |(count, doubt)| format!("{}: {count} replies {doubt}", path.display()))
    }
}

fn response_rows(path: &Path, responses: Vec<(usize, Value)>, warnings: &mut BTreeSet<String>) -> Result<Vec<Row>> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_alone = responses.len() == 1;
    let mut rows = Vec::new();
    let mut doubts = Doubts::default();
    for (ordinal, (line, value)) in (1..).zip(responses) {
        let Response { id, model, choices } =
            response::read(&value).map_err(|reason| Error::row(path, line, reason))?;
        let id = id.unwrap_or_else(|| if is_alone { stem.to_string() } else { format!("{stem}/{ordinal}") });
        let heading = Trace {
            id: Some(id.clone()),
            group: Some(id.clone()),
            provenance: model.map(provenance),
            ..Trace::default()
        };
        let traces = match choices {
            Err(reason) => vec![Trace { error: Some(reason), ..heading }],
            Ok(choices) => {
                let named = |index: usize| if choices.len() == 1 { id.clone() } else { format!("{id}#{index}") };
                let trace = |(index, choice)| {
                    choice_trace(choice, Trace { id: Some(named(index)), ..heading.clone() }, &mut doubts)
                };
                choices.iter().enumerate().map(trace).collect()
            }
        };
        rows.extend(traces.into_iter().map(|trace| Row::new(trace, ordinal, path.into(), line)));
    }
    warnings.extend(doubts.warnings(path));
    Ok(rows)
}

fn choice_trace(choice: &Choice, heading: Trace, doubts: &mut Doubts) -> Trace {
    let code = match reported::message(choice).code() {
        Ok(code) => code,
        Err(reason) => return Trace { error: Some(reason.to_string()), ..heading },
    };
    let tokens = reported::tokens_of(choice, std::slice::from_ref(&code.bytes));
    doubts.fenced += usize::from(code.is_fenced);
    doubts.unfenced += usize::from(!code.is_fenced);
    doubts.guessed += usize::from(code.is_guess);
    doubts.unaligned += usize::from(tokens.is_none());
    doubts.echoing += usize::from(choice.holds_prompt);
    Trace {
        status: Some(if code.is_cut_off { Status::Truncated } else { Status::Changed }),
        logprobs: tokens.map(|tokens| tokens.into_iter().map(|(token, _)| token.logprob).collect()),
        text: Some(choice.text[code.bytes].into()),
        ..heading
    }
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
        arithmetic: None,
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
