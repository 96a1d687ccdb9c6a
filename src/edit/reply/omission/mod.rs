//! Whether a revision left code out, judged by what is gone and by what stands in its place.

mod gaps;
mod losses;
mod merge;
mod pairing;
mod rewrites;
mod trimmings;
mod version;
mod wish;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::edit::source::{Item, ItemKind, LineSpan, indent};
use gaps::{Gap, Gaps};
use losses::Losses;
use pairing::Pairing;
pub use version::Version;
pub use wish::Wish;

/// Within a function, a fix may well delete a few lines. This many in a row were left out.
const LONG_RUN: usize = 6;
/// So were this many, where they are half of a function, or where the code is a scrap without structure.
const SHORT_RUN: usize = 3;
/// Outside functions, this many lines make a method, a test or a section.
const SHORTEST_MEMBER: usize = 2;
const NAMED_ITEMS: usize = 3;
const OPENING: [char; 3] = ['(', '[', '{'];
const CLOSING: [char; 3] = [')', ']', '}'];

/// A line that ends a block with a word.
static CLOSER: LazyLock<Regex> =
    LazyLock::new(|| version::pattern(r"(?i)^\s*(end(if|for|while|function|module|case)?|fi|done|esac)\b"));

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Omission {
    /// A remark, dots or a stub stand for code.
    Placeholder,
    /// This is gone without a trace, and the instruction does not ask for that.
    Silent(String),
}

impl fmt::Display for Omission {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Placeholder => write!(formatter, "has a placeholder where some of the code stood"),
            Self::Silent(what) => write!(formatter, "leaves out {what}; to delete code, name it in the instruction"),
        }
    }
}

/// A revision, with what it left out put back.
pub struct Merged {
    /// The whole file, in clean text.
    pub text: String,
    /// What was put back.
    pub restored: String,
    /// The original's lines that the reply does answer.
    pub answered: String,
}

