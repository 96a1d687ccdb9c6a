//! Replies that say what to replace: SEARCH/REPLACE blocks and diffs.
//!
//! Models miscount lines, so a change is placed by its text, and must fit exactly one place.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::NoEdit;
use super::fences::{self, Block};
use crate::edit::source::{Language, indent, margin};

static SEARCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(<{4,}|[<-]{3,} ?SEARCH\b)"));
static DIVIDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*={4,9}\s*$"));
static REPLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(>{4,}(\s*$| ?\w)|[>+]{3,} ?REPLACE\b)"));
static HUNK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^@@(?: -(\d+)| |$)"));
static FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\+\+\+ \S|\*\*\* (Update|Add|Delete) File: )"));
static PREAMBLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(--- \S|diff |index [0-9a-f]+\.\.|\*\*\* (Begin|End) |\\ No newline)"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[derive(Default)]
struct Change<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// The line of the file at which it claims to start, from 1.
    line: Option<usize>,
}

#[derive(Default)]
pub struct Patch<'a> {
    changes: Vec<Change<'a>>,
    /// The lines of the reply that spell it.
    pub written: Vec<Range<usize>>,
}

/// The lines of the code that is revised, which tell a marker from the user's own text.
pub struct Known<'a> {
    exact: HashSet<&'a str>,
    trimmed: HashSet<&'a str>,
}

impl<'a> Known<'a> {
    pub fn new(original: &'a str) -> Self {
        let exact = original.lines().map(str::trim_end).collect();
        Self { exact, trimmed: original.lines().map(str::trim).collect() }
    }

    pub fn has(&self, line: &str) -> bool {
        self.trimmed.contains(line.trim())
    }

    fn has_exactly(&self, line: &str) -> bool {
        self.exact.contains(line.trim_end())
    }
}

/// Whether a line belongs to the notation of a patch.
pub fn is_marker(line: &str) -> bool {
    [&SEARCH, &REPLACE, &HUNK, &FILE].iter().any(|marker| marker.is_match(line))
}

impl<'a> Patch<'a> {
    /// `None` if the reply holds none.
    pub fn find(text: &'a str, known: &Known, language: &Language) -> Result<Option<Self>, NoEdit> {
        let mut patch = Self::default();
        patch.add_replacements(text, known)?;
        if patch.changes.is_empty() {
            let blocks = Some(fences::blocks(text)).filter(|blocks| !blocks.is_empty());
            let blocks = blocks.unwrap_or(vec![Block::unfenced(0..text.len())]);
            let diffs: Vec<_> = blocks.iter().filter(|block| is_diff(text, block, known, language)).collect();
            let lines: Vec<_> = diffs.iter().map(|block| block.lines(text)).collect();
            let files: HashSet<_> =
                lines.iter().flatten().map(|(_, line)| line).filter(|line| FILE.is_match(line)).collect();
            if files.len() > 1 {
                return Err(NoEdit::SeveralFiles);
            }
            lines.into_iter().for_each(|lines| patch.add_hunks(lines, known));
            patch.changes.retain(|change| change.old != change.new);
            if patch.changes.is_empty() && !diffs.is_empty() {
                return Err(NoEdit::BrokenPatch);
            }
        }
        Ok(Some(patch).filter(|patch| !patch.changes.is_empty()))
    }

    /// Whether any of its lines lies within these bytes of the reply.
    pub fn touches(&self, bytes: &Range<usize>) -> bool {
        self.written.iter().any(|line| bytes.contains(&line.start))
    }

    /// The lines that it says are there now.
    pub fn replaced(&self) -> String {
        self.changes.iter().flat_map(|change| &change.old).flat_map(|line| [line, "\n"]).collect()
    }

    /// The lines of `original` with every change made. `first_line` is the number that its first has in the file.
    pub fn apply(&self, original: &str, first_line: usize) -> Result<Vec<String>, NoEdit> {
        let lines: Vec<&str> = original.lines().collect();
        let mut placed = Vec::new();
        for change in &self.changes {
            placed.push(change.place(&lines, first_line)?);
        }
        placed.sort_by_key(|(place, _)| place.start);
        placed.dedup();
        let mut revised = Vec::new();
        let mut copied = 0;
        for (place, new) in placed {
            let between = lines.get(copied..place.start).ok_or(NoEdit::MisplacedPatch)?;
            revised.extend(between.iter().map(|line| line.to_string()).chain(new));
            copied = place.end;
        }
        revised.extend(lines[copied..].iter().map(|line| line.to_string()));
        Ok(revised)
    }

    fn add_replacements(&mut self, text: &'a str, known: &Known) -> Result<(), NoEdit> {
        let mut open: Option<(Change, bool)> = None;
        for (place, line) in fences::lines(text, 0) {
            match &mut open {
                None if SEARCH.is_match(line) && !known.has(line) => open = Some((Change::default(), false)),
                None => continue,
                Some((_, is_divided @ false)) if DIVIDER.is_match(line) => *is_divided = true,
                Some((_, true)) if REPLACE.is_match(line) => self.changes.extend(open.take().map(|(change, _)| change)),
                // Which of two dividers is the real one is anyone's guess.
                Some(_) if DIVIDER.is_match(line) || SEARCH.is_match(line) => return Err(NoEdit::BrokenPatch),
                Some((change, false)) => change.old.push(line),
                Some((change, true)) => change.new.push(line),
            }
            self.written.push(place);
        }
        open.map_or(Ok(()), |_| Err(NoEdit::BrokenPatch))
    }

