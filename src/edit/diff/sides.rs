//! Both texts of a file, from its hunks and either one.

use std::cmp::Reverse;

use super::read::{Hunk, Passage, bare};

#[derive(Debug, PartialEq)]
pub struct Sides {
    pub old: String,
    pub new: String,
    /// Whether the text at hand was the old one.
    pub was_old: bool,
}

/// A file is at hand under its old name, its new one or both. `None` if the hunks fit neither.
///
/// Where both fit, as they do for lines added at the end, the side that matches nearer and at more length wins.
pub fn sides(hunks: &[Hunk], under_old_name: Option<&str>, under_new_name: Option<&str>) -> Option<Sides> {
    let backwards = under_new_name.and_then(|new| {
        let (old, misfit) = apply(new, hunks.iter().map(|hunk| (&hunk.new, &hunk.old)))?;
        Some((misfit, Sides { old, new: new.into(), was_old: false }))
    });
    let forwards = under_old_name.and_then(|old| {
        let (new, misfit) = apply(old, hunks.iter().map(|hunk| (&hunk.old, &hunk.new)))?;
        Some((misfit, Sides { old: old.into(), new, was_old: true }))
    });
    backwards.into_iter().chain(forwards).min_by_key(|(misfit, _)| *misfit).map(|(_, sides)| sides)
}

/// How many lines the passages lay from where they should, and how many lines they matched.
type Misfit = (usize, Reverse<usize>);

/// Line ends need not match, since git may convert them, and the text keeps its own.
fn apply<'a>(text: &str, hunks: impl Iterator<Item = (&'a Passage, &'a Passage)>) -> Option<(String, Misfit)> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let line_end = if lines.first().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
    let mut result = String::new();
    let (mut done, mut drift, mut matched) = (0, 0, 0);
    for (from, to) in hunks {
        let is_same = |(own, theirs): (&&str, &String)| bare(own) == bare(theirs);
        let fits = |start: &usize| lines[*start..].iter().zip(&from.lines).all(is_same);
        let starts = done..=lines.len().checked_sub(from.lines.len())?;
        let stated = Some(from.start).filter(|start| starts.contains(start) && fits(start));
        let start = stated.or_else(|| starts.filter(fits).min_by_key(|start| start.abs_diff(from.start)))?;
        result.extend(lines[done..start].iter().copied());
        result.extend(to.lines.iter().map(|line| line.replace('\n', line_end)));
        done = start + from.lines.len();
        drift = start.abs_diff(from.start).saturating_add(drift);
        matched += from.lines.len();
    }
    result.extend(lines[done..].iter().copied());
    Some((result, (drift, Reverse(matched))))
}
