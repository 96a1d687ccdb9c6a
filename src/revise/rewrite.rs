//! Finds the span in a reply whose start we could not write. It may hold all of the excerpt or a part, at any indentation.

use std::collections::BTreeSet;
use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::prompt::Excerpt;
use super::span::indent;

/// The indentation that `reply` lacks. Chat models often hand back a method as if it stood at the top level.
pub fn lost_margin(excerpt: &Excerpt, reply: &str) -> String {
    let whole = excerpt.whole();
    if least_margin(&excerpt.code).is_empty() || !least_margin(reply).is_empty() {
        return String::new();
    }
    let lines: BTreeSet<&str> = filled(&whole).collect();
    let copies = |margin: &str| filled(reply).filter(|line| lines.contains(&*format!("{margin}{line}"))).count();
    // Where the copies do not tell, a short reply is taken for the span alone.
    let likely = least_margin(if filled(reply).count() < filled(&whole).count() { &excerpt.code } else { &whole });
    let margins: BTreeSet<&str> = lines.iter().copied().map(margin).chain([""]).collect();
    margins.into_iter().max_by_key(|&own| (copies(own), own == likely, !own.len())).unwrap_or_default().into()
}

/// The lines of `written` that stand where the excerpt's code stood, without blank ones at either end.
pub fn answering_lines(excerpt: &Excerpt, written: &[String]) -> Option<Range<usize>> {
    let (whole, before) = (excerpt.whole(), excerpt.before.lines().count());
    let span = before..before + excerpt.code.lines().count();
    let operations =
        similar::capture_diff_slices(Algorithm::Myers, &whole.lines().map(String::from).collect::<Vec<_>>(), written);
    let (mut start, mut end) = (0, written.len());
    for operation in operations.iter().filter(|operation| !matches!(operation, DiffOp::Insert { .. })) {
        let (old, new) = (operation.old_range(), operation.new_range());
        // A rewritten stretch that crosses an edge of the span gives the outside as many lines as it had,
        // unless it is too short for that: then the model left the outside out.
        let outside = |lines: usize| if new.len() >= old.len() { lines } else { 0 };
        if old.start < span.start {
            start = if old.end <= span.start { new.end } else { new.start + outside(span.start - old.start) };
        }
        if old.end > span.end {
            end = end.min(if old.start >= span.end { new.start } else { new.end - outside(old.end - span.end) });
        }
    }
    let mut filled = (start..end).filter(|&line| !written[line].trim().is_empty());
    let first = filled.next()?;
    Some(first..filled.next_back().unwrap_or(first) + 1)
}

fn filled(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}

fn margin(line: &str) -> &str {
    &line[..indent(line)]
}

fn least_margin(text: &str) -> &str {
    filled(text).map(margin).min_by_key(|own| own.len()).unwrap_or_default()
}