pub struct Comparison<'a> {
    old: &'a Version<'a>,
    new: &'a Version<'a>,
    /// `None` unless both parse.
    items: Option<(Pairing<'a>, Losses)>,
    /// The old lines that were to be revised.
    span: Range<usize>,
    wish: Wish<'a>,
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a Version<'a>, new: &'a Version<'a>, span: Range<usize>, instruction: &'a str) -> Self {
        let wish = Wish::read(instruction);
        let items = Pairing::new(old, new, span.clone()).map(|mut pairing| {
            let losses = Losses::of(&mut pairing, &wish);
            (pairing, losses)
        });
        Self { old, new, items, span, wish }
    }

    /// `None` if no whole item is missing, or if putting it back would be a guess.
    pub fn merged(&self) -> Option<Merged> {
        let (pairing, losses) = self.items.as_ref()?;
        if losses.left_out.is_empty() || self.has_loose_remark() || self.has_dots() {
            return None;
        }
        let is_answered = |(index, _): &(usize, &Item)| losses.left_out.binary_search(index).is_err();
        let answered = pairing.old.items.iter().enumerate().filter(is_answered);
        Some(Merged {
            text: merge::merge(pairing, losses, &self.wish)?,
            restored: self.left_out_items()?,
            answered: answered.map(|(_, item)| self.old.text_of(&item.lines)).collect(),
        })
    }

    /// The revision with the decorators, docstrings and licence that it dropped, and what those are.
    pub fn with_trimmings(&self) -> Option<(String, String)> {
        trimmings::restore(self.old, self.new, self.items.as_ref().map(|(pairing, _)| pairing), &self.wish)
    }

    pub fn omission(&self) -> Option<Omission> {
        if self.has_placeholder() {
            return Some(Omission::Placeholder);
        }
        let left_out = self.left_out_items().or_else(|| self.left_out_lines()).or_else(|| self.left_out_ending());
        left_out.map(Omission::Silent)
    }

    pub fn has_placeholder(&self) -> bool {
        let gaps = self.gaps();
        let is_asked_for = |gap: &Gap| {
            let named = gap.lost.iter().filter(|&&line| self.wish.deletes_code(self.old.lines[line])).count();
            named > 0 && 2 * named >= gap.lost.len()
        };
        let has_placeholder = |gap: &Gap| gaps.has_dots(gap) || (gaps.has_stand_in(gap) && !is_asked_for(gap));
        let has_stub = self.items.as_ref().is_some_and(|(pairing, _)| rewrites::has_stub(pairing, &self.wish));
        has_stub || self.has_loose_remark() || gaps.gaps.iter().any(has_placeholder)
    }

    fn has_dots(&self) -> bool {
        let gaps = self.gaps();
        gaps.gaps.iter().any(|gap| gaps.has_dots(gap))
    }

    fn gaps(&self) -> Gaps<'a> {
        let mut is_excused = vec![self.items.is_some(); self.old.lines.len()];
        if let Some((pairing, losses)) = &self.items {
            // The heading of a class comes and goes with its members.
            pairing.old.items.iter().for_each(|item| is_excused[item.lines.clone()].fill(false));
            losses.deleted.iter().for_each(|&index| is_excused[pairing.old.items[index].lines.clone()].fill(true));
        }
        let owners = self.items.as_ref().map(|(pairing, _)| pairing.owners()).unwrap_or_default();
        Gaps::new(self.old, self.new, &owners, |line| is_excused[line])
    }

    /// In a reply that lacks whole items, any new remark between the others may stand for them.
    fn has_loose_remark(&self) -> bool {
        let Some((Pairing { old, new, .. }, losses)) = &self.items else { return false };
        let lacks_code = losses.left_out.iter().any(|&index| old.items[index].kind != ItemKind::Import);
        let is_within_item = |line: usize| {
            let last_code = |item: &Item| gaps::code_lines(self.new, item.lines.clone()).next_back();
            item_at(new.items, line).is_some_and(|item| Some(line) < last_code(item))
        };
        let has_loose_dots = (0..self.new.lines.len())
            .any(|line| self.new.lines[line].trim() == "..." && item_at(new.items, line).is_none());
        lacks_code && (has_loose_dots || !gaps::new_remarks(self.old, self.new).into_iter().all(is_within_item))
    }

    fn left_out_items(&self) -> Option<String> {
        let (pairing, losses) = self.items.as_ref()?;
        let described = |&index: &usize| match &pairing.old.items[index] {
            item if item.name.is_empty() => described_lines(item.lines.clone()),
            item => format!("`{}`", item.name),
        };
        let named: Vec<String> = losses.left_out.iter().take(NAMED_ITEMS).map(described).collect();
        match losses.left_out.len() - named.len() {
            _ if named.is_empty() => None,
            0 => Some(named.join(", ")),
            more => Some(format!("{} and {more} more", named.join(", "))),
        }
    }

    fn left_out_lines(&self) -> Option<String> {
        let span = self.span.clone();
        let gaps = self.gaps();
        let mut losing: Vec<&Gap> = gaps.gaps.iter().filter(|gap| gaps.shortfall(gap) > 0).collect();
        let is_the_deletion = self.wish.deletes && losing.len() == 1 && !gaps.has_other_changes();
        let is_asked_for = |gap: &Gap| {
            let is_condensed =
                self.wish.condenses() && (gaps.shortfall(gap) < gap.lost.len() || self.function_at(gap).is_some());
            is_the_deletion || is_condensed || gap.lost.iter().any(|&line| self.wish.deletes_code(self.old.lines[line]))
        };
        let rewritten = self.items.as_ref().map(|(pairing, _)| rewrites::rewritten(pairing, &gaps)).unwrap_or_default();
        losing.retain(|gap| {
            !is_asked_for(gap) && self.function_at(gap).is_none_or(|lines| !rewritten.contains(&lines.start))
        });

        let mut by_function: HashMap<Option<Range<usize>>, usize> = HashMap::new();
        losing.iter().for_each(|gap| *by_function.entry(self.function_at(gap)).or_default() += gaps.shortfall(gap));
        let is_half_of = |lost: usize, lines: Range<usize>| 2 * lost >= gaps::code_lines(self.old, lines).count();
        let is_gutted = |(function, &lost): (&Option<Range<usize>>, &usize)| match function {
            Some(lines) => lost >= SHORT_RUN && is_half_of(lost, lines.clone()),
            None => lost >= if self.old.is_scrap { SHORT_RUN } else { SHORTEST_MEMBER },
        };
        // A reply that shows only the changed lines lacks the first or the last.
        let edges =
            [gaps::code_lines(self.old, span.clone()).next(), gaps::code_lines(self.old, span.clone()).next_back()];
        let lacks_an_edge = losing.iter().any(|gap| gap.lost.iter().any(|&line| edges.contains(&Some(line))));
        let lost: usize = by_function.values().sum();
        let is_fragment = lacks_an_edge && (lost > 1 || self.items.is_none()) && is_half_of(lost, span);

        let largest = losing.iter().max_by_key(|gap| gaps.shortfall(gap))?;
        let is_left_out = gaps.shortfall(largest) >= LONG_RUN || is_fragment || by_function.iter().any(is_gutted);
        is_left_out.then(|| described_lines(largest.lost[0]..largest.lost[largest.lost.len() - 1] + 1))
    }

    /// Without a grammar, only the indentation shows that a reply stopped within a block.
    fn left_out_ending(&self) -> Option<String> {
        if self.old.outline.is_some() || self.old.is_scrap {
            return None;
        }
        let last_line = |version: &Version, end: usize| {
            (self.span.start..end).rfind(|&line| !version.is_remark(line) && !version.lines[line].trim().is_empty())
        };
        let old = last_line(self.old, self.span.end)?;
        let new = last_line(self.new, (self.span.end + self.new.lines.len()).checked_sub(self.old.lines.len())?)?;
        let is_deeper = indent(self.new.lines[new]) > indent(self.old.lines[old]);
        let was_closer = CLOSER.is_match(self.old.lines[old]) || self.old.lines[old].trim_start().starts_with(CLOSING);
        let is_lost = was_closer && unclosed(self.new) > unclosed(self.old);
        (is_deeper && is_lost).then(|| described_lines(old..old + 1))
    }

    /// The lines of the old function that holds a gap.
    fn function_at(&self, gap: &Gap) -> Option<Range<usize>> {
        let item = item_at(self.old.outline?, *gap.lost.first()?).filter(|item| item.kind == ItemKind::Function)?;
        gap.lost.iter().all(|line| item.lines.contains(line) && *line != item.lines.start).then(|| item.lines.clone())
    }
}

fn item_at(items: &[Item], line: usize) -> Option<&Item> {
    items.get(items.partition_point(|item| item.lines.end <= line)).filter(|item| item.lines.contains(&line))
}

/// It rises when a closing bracket or word is lost, and not when a pair of brackets goes.
fn unclosed(version: &Version) -> isize {
    let of_line = |line: &&str| {
        let closed = line.matches(CLOSING).count() + usize::from(CLOSER.is_match(line));
        line.matches(OPENING).count().cast_signed() - closed.cast_signed()
    };
    version.lines.iter().map(of_line).sum()
}

fn described_lines(lines: Range<usize>) -> String {
    if lines.len() == 1 { format!("line {}", lines.end) } else { format!("lines {}", LineSpan::of(lines)) }
}
