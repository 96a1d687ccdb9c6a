//! Whether a revision left code out, judged by what is gone and by what stands in its place.

mod gaps;
mod losses;
mod merge;
mod pairing;
mod version;
mod wish;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

use crate::edit::source::{Item, ItemKind, LineSpan};
use gaps::{Gap, Gaps};
use losses::Losses;
use pairing::Pairing;
pub use version::Version;
use wish::Wish;

/// Within a function, a fix may well delete a few lines. This many in a row were left out.
const LONG_RUN: usize = 6;
/// Elsewhere this many were, which is the length of a short method.
const SHORT_RUN: usize = 3;
/// A function that is written anew may be this many times shorter.
const MOST_SHRINKAGE: usize = 8;
const NAMED_ITEMS: usize = 3;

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
    wish: Wish<'a>,
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a Version<'a>, new: &'a Version<'a>, instruction: &'a str) -> Self {
        let wish = Wish::read(instruction);
        let items = Pairing::new(old, new).map(|mut pairing| {
            let losses = Losses::of(&mut pairing, &wish);
            (pairing, losses)
        });
        Self { old, new, items, wish }
    }

    /// `None` if no whole item is missing, or if putting it back would be a guess.
    pub fn merged(&self) -> Option<Merged> {
        let (pairing, losses) = self.items.as_ref()?;
        if losses.left_out.is_empty() {
            return self.with_header();
        }
        if self.has_loose_remark() || self.has_dots() {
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

    /// `span` holds the old lines that were to be revised.
    pub fn omission(&self, span: Range<usize>) -> Option<Omission> {
        if self.has_placeholder() {
            return Some(Omission::Placeholder);
        }
        self.left_out_items().or_else(|| self.left_out_lines(span)).map(Omission::Silent)
    }

    pub fn has_placeholder(&self) -> bool {
        let gaps = self.gaps();
        let is_asked_for = |gap: &Gap| {
            let named = gap.lost.iter().filter(|&&line| self.wish.deletes_code(self.old.lines[line])).count();
            named > 0 && 2 * named >= gap.lost.len()
        };
        let has_placeholder = |gap: &Gap| gaps.has_dots(gap) || (gaps.has_stand_in(gap) && !is_asked_for(gap));
        self.has_loose_remark() || gaps.gaps.iter().any(has_placeholder)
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
        let Some((Pairing { old, new }, losses)) = &self.items else { return false };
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

    fn left_out_lines(&self, span: Range<usize>) -> Option<String> {
        let gaps = self.gaps();
        let mut losing: Vec<&Gap> = gaps.gaps.iter().filter(|gap| gaps.shortfall(gap) > 0).collect();
        let is_the_deletion = self.wish.deletes && losing.len() == 1 && !gaps.has_other_changes();
        let is_asked_for = |gap: &Gap| {
            let is_condensed =
                self.wish.condenses() && (gaps.shortfall(gap) < gap.lost.len() || self.function_at(gap).is_some());
            is_the_deletion || is_condensed || gap.lost.iter().any(|&line| self.wish.deletes_code(self.old.lines[line]))
        };
        let rewritten = self.rewritten_functions(&gaps);
        losing.retain(|gap| {
            !is_asked_for(gap) && self.function_at(gap).is_none_or(|lines| !rewritten.contains(&lines.start))
        });

        let mut by_function: HashMap<Option<Range<usize>>, usize> = HashMap::new();
        losing.iter().for_each(|gap| *by_function.entry(self.function_at(gap)).or_default() += gaps.shortfall(gap));
        let is_half_of = |lost: usize, lines: Range<usize>| 2 * lost >= gaps::code_lines(self.old, lines).count();
        let is_gutted = |(function, &lost): (&Option<Range<usize>>, &usize)| {
            lost >= SHORT_RUN && function.clone().is_none_or(|lines| is_half_of(lost, lines))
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

    /// The first lines of the old functions that were solved another way. Such a solution may well be much shorter.
    fn rewritten_functions(&self, gaps: &Gaps) -> HashSet<usize> {
        let Some((Pairing { old, new }, _)) = &self.items else { return HashSet::new() };
        let (fresh, altered) = gaps.written_lines();
        let is_rewritten = |(own, partner): (&Item, &Option<usize>)| {
            let body: Vec<usize> = gaps::code_lines(self.new, new.items[(*partner)?].lines.clone()).skip(1).collect();
            let count = |lines: &HashSet<usize>| body.iter().filter(|line| lines.contains(line)).count();
            let is_new =
                (count(&fresh) > 0 || count(&altered) > 1) && 2 * (count(&fresh) + count(&altered)) >= body.len();
            let is_long_enough =
                gaps::code_lines(self.old, own.lines.clone()).count() <= MOST_SHRINKAGE * (1 + body.len());
            (is_new && is_long_enough).then_some(own.lines.start)
        };
        old.items.iter().zip(&old.partners).filter_map(is_rewritten).collect()
    }

    /// The lines of the old function that holds a gap.
    fn function_at(&self, gap: &Gap) -> Option<Range<usize>> {
        let item = item_at(self.old.outline?, *gap.lost.first()?).filter(|item| item.kind == ItemKind::Function)?;
        gap.lost.iter().all(|line| item.lines.contains(line) && *line != item.lines.start).then(|| item.lines.clone())
    }

    /// Models often start at the first line of code, and would drop a licence or a shebang.
    fn with_header(&self) -> Option<Merged> {
        let header = self.old.text_of(&self.old.header());
        let rest = self.new.text.trim_start_matches('\n');
        let is_lost = !header.trim().is_empty() && self.new.text_of(&self.new.header()).trim().is_empty();
        let is_moved = header.lines().any(|line| line.contains(char::is_alphanumeric) && rest.contains(line.trim()));
        (is_lost && !is_moved && !self.wish.deletes_code(&header) && !self.wish.concerns_comments()).then(|| Merged {
            text: format!("{header}{rest}"),
            restored: "the comment at the top".into(),
            answered: self.old.text[header.len()..].into(),
        })
    }
}

fn item_at(items: &[Item], line: usize) -> Option<&Item> {
    items.get(items.partition_point(|item| item.lines.end <= line)).filter(|item| item.lines.contains(&line))
}

fn described_lines(lines: Range<usize>) -> String {
    if lines.len() == 1 { format!("line {}", lines.end) } else { format!("lines {}", LineSpan::of(lines)) }
}
