//! Reading and writing users' files.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// The bytes of a file, or of stdin for `-`.
fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    if path.is_dir() {
        return Err(Error::file(path, "this is a folder, not a file"));
    }
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::copy(&mut io::stdin(), &mut bytes)
    } else {
        fs::File::open(path).and_then(|mut file| io::copy(&mut file, &mut bytes))
    };
    read.map_err(|error| Error::file(path, error))?;
    Ok(bytes)
}

/// Program text, byte for byte: it may be written back, so nothing is converted.
pub fn read_code(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::row(path, line, "this is not UTF-8 text; save the file as UTF-8")
    })
}

/// A data file's text, without its byte-order mark. It may be packed with gzip.
pub fn read_data(path: &Path) -> Result<String> {
    let mut bytes = read_bytes(path)?;
    if MultiGzDecoder::new(&bytes[..]).header().is_some() {
        let unpacked = io::copy(&mut MultiGzDecoder::new(&std::mem::take(&mut bytes)[..]), &mut bytes);
        unpacked.map_err(|error| Error::file(path, format!("cannot unpack it: {error}")))?;
    }
    decode_data(&bytes)
        .ok_or_else(|| Error::file(path, "this is not UTF-8 text; save it as UTF-8, or a spreadsheet as `CSV UTF-8`"))
}

pub fn decode_data(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

/// Reads a file that holds one JSON value.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(&read_data(path)?).map_err(|reason| Error::file(path, reason))
}

/// Parses JSON, naming the field at fault.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| {
        // Within a row of JSON Lines the parser's "line 1" would contradict the file's line number.
        let cause = error.inner().to_string().replace(" at line 1 column", " at column");
        match error.path().to_string().as_str() {
            "." | "?" => cause,
            field => format!("field `{field}`: {cause}"),
        }
    })?;
    parser.end().map_err(|_| "more text follows the JSON value")?;
    Ok(value)
}

/// The lines that hold something, numbered from 1.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = similar::DiffableStr::tokenize_lines(text);
    // Files joined with `cat` carry a byte-order mark in front of each part.
    (1..)
        .zip(lines.into_iter().map(|line| line.trim_start_matches('\u{feff}').trim()))
        .filter(|(_, line)| !line.is_empty())
}

/// `-` stands for stdin, and would otherwise become a file of that name.
pub fn require_named(output: &Path) -> Result<()> {
    if output == Path::new("-") { Err(Error::Input("the output must be a file, not `-`".into())) } else { Ok(()) }
}

/// Replaces a file in one step, keeping its permissions and any symbolic link to it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    require_named(path)?;
    let write = || -> io::Result<()> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        let mut temporary = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
        if let Ok(existing) = fs::metadata(&target) {
            if !existing.is_file() || existing.permissions().readonly() {
                return Err(io::Error::other("it is read-only or not a regular file"));
            }
            temporary.as_file().set_permissions(existing.permissions())?;
        }
        temporary.write_all(bytes)?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target)?;
        Ok(())
    };
    write().map_err(|error| Error::file(path, format!("cannot write: {error}")))
}

/// Writes atomically, unless that would replace a file without our `marker`: a slip in a command must not destroy its input.
pub fn replace_own(path: &Path, text: &str, marker: &str, kind: &str) -> Result<()> {
    require_replaceable(path, |old| old.contains(marker), kind)?;
    write_atomically(path, text.as_bytes())
}

pub fn require_replaceable(path: &Path, is_ours: impl Fn(&str) -> bool, kind: &str) -> Result<()> {
    require_named(path)?;
    let holds_something = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    if holds_something && !read_data(path).is_ok_and(|old| is_ours(&old)) {
        return Err(Error::file(path, format!("it exists and is not {kind}; delete it or choose another output file")));
    }
    Ok(())
}

pub fn json_line(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("what we store is plain data") + "\n"
}
