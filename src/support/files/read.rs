//! Files, pipes and stdin, each read up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;
use serde::de::DeserializeOwned;

use crate::support::error::{Error, Result};

const MIB: usize = 1 << 20;
const CODE: Limit = Limit { bytes: 16 * MIB, of: "a file of code" };
const DIFF: Limit = Limit { bytes: 64 * MIB, of: "a diff" };
const DOCUMENT: Limit = Limit { bytes: 128 * MIB, of: "a calibrator or another JSON document" };
const DATA: Limit = Limit { bytes: 1024 * MIB, of: "a data file; split it into several" };
/// Rows pack to a tenth or so. Beyond both this ratio and `ALWAYS_UNPACKED`, a small file would take a machine's memory.
const MOST_EXPANSION: usize = 50;
const ALWAYS_UNPACKED: usize = 256 * MIB;
/// Room for the largest code, its revision and their diff.
pub const LONGEST_ROW: usize = 64 * MIB;
/// Each row takes about a kilobyte of memory, however short its line.
const MOST_ROWS: usize = 2_000_000;

#[derive(Clone, Copy)]
struct Limit {
    bytes: usize,
    of: &'static str,
}

impl Limit {
    fn exceeded(self) -> io::Error {
        io::Error::other(format!("it holds more than {} MiB, the limit for {}", self.bytes / MIB, self.of))
    }

    fn read(self, input: impl Read, expected: usize) -> io::Result<Vec<u8>> {
        let mut input = input.take(self.bytes as u64);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(expected)?;
        input.read_to_end(&mut bytes)?;
        let is_whole = bytes.len() < self.bytes || input.into_inner().read(&mut [0])? == 0;
        if is_whole { Ok(bytes) } else { Err(self.exceeded()) }
    }
}

/// The bytes of a file, or of stdin for `-`.
fn read_bytes(path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
    let file = if path == "-" { io::stdin().as_fd().try_clone_to_owned()?.into() } else { File::open(path)? };
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("this is a folder, not a file"));
    }
    if metadata.len() > limit.bytes as u64 {
        return Err(limit.exceeded());
    }
    // Nobody types more into a terminal, and other devices never end.
    let limit = if metadata.file_type().is_char_device() { Limit { of: "a device", ..CODE } } else { limit };
    limit.read(file, metadata.len() as usize)
}

/// Program text, byte for byte: it may be written back, so nothing is converted.
pub fn read_code(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path, CODE).map_err(|error| Error::file(path, error))?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::row(path, line, "this is not UTF-8 text; save the file as UTF-8")
    })
}

/// A diff's text, without its byte-order mark. It may quote files in any encoding, so other bytes are replaced.
pub fn read_diff(path: &Path) -> Result<String> {
    let bytes = read_bytes(path, DIFF).map_err(|error| Error::file(path, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

/// A data file's text, without its byte-order mark. It may be packed with gzip.
pub fn read_data(path: &Path) -> Result<String> {
    read_text(path, DATA)
}

/// As [`read_data`], for a file that holds one value and so cannot grow as rows do.
pub fn read_document(path: &Path) -> Result<String> {
    read_text(path, DOCUMENT)
}

/// Reads a file that holds one JSON value.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    super::parse_json(&read_document(path)?).map_err(|reason| Error::file(path, reason))
}

fn read_text(path: &Path, limit: Limit) -> Result<String> {
    let mut bytes = read_bytes(path, limit).map_err(|error| Error::file(path, error))?;
    if MultiGzDecoder::new(&bytes[..]).header().is_some() {
        let plausible = ALWAYS_UNPACKED.max(MOST_EXPANSION * bytes.len());
        let by_size = Limit { bytes: plausible, of: "a packed file of this size; unpack it first" };
        let limit = if plausible < limit.bytes { by_size } else { limit };
        let unpacked = limit.read(MultiGzDecoder::new(&bytes[..]), 0);
        bytes = unpacked.map_err(|error| Error::file(path, format!("cannot unpack it: {error}")))?;
    }
    // Without a mark, the bytes become the text and need no copy.
    let text = if Encoding::for_bom(&bytes).is_some() { decode_data(&bytes) } else { String::from_utf8(bytes).ok() };
    text.ok_or_else(|| Error::file(path, "this is not UTF-8 text; save it as UTF-8, or a spreadsheet as `CSV UTF-8`"))
}

pub fn decode_data(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

/// The lines that hold something, numbered from 1. They end in LF, CRLF or CR.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Files joined with `cat` carry a byte-order mark in front of each part.
    (1..)
        .zip(text.lines().flat_map(|line| line.split('\r')))
        .map(|(number, line)| (number, line.trim_start_matches('\u{feff}').trim()))
        .filter(|(_, line)| !line.is_empty())
}

/// `count` takes in the rows of the files that were read before this one.
pub fn require_few_rows(path: &Path, count: usize) -> Result<()> {
    if count > MOST_ROWS {
        return Err(Error::file(path, format!("it takes the rows past the limit of {MOST_ROWS}; use a sample")));
    }
    Ok(())
}

pub fn require_short_row(path: &Path, line: usize, bytes: usize) -> Result<()> {
    if bytes > LONGEST_ROW {
        return Err(Error::row(
            path,
            line,
            format!("it is longer than {} MiB, the limit for a row", LONGEST_ROW / MIB),
        ));
    }
    Ok(())
}
