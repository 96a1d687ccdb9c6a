//! An edit of a file, cut into the parts that can be judged alone: whole functions, and runs of other lines.

use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffableStr};

use super::read::bare;
use crate::edit::source::{Function, Language};

/// Lines are counted from 0.
#[derive(Debug, PartialEq)]
pub struct Part {
    /// The first function that it changes, adds or removes.
    pub function: Option<String>,
    /// The new text, with plain line ends.
    pub done: String,
    /// The same, but for this part.
    pub undone: String,
    pub lines_in_undone: Range<usize>,
    pub lines_in_new: Range<usize>,
    /// Those of the new text that differ.
    pub changed_lines: Vec<usize>,
}

/// A line's number in the old text and in the new.
type Cut = (usize, usize);

pub fn parts(language: &Language, old: &str, new: &str) -> Vec<Part> {
    let [old_lines, new_lines] = [old, new].map(|text| text.trim_end().tokenize_lines());
    let operations = operations(&old_lines, &new_lines);
    let [old_functions, new_functions] = [old, new].map(|text| Function::revisable(language, text));
    let splits = |functions: &[Function], line: usize| {
        let earlier = functions.partition_point(|one| one.lines.start < line);
        functions[..earlier].last().is_some_and(|one| line < one.lines.end)
    };
    let equal = operations.iter().filter(|operation| matches!(operation, DiffOp::Equal { .. }));
    let inner = equal.flat_map(|run| (run.old_range().start..=run.old_range().end).zip(run.new_range().start..));
    let inner = inner.filter(|&(old, new)| !splits(&old_functions, old) && !splits(&new_functions, new));
    let cuts: Vec<Cut> = [(0, 0)].into_iter().chain(inner).chain([(old_lines.len(), new_lines.len())]).collect();

    let part = |[(old_start, new_start), (old_end, new_end)]: [Cut; 2]| {
        let (before, after) = (&old_lines[old_start..old_end], &new_lines[new_start..new_end]);
        if before.iter().map(|line| bare(line)).eq(after.iter().map(|line| bare(line))) {
            return None;
        }
        let changes = operations.iter().filter(|operation| !matches!(operation, DiffOp::Equal { .. }));
        let changed = changes.flat_map(DiffOp::new_range).filter(|line| (new_start..new_end).contains(line));
        let lines = anchored(&new_lines, new_start..new_end, before);
        let undone = [&new_lines[..new_start], before, &new_lines[new_end..]].concat();
        Some(Part {
            function: first_within(&new_functions, new_start..new_end)
                .or(first_within(&old_functions, old_start..old_end)),
            done: plain(&new_lines),
            undone: plain(&undone),
            lines_in_undone: lines.start..lines.end + before.len() - after.len(),
            lines_in_new: lines,
            changed_lines: changed.collect(),
        })
    };
    cuts.windows(2).filter_map(|pair| part([pair[0], pair[1]])).collect()
}

/// The lines of `new` that stand for a `line` of `old`: itself, or all that replaced the run around it.
pub fn moved(old: &str, new: &str, line: usize) -> Range<usize> {
    let operations = operations(&old.tokenize_lines(), &new.tokenize_lines());
    match operations.iter().find(|operation| operation.old_range().contains(&line)) {
        Some(DiffOp::Equal { old_index, new_index, .. }) => {
            let line = line - old_index + new_index;
            line..line + 1
        }
        other => other.map_or(0..0, DiffOp::new_range),
    }
}

fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(|line| bare(line)).collect::<Vec<_>>());
    similar::capture_diff_slices(Algorithm::Patience, &old, &new)
}

/// Widens `lines` until they start and end in code, and would too with `replaced` in their place: only code is scored.
fn anchored(text: &[&str], lines: Range<usize>, replaced: &[&str]) -> Range<usize> {
    let is_code = |line: Option<&&str>| line.is_some_and(|line| !line.trim().is_empty());
    let own = &text[lines.clone()];
    let is_open_above = !(is_code(own.first()) && is_code(replaced.first()));
    let is_open_below = !(is_code(own.last()) && is_code(replaced.last()));
    let above = (0..lines.start).rev().find(|&line| is_open_above && is_code(text.get(line)));
    let below = (lines.end..text.len()).find(|&line| is_open_below && is_code(text.get(line)));
    above.unwrap_or(lines.start)..below.map_or(lines.end, |line| line + 1)
}

fn plain(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| [bare(line), "\n"]).collect()
}

fn first_within(functions: &[Function], lines: Range<usize>) -> Option<String> {
    functions.iter().find(|one| lines.contains(&one.lines.start)).map(|one| one.name.clone())
}
