//! Finds the span in a reply whose start we could not write. It may hold all of the excerpt or a part, at any indentation.

use std::collections::BTreeSet;
use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::Excerpt;
use crate::edit::source::{ALTERED_COPY, filled_lines, likeness, margin};

/// Bounds the work at each edge of the span.
const MOST_EDGES: usize = 200;
/// Models like to show a function in use, which is no part of it.
const DEMONSTRATIONS: [&str; 7] = ["print(", "console.", "assert ", "if __name__", "# Example", "# Test", "// Example"];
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
///
/// A reply that holds the code's surroundings holds the line right beside the code. A match with any other line proves
/// nothing, since a fix may well add a line that the next function has too.
pub fn answering_lines(excerpt: &Excerpt, written: &[String]) -> Option<Range<usize>> {
    let numbers: Vec<usize> = (0..written.len()).filter(|&line| !written[line].trim().is_empty()).collect();
    let lines: Vec<&str> = numbers.iter().map(|&line| written[line].trim_end()).collect();
    let [before, code, after] = [&excerpt.before, &excerpt.code, &excerpt.after]
        .map(|text| filled_lines(text).map(str::trim_end).collect::<Vec<_>>());
    let follows_a_blank = |index: usize| index > 0 && index < numbers.len() && numbers[index] > numbers[index - 1] + 1;

    let start = Side { lines: &lines, beyond: &before, code: &code, far_side: &after }.outside(follows_a_blank);
    let [rest, beyond, code_backwards] =
        [&lines[start..], &after, &code].map(|lines| lines.iter().rev().copied().collect::<Vec<_>>());
    let side = Side { lines: &rest, beyond: &beyond, code: &code_backwards, far_side: &[] };
    let end = lines.len() - side.outside(|count| follows_a_blank(lines.len() - count));

    let is_span = !before.is_empty() || !after.is_empty();
    let is_demonstration = |&index: &usize| {
        let opens = |line: &str| DEMONSTRATIONS.iter().any(|opener| line.starts_with(opener));
        is_span && follows_a_blank(index) && opens(lines[index]) && !code.iter().any(|own| opens(own))
    };
    let end = (start + 1..end).find(is_demonstration).unwrap_or(end);
    (start < end).then(|| numbers[start]..numbers[end - 1] + 1)
}

/// One edge of the span. All lines are filled ones, in order from the outside inwards.
struct Side<'a> {
    lines: &'a [&'a str],
    /// The excerpt's lines on this side of the code.
    beyond: &'a [&'a str],
    code: &'a [&'a str],
    far_side: &'a [&'a str],
}

impl Side<'_> {
    /// How many of the reply's lines lie outside. `is_set_apart` tells whether a blank line follows that many.
    fn outside(&self, is_set_apart: impl Fn(usize) -> bool) -> usize {
        let (Some(&neighbour), Some(&edge)) = (self.beyond.last(), self.code.first()) else { return 0 };
        let resembles = |line: &str, own: &str| if margin(line) == margin(own) { likeness(line, own) } else { 0.0 };
        let ends_in_neighbour = |count: usize| {
            let line = self.lines[count - 1];
            let likeness = resembles(line, neighbour);
            line == neighbour
                || (likeness >= ALTERED_COPY && likeness > resembles(line, edge) && !self.code.contains(&line))
        };
        let is_remark = |line: &&str| REMARK_OPENERS.iter().any(|opener| line.trim_start().starts_with(opener));
        let stands_for_the_rest = |count: usize| {
            count <= 3
                && self.lines[..count].iter().all(is_remark)
                && (is_set_apart(count) || self.lines[count - 1].contains("..."))
        };
        // The neighbour itself may have been dropped.
        let is_paragraph = |count: usize| {
            let meets_the_edge = self.lines.get(count).is_some_and(|line| resembles(line, edge) >= ALTERED_COPY);
            is_set_apart(count) && count > 1 && meets_the_edge && 2 * shared(self.beyond, &self.lines[..count]) >= count
        };
        let inside = [self.code, self.far_side].concat();
        let worth = |count: usize| {
            let copied = shared(self.beyond, &self.lines[..count]);
            // One line may be a coincidence, and must not be all that the reply has.
            let leaves_nothing = count == self.lines.len() && copied < 2;
            let is_an_edge = count > 0 && (ends_in_neighbour(count) || stands_for_the_rest(count));
            let bonus = usize::from(is_an_edge && self.lines[count - 1] != neighbour);
            if leaves_nothing { 0 } else { 2 * (copied + shared(&inside, &self.lines[count..])) + bonus }
        };
        let counts = (1..=self.lines.len())
            .filter(|&count| ends_in_neighbour(count) || stands_for_the_rest(count) || is_paragraph(count));
        let counts: Vec<usize> = [0].into_iter().chain(counts.take(MOST_EDGES)).collect();
        counts.into_iter().rev().max_by_key(|&count| worth(count)).unwrap_or(0)
    }
}

/// How many lines the two have in common, in order.
fn shared(one: &[&str], other: &[&str]) -> usize {
    let operations = similar::capture_diff_slices(Algorithm::Myers, one, other);
    operations.iter().map(|operation| if let DiffOp::Equal { len, .. } = operation { *len } else { 0 }).sum()
}

fn least_margin(text: &str) -> &str {
    filled_lines(text).map(margin).min_by_key(|own| own.len()).unwrap_or_default()
}
