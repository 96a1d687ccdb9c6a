//! A job's traces file, and the cases that it already holds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::calibration::trace::{FORMAT, Trace};
use crate::engine::model::Arithmetic;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::journal::{Journal, Line};

pub struct Output {
    path: PathBuf,
    journal: Journal,
    /// Each finished case's rows, by id, without their measurements.
    done: HashMap<String, Vec<Trace>>,
}

impl Output {
    pub fn open(path: &Path) -> Result<Self> {
        let mut done = HashMap::new();
        let mut rows = Vec::new();
        let journal = Journal::open(path, "a trace that `run` wrote", |line| {
            let Ok(Trace {
                format: Some(FORMAT),
                id: Some(id),
                job: job @ Some(_),
                status,
                labels,
                error,
                rank,
                candidates,
                provenance,
                ..
            }) = files::parse_json(line)
            else {
                return Line::Foreign;
            };
            rows.push(Trace { job, status, labels, error, provenance, ..Trace::default() });
            if rank < candidates {
                return Line::Continued;
            }
            done.insert(id, std::mem::take(&mut rows));
            Line::Last
        })?;
        Ok(Self { path: path.into(), journal, done })
    }

    /// The case's rows, if it is done. Rows from other input or settings are an error: mixing them would corrupt a fit.
    pub fn recorded(&self, id: &str, job: &str, arithmetic: Arithmetic) -> Result<Option<&Vec<Trace>>> {
        let is_fast = |row: &Trace| {
            row.provenance.as_ref().and_then(|own| own.arithmetic.as_deref()) == Some(Arithmetic::Fast.name())
        };
        match self.done.get(id) {
            Some(rows) if rows.iter().any(|row| row.job.as_deref() != Some(job)) => Err(Error::file(
                &self.path,
                format!(
                    "its row `{id}` was made from another case, model or prompt, or with other settings for --allow-unchanged, \
                     --candidates, --max-tokens, --check, --no-text or the limits; use the same as before, or another output file"
                ),
            )),
            Some(rows) if arithmetic == Arithmetic::Exact && rows.iter().any(is_fast) => Err(Error::file(
                &self.path,
                format!("its row `{id}` was made with `--arithmetic fast`; use another output file for exact rows"),
            )),
            rows => Ok(rows),
        }
    }

    /// All the rows of one case.
    pub fn append(&mut self, traces: &[Trace]) -> Result<()> {
        self.journal.append(&traces.iter().map(Trace::to_line).collect::<String>())
    }
}
