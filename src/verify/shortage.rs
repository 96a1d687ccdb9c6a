//! Tells a machine that ran short of space or processes from code that failed. Any code can print such a complaint,
//! so the words only make us look.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use rustix::process::{Resource, getrlimit};

use super::pattern;
use crate::support::error::{Error, Result};

/// It fails unless there is room for this many processes at once.
pub const FORKING: &str = "n=0; while [ $n -lt 32 ]; do sleep 9 & n=$((n + 1)); done";
/// With less, a run may have failed for want of space without saying so.
const LEAST_BYTES: u64 = 1 << 20;
/// A compiler that runs out of space removes what it had written.
const TIGHT_BYTES: u64 = 256 << 20;
const LEAST_FILES: u64 = 16;

static NO_SPACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)no space left|quota exceeded|\bENOSPC\b|\bEDQUOT\b"));
static TOO_LARGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)file too large|file size limit exceeded|\bEFBIG\b"));
static STARVED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)(cannot|can't|unable to|failed to) (fork|spawn|(start|create) (new |native )*thread)|\bv?fork(: | failed)",
        r"|resource temporarily unavailable|\bEAGAIN\b|pthread_create|uv_thread_create|too many open files in system",
        r"|killed signal terminated program",
    ))
});

/// What is free on the disk that holds a folder.
#[derive(Clone, Copy)]
pub struct Room {
    bytes: u64,
    files: u64,
}

impl Room {
    pub fn at(folder: &Path) -> Self {
        let Ok(disk) = rustix::fs::statvfs(folder) else { return Self { bytes: u64::MAX, files: u64::MAX } };
        // Some file systems count neither.
        Self {
            bytes: if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) },
            files: if disk.f_files == 0 { u64::MAX } else { disk.f_favail },
        }
    }
}

pub fn is_claimed(output: &str) -> bool {
    NO_SPACE.is_match(output) || is_starved(output)
}

pub fn is_starved(output: &str) -> bool {
    STARVED.is_match(output)
}

/// Fails if a run that did not pass lacked space. One that wrote over `most_bytes` has itself to blame.
pub fn require_space(folder: &Path, before: Room, output: &str, most_bytes: u64) -> Result<()> {
    let after = Room::at(folder);
    let needed = if NO_SPACE.is_match(output) { TIGHT_BYTES } else { LEAST_BYTES };
    let is_greedy = before.bytes.saturating_sub(after.bytes) > most_bytes;
    let is_over_quota = || NO_SPACE.is_match(output) && !takes_more(folder);
    if !is_greedy && (after.bytes < needed || after.files < LEAST_FILES || is_over_quota()) {
        let disk = folder.parent().unwrap_or(folder).display();
        return Err(Error::Temporary(format!(
            "cannot run the checks: no space is left in {disk}; make room there, or set TMPDIR to another folder"
        )));
    }
    if getrlimit(Resource::Fsize).current.is_some_and(|most| most < TIGHT_BYTES) && TOO_LARGE.is_match(output) {
        return Err(Error::Check("the tests ran into the limit on a file's size; raise `ulimit -f`".into()));
    }
    Ok(())
}

/// A quota does not show in what is free.
fn takes_more(folder: &Path) -> bool {
    let probe = tempfile::NamedTempFile::new_in(folder);
    probe.is_ok_and(|probe| std::fs::write(probe.path(), vec![1; LEAST_BYTES as usize]).is_ok())
}
