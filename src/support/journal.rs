//! The output of a long job: appended to in whole rows, and taken up again after a kill.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use crate::support::error::{Error, Result};
use crate::support::files;

/// How each of our rows starts. Anything else in the file is not ours to cut or extend.
const ROW_OPENING: &[u8] = br#"{"format":"#;

/// What a line that is already in the file turns out to be.
pub enum Line {
    /// The line completes what one call of [`Journal::append`] wrote.
    Last,
    /// More lines belong with this line. If they are missing, it is cut.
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
        let failed = |error: std::io::Error| files::write_error(path, error);
        let mut file = File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        if !file.metadata().map_err(failed)?.is_file() {
            return Err(Error::file(path, "the output must be a regular file, so that the job can resume"));
        }
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::file(path, "another job is writing to it"),
            TryLockError::Error(error) => failed(error),
        })?;

        let mut reader = BufReader::new(&file);
        let mut bytes = Vec::new();
        let mut length = 0;
        let mut kept = 0;
        let mut lacks_line_end = false;
        for line in 1.. {
            bytes.clear();
            let mut row_reader = (&mut reader).take(files::LONGEST_ROW as u64 + 1);
            length += row_reader.read_until(b'\n', &mut bytes).map_err(|error| Error::file(path, error))? as u64;
            files::require_short_row(path, line, bytes.len())?;
            if is_torn(&bytes) {
                break;
            }
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}').trim();
            match (!text.is_empty()).then(|| read(text)) {
                Some(Line::Last) => {
                    kept = length;
                    lacks_line_end = !bytes.ends_with(b"\n");
                }
                Some(Line::Continued) | None => {}
                Some(Line::Foreign) => {
                    return Err(Error::row(path, line, format!("this is not {row}; choose another output")));
                }
            }
        }
        if kept < length {
            file.set_len(kept).map_err(failed)?;
        }
        if lacks_line_end {
            file.write_all(b"\n").map_err(failed)?;
        }
        Ok(Self { path: path.into(), file })
    }

    pub fn append(&mut self, lines: &str) -> Result<()> {
        let written = self.file.write_all(lines.as_bytes()).and_then(|()| self.file.sync_data());
        written.map_err(|error| files::write_error(&self.path, error))
    }
}

/// Whether a line is the part of one of our rows, perhaps empty, that a kill or a full disk left at the file's end.
fn is_torn(line: &[u8]) -> bool {
    let looks_ours = line.starts_with(ROW_OPENING) || ROW_OPENING.starts_with(line);
    looks_ours && !line.ends_with(b"\n") && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err()
}
