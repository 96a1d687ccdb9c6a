//! A reasoning model's thought, which may quote and draft code, and is never the answer.

use std::ops::Range;

use super::fences::{self, Block};

/// What opens and what closes a thought, by family. A chat template may have written the opening itself.
const TAGS: [(&str, &str); 11] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|channel|>analysis", "assistantfinal"),
];

/// Bounds the work. No code has this many of one tag.
const MOST_TAGS: usize = 200;

/// The part of `text` that is no thought. It is empty if a thought never ended.
///
/// A tag on a line that `original` has too is the user's own text.
pub fn answer(text: &str, original: &str) -> Range<usize> {
    let blocks = fences::blocks(text);
    let is_markup = |at: usize, tag: &str| {
        let line = line_around(text, at);
        !is_quoted(text, at..at + tag.len()) && !original.contains(line) && !is_code(&blocks, at, line == tag)
    };
    let closings = TAGS.iter().filter_map(|(_, tag)| {
        let last = text.rmatch_indices(tag).take(MOST_TAGS).find(|&(at, _)| is_markup(at, tag))?;
        Some(last.0 + tag.len())
    });
    let start = closings.max().unwrap_or(0);
    let starts_line = |at: usize| text[start..at].trim_end_matches(' ').chars().last().is_none_or(|last| last == '\n');
    let openings = TAGS.iter().filter_map(|(tag, _)| {
        let mut places = text[start..].match_indices(tag).take(MOST_TAGS).map(|(at, _)| start + at);
        places.find(|&at| starts_line(at) && is_markup(at, tag))
    });
    start..openings.min().unwrap_or(text.len())
}

pub fn is_tag(line: &str) -> bool {
    TAGS.iter().any(|(opening, closing)| line == *opening || line == *closing)
}

/// A thought may leave a fence open, so a tag on a line of its own is code only in a block that plainly ends.
fn is_code(blocks: &[Block], at: usize, is_alone: bool) -> bool {
    let next = blocks.partition_point(|block| block.body.end <= at);
    blocks.get(next).is_some_and(|block| block.body.contains(&at) && (block.is_plainly_closed || !is_alone))
}

fn is_quoted(text: &str, tag: Range<usize>) -> bool {
    let after = &text[tag.end..];
    let ends_in_quotes = after.starts_with(['"', '\'', ')', '`']) && !after.starts_with("```");
    let starts_in_quotes = text[..tag.start].ends_with(['"', '\'']) && !after.starts_with(['\r', '\n', '`']);
    ends_in_quotes || starts_in_quotes
}

fn line_around(text: &str, at: usize) -> &str {
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}
