//! The fenced blocks of a reply, as models really write them.

use std::ops::Range;

use crate::edit::source::{filled_lines, indent};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block<'a> {
    /// Between the fences.
    pub body: Range<usize>,
    /// The first word after the opening fence.
    pub label: &'a str,
    /// That of the opening fence, which the body's lines may share.
    pub indent: usize,
    pub is_fenced: bool,
    pub is_closed: bool,
    /// By a fence on a line of its own, with no inner block left open.
    pub is_plainly_closed: bool,
}

impl Block<'_> {
    pub fn unfenced(body: Range<usize>) -> Self {
        Self { body, label: "", indent: 0, is_fenced: false, is_closed: false, is_plainly_closed: false }
    }

    /// Each line with its place in `text`, less the fence's indentation.
    pub fn lines<'t>(&self, text: &'t str) -> Vec<(Range<usize>, &'t str)> {
        let body = lines(&text[self.body.clone()], self.body.start);
        let shared = filled_lines(&text[self.body.clone()]).all(|line| leading_spaces(line) >= self.indent);
        let cut = |line: &str| if shared { leading_spaces(line).min(self.indent) } else { 0 };
        body.map(|(place, line)| (place, &line[cut(line)..])).collect()
    }
}

pub struct Fence<'a> {
    pub line: Range<usize>,
    pub indent: usize,
    /// The backticks or tildes.
    pub marks: &'a str,
    pub label: &'a str,
    /// Other text stands before it on its line.
    pub follows_text: bool,
}

impl<'a> Fence<'a> {
    fn parse(place: Range<usize>, line: &'a str) -> Option<Self> {
        let column = line.find("```").or(line.trim_start().starts_with("~~~").then(|| indent(line)))?;
        let mark = line[column..].chars().next()?;
        let info = line[column..].trim_start_matches(mark);
        let follows_text = column > indent(line);
        let is_word = info.trim().chars().all(|letter| letter.is_ascii_alphanumeric() || "+#".contains(letter));
        if info.contains('`') || (follows_text && !is_word) {
            return None;
        }
        let label = info.trim().split([' ', ':', ',', '{']).next().unwrap_or_default();
        let marks = &line[column..line.len() - info.len()];
        Some(Self { line: place, indent: if follows_text { 0 } else { column }, marks, label, follows_text })
    }

    /// Whether it stands at the level of `opener`, and is long enough to end its block.
    fn is_level_with(&self, opener: &Self) -> bool {
        !self.follows_text && self.indent <= opener.indent && self.marks.starts_with(opener.marks)
    }

    pub fn block(&self, end: usize) -> Block<'a> {
        Block { label: self.label, indent: self.indent, is_fenced: true, ..Block::unfenced(self.line.end..end) }
    }

    pub fn block_closed_by(&self, closer: &Fence) -> Block<'a> {
        Block { is_closed: true, is_plainly_closed: true, ..self.block(closer.line.start) }
    }
}

/// Whether a line opens or closes a block.
pub fn is_fence(line: &str) -> bool {
    Fence::parse(0..0, line).is_some_and(|fence| !fence.follows_text)
}

/// The outermost blocks, in order. A fence with a label opens an inner block, which takes the next bare one.
pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let fences = fences(text);
    let mut blocks = Vec::new();
    let mut rest = &fences[..];
    // A bare fence after some text, with no partner, closes a block that the prompt opened.
    if let [first, others @ ..] = rest
        && first.label.is_empty()
        && others.len().is_multiple_of(2)
        && others.first().is_none_or(|next| !next.label.is_empty())
        && filled_lines(&text[..first.line.start]).next_back().is_some_and(|above| !above.trim_end().ends_with(':'))
    {
        blocks.push(Block { is_fenced: true, is_closed: true, ..Block::unfenced(0..text_end(text, first)) });
        rest = others;
    }
    while let [opener, others @ ..] = rest {
        let Some(closer) = closer(opener, others) else {
            blocks.push(last_block(text, opener, others));
            break;
        };
        blocks.push(opener.block_closed_by(&others[closer]));
        rest = &others[closer + 1..];
    }
    blocks
}

fn closer(opener: &Fence, later: &[Fence]) -> Option<usize> {
    let mut inner_blocks = 0;
    later.iter().position(|fence| {
        match (fence.is_level_with(opener), fence.label.is_empty()) {
            (true, true) if inner_blocks == 0 => return true,
            (true, true) => inner_blocks -= 1,
            (true, false) => inner_blocks += 1,
            (false, _) => {}
        }
        false
    })
}

/// With no proper closer, an odd one out will do: a shorter or an indented fence, or one at the end of a line of code.
fn last_block<'a>(text: &str, opener: &Fence<'a>, later: &[Fence]) -> Block<'a> {
    match later.last().filter(|last| last.label.is_empty() && later.len() % 2 == 1) {
        Some(last) => Block { is_closed: true, ..opener.block(text_end(text, last)) },
        None => opener.block(text.len()),
    }
}

/// Where the text before a closing fence ends.
fn text_end(text: &str, closer: &Fence) -> usize {
    let line = &text[closer.line.clone()];
    closer.line.start + line[..line.find(closer.marks).unwrap_or(0)].trim_end().len()
}

pub fn fences(text: &str) -> Vec<Fence<'_>> {
    lines(text, 0).filter_map(|(place, line)| Fence::parse(place, line)).collect()
}

/// Each line without its end, and its place with it, counted from `offset`.
pub fn lines(text: &str, offset: usize) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split_inclusive('\n').scan(offset, |end, line| {
        let start = std::mem::replace(end, *end + line.len());
        Some((start..*end, line.trim_end_matches(['\r', '\n'])))
    })
}

fn leading_spaces(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
