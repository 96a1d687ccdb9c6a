//! The output of a long job: appended to in whole rows, and taken up again after a kill.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files;

/// How each of our rows starts. Anything else in the file is not ours to cut or extend.
const ROW_OPENING: &[u8] = br#"{"format":"#;

/// What a line that is already in the file turns out to be.
pub enum Line {
    /// It completes what one call of [`Journal::append`] wrote.
    Last,
    /// More lines belong with it. If they are missing, it is cut.
    Continued,
    Foreign,
}

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Shows `read` each line that is there, and holds a lock on the file for as long as it lives. `row` names what it holds.
    pub fn open(path: &Path, row: &str, mut read: impl FnMut(&str) -> Line) -> Result<Self> {
        files::require_named(path)?;
        let failed = |error: std::io::Error| Error::file(path, error);
        let mut file = File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        if !file.metadata().map_err(failed)?.is_file() {
            return Err(Error::file(path, "the output must be a regular file, so that the job can resume"));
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
        let whole = String::from_utf8_lossy(if is_torn { &bytes[..tail_start] } else { &bytes });

        let mut kept = 0;
        for (line, text) in files::numbered_lines(&whole) {
            match read(text) {
                Line::Last => kept = text.as_ptr().addr() - whole.as_ptr().addr() + text.len(),
                Line::Continued => {}
                Line::Foreign => {
                    return Err(Error::row(path, line, format!("this is not {row}; choose another output")));
                }
            }
        }
        let ending: &[u8] = if kept == 0 { b"" } else { b"\n" };
        if bytes.get(kept..) != Some(ending) {
            file.set_len(kept as u64).and_then(|()| file.write_all(ending)).map_err(failed)?;
        }
        Ok(Self { path: path.into(), file })
    }

    pub fn append(&mut self, lines: &str) -> Result<()> {
        let written = self.file.write_all(lines.as_bytes()).and_then(|()| self.file.sync_data());
        written.map_err(|error| Error::file(&self.path, error))
    }
}
