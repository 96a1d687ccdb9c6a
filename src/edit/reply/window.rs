//! Finds the span in a reply whose start we could not write. It may hold all of the excerpt or a part, at any indentation.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::Excerpt;
use crate::edit::source::{ALTERED_COPY, filled_lines, likeness, margin};

/// Bounds the work at each edge of the span.
const MOST_COMPARED: usize = 200;
const REMARK_OPENERS: [&str; 5] = ["# ", "//", "/*", "...", "<!--"];

/// The indentation that `reply` lacks. Chat models often hand back a method as if it stood at the top level.
pub fn lost_margin(excerpt: &Excerpt, reply: &str) -> String {
    let whole = excerpt.whole();
    if least_margin(&excerpt.code).is_empty() || !least_margin(reply).is_empty() {
        return String::new();
    }
    let lines: BTreeSet<&str> = filled_lines(&whole).collect();
    let copies = |margin: &str| filled_lines(reply).filter(|line| lines.contains(&*format!("{margin}{line}"))).count();
    // Where the copies do not tell, a short reply is taken for the span alone.
    let likely =
        least_margin(if filled_lines(reply).count() < filled_lines(&whole).count() { &excerpt.code } else { &whole });
    let margins: BTreeSet<&str> = lines.iter().copied().map(margin).chain([""]).collect();
    margins.into_iter().max_by_key(|&own| (copies(own), own == likely, !own.len())).unwrap_or_default().into()
}

/// The lines of `written` that stand where the excerpt's code stood, without blank ones at either end.
pub fn answering_lines(excerpt: &Excerpt, written: &[String]) -> Option<Range<usize>> {
    let whole = excerpt.whole();
    let shown: Vec<&str> = whole.lines().collect();
    let written: Vec<&str> = written.iter().map(String::as_str).collect();
    let first = excerpt.before.lines().count();
    let span = first..first + excerpt.code.lines().count();

    // A line such as `return result` must not be taken for a part of the excerpt that the reply does not reach.
    let reach = reach(&shown, &span, &written);
    let pairable: Vec<_> = (0..shown.len())
        .map(|line| Some(shown[line]).filter(|own| reach.contains(&line) && !own.trim().is_empty()))
        .collect();
    let operations = similar::capture_diff_slices(
        Algorithm::Myers,
        &pairable,
        &written.iter().copied().map(Some).collect::<Vec<_>>(),
    );
    let copies = operations.iter().filter(|operation| matches!(operation, DiffOp::Equal { .. }));
    let copies: Vec<(usize, usize)> =
        copies.flat_map(|operation| operation.old_range().zip(operation.new_range())).collect();

    // Between the copies on either side of an edge, a line lies outside if it resembles what stood there.
    let stretch = |edge: usize| {
        let next = copies.partition_point(|&(own, _)| own < edge);
        let from = next.checked_sub(1).map_or((0, 0), |last| (copies[last].0 + 1, copies[last].1 + 1));
        let to = copies.get(next).copied().unwrap_or((shown.len(), written.len()));
        (from.0..to.0, from.1..to.1)
    };
    let within =
        |old: &Range<usize>| &shown[old.start.clamp(span.start, span.end)..old.end.clamp(span.start, span.end)];
    let (old, new) = stretch(span.start);
    let start = new.start + outside(written[new].iter().copied(), &shown[old.start..span.start], within(&old));
    let (old, new) = stretch(span.end);
    let end = new.end - outside(written[new].iter().copied().rev(), &shown[span.end..old.end], within(&old));

    let mut filled = (start..end).filter(|&line| !written[line].trim().is_empty());
    let first = filled.next()?;
    Some(first..filled.next_back().unwrap_or(first) + 1)
}

/// The span, with each side of which the reply has some line more often than the rest of the excerpt could explain.
fn reach(shown: &[&str], span: &Range<usize>, written: &[&str]) -> Range<usize> {
    let has_surplus = |explained: &[&'_ str]| {
        let mut surplus: HashMap<String, isize> = HashMap::new();
        written.iter().for_each(|&line| *surplus.entry(line.into()).or_default() += 1);
        explained.iter().for_each(|&line| *surplus.entry(line.into()).or_default() -= 1);
        move |line: usize| !shown[line].trim().is_empty() && surplus.get(shown[line]).is_some_and(|&count| count > 0)
    };
    let start = if (0..span.start).any(has_surplus(&shown[span.start..])) { 0 } else { span.start };
    let end = if (span.end..shown.len()).any(has_surplus(&shown[..span.end])) { shown.len() } else { span.end };
    start..end
}

/// How many of `lines`, taken from the far side towards the span, stand for the lines `beyond` it and not for those `within`.
fn outside<'a>(lines: impl Iterator<Item = &'a str>, beyond: &[&str], within: &[&str]) -> usize {
    let beyond: Vec<&str> = beyond.iter().copied().filter(|line| !line.trim().is_empty()).collect();
    let lines: Vec<&str> = lines.take(MOST_COMPARED).collect();
    let closest = |line: &str, others: &[&str]| {
        others.iter().take(MOST_COMPARED).map(|other| likeness(line, other)).fold(0.0, f64::max)
    };
    let is_outside = |&index: &usize| {
        let is_set_apart =
            lines.get(index + 1).is_some_and(|next| next.trim().is_empty()) || lines[index].contains("...");
        let stands_for_the_rest =
            is_set_apart && REMARK_OPENERS.iter().any(|opener| lines[index].trim_start().starts_with(opener));
        // A line that is alike in all but its indentation may be the span's own.
        let alike: Vec<&str> = beyond.iter().copied().filter(|own| margin(own) == margin(lines[index])).collect();
        let likeness = closest(lines[index], &alike);
        stands_for_the_rest || (likeness >= ALTERED_COPY && likeness > closest(lines[index], within))
    };
    let filled = (0..lines.len()).filter(|&index| !lines[index].trim().is_empty()).take(beyond.len());
    filled.take_while(is_outside).last().map_or(0, |last| last + 1)
}

fn least_margin(text: &str) -> &str {
    filled_lines(text).map(margin).min_by_key(|own| own.len()).unwrap_or_default()
}
