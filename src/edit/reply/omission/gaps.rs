//! The places where lines of code are gone, and what stands there now. This needs no grammar.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffOp};

use super::version::{Version, pattern};
use crate::edit::source::{ALTERED_COPY, indent, likeness, words};

/// How far ahead a line's former self is looked for.
const REACH: usize = 200;
/// One new line may do the work of this many old ones.
const CONDENSATION: usize = 4;

static DOTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.\.\.|…"));
static DOTTED_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(#+|//+|\{?/\*+|<!--|--|;+|%)\s*[(\[]?(\.\.\.|…)"));
static STUB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^((pass|\.\.\.|…)[,;]?\s*((#|//).*)?$|raise NotImplementedError|(todo|unimplemented)!\(|throw new NotImplemented)",
    )
});
/// Dots or nothing where a line once had a body or a list.
static HOLLOW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[\s,(\[{:](\.\.\.|…)\s*($|[,)\]};]|#|//|/\*|\*/)|(#|//|/\*)\s*(\.\.\.|…)|\)[^(){}]*\{\s*(/\*.*\*/)?\s*\}[,;]?$|:\s*pass\b",
    )
});

/// Lines are counted from 0.
#[derive(Default)]
pub struct Gap {
    /// Old lines of code that stand nowhere any more, altered or not.
    pub lost: Vec<usize>,
    /// The new lines in their place.
    inserted: Vec<usize>,
    /// An old line right above the gap, and its altered copy.
    altered_above: Option<(usize, usize)>,
    has_altered_below: bool,
}

pub struct Gaps<'a> {
    old: &'a Version<'a>,
    new: &'a Version<'a>,
    pub gaps: Vec<Gap>,
}

impl<'a> Gaps<'a> {
    /// `is_excused` names the old lines that may go. Lines are paired only if they have the same of `owners`, where those
    /// are known, since a line such as `return result` may stand in every function.
    pub fn new(
        old: &'a Version<'a>,
        new: &'a Version<'a>,
        owners: &[Vec<Option<usize>>; 2],
        is_excused: impl Fn(usize) -> bool,
    ) -> Self {
        let old_lines: Vec<usize> = code_lines(old, 0..old.lines.len()).collect();
        let new_lines = code_and_new_remarks(old, new);
        let keys = |version: &Version<'a>, lines: &[usize], owners: &[Option<usize>]| -> Vec<_> {
            lines.iter().map(|&line| (owners.get(line).copied(), version.lines[line].trim())).collect()
        };
        let old_keys = keys(old, &old_lines, &owners[0]);
        let mut operations =
            similar::capture_diff_slices(Algorithm::Myers, &old_keys, &keys(new, &new_lines, &owners[1]));
        operations.retain(|operation| !matches!(operation, DiffOp::Equal { .. }));