    fn add_hunks(&mut self, lines: Vec<(Range<usize>, &'a str)>, known: &Known) {
        let has_header = lines.iter().any(|(_, line)| HUNK.is_match(line));
        let is_marked = |line: &str| line.starts_with(['+', '-']) && !known.has_exactly(line);
        // Some models leave out the space that stands before an unchanged line.
        let mut unchanged = lines.iter().map(|(_, line)| *line).filter(|line| !is_marked(line) && known.has(line));
        let has_gutter =
            unchanged.all(|line| line.is_empty() || known.has_exactly(line.strip_prefix(' ').unwrap_or("\n")));
        let mut change = (!has_header).then(Change::default);
        for (place, line) in lines {
            let is_heading = FILE.is_match(line) || (PREAMBLE.is_match(line) && !known.has(&line[1..]));
            if let Some(header) = HUNK.captures(line) {
                let line = header.get(1).and_then(|number| number.as_str().parse().ok());
                self.changes.extend(change.replace(Change { line, ..Change::default() }));
            } else if let Some(change) = change.as_mut().filter(|_| !is_heading) {
                match line.split_at_checked(1) {
                    Some(("-", rest)) if has_gutter || is_marked(line) => change.old.push(rest),
                    Some(("+", rest)) if has_gutter || is_marked(line) => change.new.push(rest),
                    Some((" ", rest)) if has_gutter => change.keep(rest),
                    _ => change.keep(line),
                }
            }
            self.written.push(place);
        }
        self.changes.extend(change);
    }
}

impl<'a> Change<'a> {
    fn keep(&mut self, line: &'a str) {
        self.old.push(line);
        self.new.push(line);
    }

    /// The lines that it replaces, and their replacement.
    fn place(&self, lines: &[&str], first_line: usize) -> Result<(Range<usize>, Vec<String>), NoEdit> {
        let mut old = &self.old[..];
        let mut new = &self.new[..];
        while let ([old_rest @ .., ""], [new_rest @ .., ""]) = (old, new) {
            old = old_rest;
            new = new_rest;
        }
        let first_filled = old.iter().position(|line| !line.trim().is_empty()).ok_or(NoEdit::MisplacedPatch)?;
        let fits = |start: usize, is_same: &dyn Fn(&str, &str) -> bool| {
            lines[start..].iter().zip(old).all(|(own, quoted)| is_same(own.trim_end(), quoted.trim_end()))
        };
        // A quote may have lost or gained indentation, but then all of its lines have.
        let shift = |start: usize| (margin(lines[start + first_filled]), margin(old[first_filled]));
        let fits_shifted =
            |&start: &usize| fits(start, &|own, quoted| Some(own) == shifted(quoted, shift(start)).as_deref());
        let starts = 0..(lines.len() + 1).saturating_sub(old.len());
        let exact: Vec<usize> = starts.clone().filter(|&start| fits(start, &|own, quoted| own == quoted)).collect();
        let found = if exact.is_empty() { starts.filter(fits_shifted).collect() } else { exact };
        let claimed = self.line.and_then(|line| line.checked_sub(first_line)).filter(|start| found.contains(start));
        let start = claimed.or(found.first().copied().filter(|_| found.len() == 1)).ok_or(NoEdit::MisplacedPatch)?;
        let new: Option<_> = new.iter().map(|line| shifted(line, shift(start))).collect();
        Ok((start..start + old.len(), new.ok_or(NoEdit::MisplacedPatch)?))
    }
}

/// `line` moved from the margin `quoted` to the margin `own`. `None` if it has too little indentation to give up.
fn shifted(line: &str, (own, quoted): (&str, &str)) -> Option<String> {
    match own.strip_suffix(quoted) {
        _ if line.trim().is_empty() => Some(String::new()),
        Some(gained) => Some(format!("{gained}{line}")),
        None => line.strip_prefix(quoted.strip_suffix(own)?).map(str::to_owned),
    }
}

fn is_diff(text: &str, block: &Block, known: &Known, language: &Language) -> bool {
    let lines = block.lines(text);
    let new_lines = || lines.iter().map(|(_, line)| *line).filter(|line| !known.has(line));
    let is_itself_a_diff = known.exact.iter().any(|line| HUNK.is_match(line));
    if is_itself_a_diff || new_lines().next().is_none() {
        return false;
    }
    let is_labelled = ["diff", "patch", "udiff"].contains(&block.label.to_lowercase().as_str());
    let has_header = new_lines().any(|line| HUNK.is_match(line) || FILE.is_match(line));
    let removes =
        new_lines().any(|line| line.strip_prefix('-').is_some_and(|rest| indent(rest) < rest.len() && known.has(rest)));
    let adds = new_lines().any(|line| line.starts_with('+'));
    let is_context = |line: &str| line.strip_prefix(' ').is_some_and(|rest| known.has_exactly(rest));
    let only_adds = lines.iter().all(|(_, line)| line.is_empty() || line.starts_with('+') || is_context(line));
    // In prose and in YAML, a dash before an old line makes a list of it.
    let may_be_a_list = language.may_be_prose() || ["yaml", "yml"].contains(&language.name());
    has_header || (removes && (adds || is_labelled || !may_be_a_list)) || (adds && (is_labelled || only_adds))
}
