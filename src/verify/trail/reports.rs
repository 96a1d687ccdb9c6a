//! Coverage reports that a test command wrote, in LCOV's format or Go's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::frame::file_meant;
use crate::support::error::Result;
use crate::verify::checkout::Checkout;
use crate::verify::tester::read_log;

const NAMES: [&str; 8] = [
    "lcov.info",
    "coverage/lcov.info",
    "coverage.lcov",
    "coverage.info",
    "coverage.out",
    "cover.out",
    "c.out",
    "coverage.txt",
];
/// A file's time may lag behind the clock.
const LAG: Duration = Duration::from_millis(20);
/// No block of Go is this long, and a report is written by the tests.
const LONGEST_BLOCK: usize = 10_000;

/// The lines that ran, by file. A report from before `start` is of other code.
pub fn read(checkout: &Checkout, start: SystemTime) -> Result<BTreeMap<PathBuf, BTreeSet<usize>>> {
    let folder = checkout.mirror.copy.join(checkout.root.working_folder());
    let is_fresh = |path: &Path| {
        path.symlink_metadata()
            .is_ok_and(|file| file.is_file() && file.modified().is_ok_and(|time| time + LAG >= start))
    };
    let Some(path) = NAMES.iter().map(|name| folder.join(name)).find(|path| is_fresh(path)) else {
        return Ok(BTreeMap::new());
    };
    let text = read_log(&path)?;
    let by_name = if text.starts_with("mode: ") { of_go(&text) } else { of_lcov(&text) };
    Ok(by_name.into_iter().filter_map(|(name, lines)| Some((file_meant(checkout, name)?, lines))).collect())
}

fn of_lcov(text: &str) -> BTreeMap<&str, BTreeSet<usize>> {
    let mut files: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    let mut name = "";
    for entry in text.lines() {
        name = entry.strip_prefix("SF:").unwrap_or(name);
        let Some((line, count)) = entry.strip_prefix("DA:").and_then(|rest| rest.split_once(',')) else { continue };
        files.entry(name).or_default().extend(line.parse::<usize>().ok().filter(|_| !count.starts_with('0')));
    }
    files
}

/// An entry is `FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT`.
fn of_go(text: &str) -> BTreeMap<&str, BTreeSet<usize>> {
    let mut files: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    for (name, block) in text.lines().filter_map(|entry| entry.rsplit_once(':')) {
        let numbers: Vec<usize> = block.split(['.', ',', ' ']).filter_map(|number| number.parse().ok()).collect();
        if let [first, _, last, _, _, count] = numbers[..] {
            files.entry(name).or_default().extend((first..=last).take(if count > 0 { LONGEST_BLOCK } else { 0 }));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_give_the_lines_that_ran() {
        let lcov = "TN:\nSF:a.js\nFN:1,f\nDA:1,10\nDA:2,0\nDA:3,1,abc\nend_of_record\nSF:b.js\nDA:1,0\nend_of_record\n";
        assert_eq!(of_lcov(lcov), BTreeMap::from([("a.js", BTreeSet::from([1, 3])), ("b.js", BTreeSet::new())]));
        let go = "mode: set\nexample.org/m/a.go:3.24,5.2 1 1\nexample.org/m/a.go:7.24,9.2 1 0\n";
        assert_eq!(of_go(go), BTreeMap::from([("example.org/m/a.go", BTreeSet::from([3, 4, 5]))]));
    }
}
