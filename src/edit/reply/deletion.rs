//! Replies that put nothing in the span's place.

use std::ops::Range;

use super::Excerpt;
use crate::edit::source::{Source, filled_lines};

/// The lines of `written` that stand beside the span, if it copies the span's surroundings and nothing else.
///
/// With any other change, the span may have moved to where the reply is not read.
pub fn neighbours(excerpt: &Excerpt, written: &[String]) -> Option<Range<usize>> {
    let numbers: Vec<usize> = (0..written.len()).filter(|&line| !written[line].trim().is_empty()).collect();
    let lines: Vec<&str> = numbers.iter().map(|&line| written[line].trim_end()).collect();
    let [before, code, after] = [&excerpt.before, &excerpt.code, &excerpt.after]
        .map(|text| filled_lines(text).map(str::trim_end).collect::<Vec<_>>());
    let is_whole = lines == [&before[..], &after].concat();
    // A part proves a deletion only if it has both neighbours, and could not be a mere quote.
    let is_quote = || [&before[..], &code, &after].concat().windows(lines.len()).any(|part| part == lines);
    let meets_at = |&seam: &usize| before.ends_with(&lines[..seam]) && after.starts_with(&lines[seam..]);
    let seam = if is_whole { before.len() } else { (1..lines.len()).find(meets_at).filter(|_| !is_quote())? };
    let last = numbers.get(seam).or(numbers.last())?;
    Some(numbers[seam.saturating_sub(1)]..last + 1)
}

/// `lines` and the blank ones that would be left over without them: the fewer of those above and those below.
pub fn with_blank_lines(source: &Source, lines: Range<usize>) -> Range<usize> {
    let is_blank = |line: &&String| line.trim().is_empty();
    let above = source.lines()[..lines.start].iter().rev().take_while(is_blank).count();
    let below = source.lines()[lines.end..].iter().take_while(is_blank).count();
    let is_first = above == lines.start;
    let is_last = lines.end + below == source.lines().len();
    if is_last || (above < below && !is_first) {
        lines.start - above..lines.end
    } else {
        lines.start..lines.end + below
    }
}
