//! The traces file of a job: appended to a whole row at a time, and taken up again after a kill.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files;
use crate::trace::{FORMAT, Trace};

/// How each of our rows starts. Anything else in the file is not ours to cut or extend.
const ROW_OPENING: &[u8] = br#"{"format":"#;

pub struct Journal {
    path: PathBuf,
    file: File,
    /// The rows that are already there, by id, without their measurements.
    done: HashMap<String, Trace>,
}

impl Journal {
    /// Holds a lock on the file for as long as it lives.
    pub fn open(path: &Path) -> Result<Self> {
        files::require_named(path)?;
        let failed = |error: std::io::Error| Error::file(path, error);
        let mut file = File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        if !file.metadata().map_err(failed)?.is_file() {
            return Err(Error::file(path, "traces must go to a regular file, so that the job can resume"));
        }
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::file(path, "another job is writing to it"),
            TryLockError::Error(error) => failed(error),
        })?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(failed)?;

        let tail_start = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let tail = &bytes[tail_start..];
        let looks_ours = tail.starts_with(ROW_OPENING) || ROW_OPENING.starts_with(tail);
        let is_torn = looks_ours && serde_json::from_slice::<serde::de::IgnoredAny>(tail).is_err();
        let whole = if is_torn { &bytes[..tail_start] } else { &bytes };

        let mut done = HashMap::new();
        for (line, text) in files::numbered_lines(&String::from_utf8_lossy(whole)) {
            match files::parse_json(text) {
                Ok(Trace { format: Some(FORMAT), id: Some(id), job: job @ Some(_), status, labels, error, .. }) => {
                    done.insert(id, Trace { job, status, labels, error, ..Trace::default() })
                }
                _ => {
                    return Err(Error::row(
                        path,
                        line,
                        "this is not a trace that `run` wrote; choose another output file",
                    ));
                }
            };
        }
        if is_torn {
            file.set_len(whole.len() as u64).map_err(failed)?;
        } else {
            file.write_all(b"\n").map_err(failed)?;
        }
        Ok(Self { path: path.into(), file, done })
    }

    /// The case's row, if it is done. One from other input or settings is an error: mixing them would corrupt a fit.
    pub fn recorded(&self, id: &str, job: &str) -> Result<Option<&Trace>> {
        match self.done.get(id) {
            Some(row) if row.job.as_deref() != Some(job) => Err(Error::file(
                &self.path,
                format!(
                    "its row `{id}` was made from another case, model or prompt, or with other settings for --allow-unchanged, \
                     --max-tokens, --check, --no-text or the limits; use the same as before, or another output file"
                ),
            )),
            row => Ok(row),
        }
    }

    pub fn append(&mut self, trace: &Trace) -> Result<()> {
        let written = self.file.write_all(trace.to_line().as_bytes()).and_then(|()| self.file.sync_data());
        written.map_err(|error| Error::file(&self.path, error))
    }
}