        let mut moved: HashMap<&str, usize> = HashMap::new();
        for line in operations.iter().flat_map(DiffOp::new_range) {
            *moved.entry(new.lines[new_lines[line]].trim()).or_default() += 1;
        }
        let mut gaps = Self { old, new, gaps: Vec::new() };
        for operation in operations {
            let mut is_moved = |line: usize| {
                moved.get_mut(old.lines[line].trim()).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
            };
            let gone: Vec<usize> = old_lines[operation.old_range()]
                .iter()
                .copied()
                .filter(|&line| !is_moved(line) && !is_excused(line))
                .collect();
            gaps.split(&gone, &new_lines[operation.new_range()]);
        }
        gaps
    }

    /// Cuts a rewritten stretch at the lines that were only altered, or only commented out.
    fn split(&mut self, mut gone: &[usize], inserted: &[usize]) {
        let mut gap = Gap::default();
        for &line in inserted {
            let text = self.new.lines[line].trim();
            let closeness = |old: usize| match self.old.lines[old].trim() {
                own if self.new.is_remark(line) => {
                    f64::from(u8::from(text.trim_start_matches(['#', '/', '-', ' ']).starts_with(own)))
                }
                own => likeness(own, text),
            };
            let scored = gone.iter().take(REACH).map(|&old| closeness(old)).enumerate();
            match scored.rev().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, closeness)| *closeness >= ALTERED_COPY) {
                Some((index, _)) => {
                    gap.lost.extend(&gone[..index]);
                    gap.has_altered_below = true;
                    let next = Gap { altered_above: Some((gone[index], line)), ..Gap::default() };
                    self.gaps.push(std::mem::replace(&mut gap, next));
                    gone = &gone[index + 1..];
                }
                None => gap.inserted.push(line),
            }
        }
        gap.lost.extend(gone);
        self.gaps.push(gap);
    }

    /// How many lines the gap has lost beyond what its new code could stand for.
    pub fn shortfall(&self, gap: &Gap) -> usize {
        gap.lost.len().saturating_sub(CONDENSATION * self.new_code(gap).count())
    }

    /// Whether anything was written or altered, besides what was lost.
    pub fn has_other_changes(&self) -> bool {
        self.gaps.iter().any(|gap| !gap.inserted.is_empty() || gap.altered_above.is_some())
    }

    /// The new lines of code that resemble no old one, and those that are altered copies.
    pub fn written_lines(&self) -> (HashSet<usize>, HashSet<usize>) {
        let fresh = self.gaps.iter().flat_map(|gap| self.new_code(gap)).collect();
        (fresh, self.gaps.iter().filter_map(|gap| Some(gap.altered_above?.1)).collect())
    }

    /// Dots that stand for code. Nothing that an instruction asks excuses those.
    pub fn has_dots(&self, gap: &Gap) -> bool {
        let inserted = || gap.inserted.iter().map(|&line| (line, self.new.lines[line].trim()));
        let is_dotted =
            |(line, text): (usize, &str)| (self.new.is_remark(line) || STUB.is_match(text)) && DOTS.is_match(text);
        inserted().any(|(_, text)| DOTTED_COMMENT.is_match(text))
            || (self.lacks_code(gap) && inserted().any(is_dotted))
            || self.hollow_lines(gap).any(|text| DOTS.is_match(text))
    }

    /// A remark or a stub that stands where code stood, and belongs to no new code.
    pub fn has_stand_in(&self, gap: &Gap) -> bool {
        // Two lines may have become one, with a comment that says why.
        let has_code = self.new_code(gap).next().is_some() || (gap.has_altered_below && gap.lost.len() == 1);
        let is_stand_in = |&line: &usize| match self.new.lines[line].trim() {
            // Doing nothing may be the fix of one line, but not of a function.
            text if text.starts_with("pass") && STUB.is_match(text) => gap.lost.len() > 1 || self.follows_heading(line),
            text if STUB.is_match(text) => true,
            _ => self.new.is_remark(line) && !(has_code && self.introduces_code(line)),
        };
        (self.lacks_code(gap) && gap.inserted.iter().any(is_stand_in)) || self.hollow_lines(gap).next().is_some()
    }

    fn lacks_code(&self, gap: &Gap) -> bool {
        let lost = gap.lost.iter().filter(|&&line| !STUB.is_match(self.old.lines[line].trim()));
        lost.count() > self.new_code(gap).count()
    }

    fn new_code(&self, gap: &Gap) -> impl Iterator<Item = usize> {
        gap.inserted
            .iter()
            .copied()
            .filter(|&line| !self.new.is_remark(line) && !STUB.is_match(self.new.lines[line].trim()))
    }

    /// New lines that became hollow, where words went missing.
    fn hollow_lines(&self, gap: &Gap) -> impl Iterator<Item = &'a str> {
        let (former, altered) = gap.altered_above.unzip();
        let before: Vec<&str> = former.iter().chain(&gap.lost).map(|&line| self.old.lines[line]).collect();
        let after: Vec<&str> = altered.into_iter().chain(self.new_code(gap)).map(|line| self.new.lines[line]).collect();
        let count = |lines: &[&str]| {
            lines
                .iter()
                .flat_map(|line| words(line.split(['#']).next().unwrap_or(line).split("/*").next().unwrap_or(line)))
                .count()
        };
        let has_lost_words = count(&before) > count(&after) && !before.iter().any(|line| HOLLOW.is_match(line));
        after.into_iter().filter(move |line| has_lost_words && HOLLOW.is_match(line))
    }

    fn follows_heading(&self, line: usize) -> bool {
        let above =
            (0..line).rev().find(|&above| !self.new.is_remark(above) && !self.new.lines[above].trim().is_empty());
        above.is_some_and(|above| {
            ["def ", "async def ", "class "].iter().any(|word| self.new.lines[above].trim_start().starts_with(word))
        })
    }

    fn introduces_code(&self, remark: usize) -> bool {
        let next = (remark + 1..self.new.lines.len()).find(|&line| !self.new.is_remark(line));
        next.map(|line| self.new.lines[line])
            .is_some_and(|next| is_code(next) && indent(next) >= indent(self.new.lines[remark]))
    }
}

/// Lone brackets say nothing, and follow from the lines around them.
fn is_code(line: &str) -> bool {
    line.contains(char::is_alphanumeric) || DOTS.is_match(line)
}

pub fn code_lines<'a>(version: &'a Version, lines: Range<usize>) -> impl DoubleEndedIterator<Item = usize> + 'a {
    lines.filter(|&line| !version.is_remark(line) && is_code(version.lines[line]))
}

/// A remark that the original has as often is the user's own.
pub fn new_remarks(old: &Version, new: &Version) -> Vec<usize> {
    let remarks =
        |version: &Version| (0..version.lines.len()).filter(|&line| version.is_remark(line)).collect::<Vec<_>>();
    let mut surplus: HashMap<&str, isize> = HashMap::new();
    for (version, step) in [(old, -1), (new, 1)] {
        remarks(version).into_iter().for_each(|line| *surplus.entry(version.lines[line].trim()).or_default() += step);
    }
    remarks(new).into_iter().filter(|&line| surplus[new.lines[line].trim()] > 0 && is_code(new.lines[line])).collect()
}

fn code_and_new_remarks(old: &Version, new: &Version) -> Vec<usize> {
    let mut lines: Vec<usize> = code_lines(new, 0..new.lines.len()).chain(new_remarks(old, new)).collect();
    lines.sort_unstable();
    lines
}
