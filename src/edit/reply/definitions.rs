//! The names that lines bring in, by their first words. This serves for blocks that no grammar has seen.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::edit::source::{filled_lines, indent, words};

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(import |from \S+ import |use |#include|using |(const|let|var) .*\brequire\()"));
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(?:(?:pub|export|async|static) )*(?:def|class|function|func|fn|struct|type|const) (\w+)|^([A-Z_][A-Z0-9_]*) =",
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn names(line: &str) -> Vec<&str> {
    if IMPORT.is_match(line) {
        return words(line).skip(1).filter(|word| !["import", "from", "as", "require"].contains(word)).collect();
    }
    DEFINITION
        .captures(line)
        .and_then(|found| found.get(1).or(found.get(2)))
        .map(|name| name.as_str())
        .into_iter()
        .collect()
}

/// The names that a text brings in, if it does nothing else at its outermost level.
pub fn of_block(text: &str) -> Option<Vec<&str>> {
    let margin = filled_lines(text).map(indent).min()?;
    let is_frame = |line: &&str| line.trim_start().starts_with(['}', ')', '@', '#', '/']) && !IMPORT.is_match(line);
    let outermost = filled_lines(text).filter(|line| indent(line) == margin && !is_frame(line));
    let names: Option<Vec<_>> = outermost.map(|line| Some(names(line)).filter(|names| !names.is_empty())).collect();
    Some(names?.concat())
}

/// Whether `kept` uses a name that neither it nor `original` brings in, and that some other line of `reply` does.
pub fn is_half_an_edit(reply: &str, kept: &str, original: &str) -> bool {
    let known: HashSet<&str> = words(original).chain(kept.lines().flat_map(names)).collect();
    let unknown: HashSet<&str> = words(kept).filter(|word| !known.contains(word)).collect();
    reply.lines().flat_map(names).any(|name| unknown.contains(name))
}
