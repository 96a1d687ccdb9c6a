//! Long runs of comment lines in Python.
//!
//! At each such line the grammar reads ahead to the next statement, which is quadratic in the run. So it is shown
//! only the first and the last line, with blanks between them that keep every offset and row.

use std::ops::Range;

/// A shorter run costs nothing worth saving.
const SHORTEST_RUN: usize = 32;

/// The bytes between the end of each long run's first line and the start of its last.
pub fn middles(text: &str) -> Vec<Range<usize>> {
    let mut middles = Vec::new();
    let mut run: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n').chain(["end"]) {
        if is_plain_comment(line) {
            run.push(start..start + line.trim_end_matches('\n').len());
        } else if !line.trim().is_empty() {
            middles.extend((run.len() >= SHORTEST_RUN).then(|| run[0].end..run[run.len() - 1].start));
            run.clear();
        }
        start += line.len();
    }
    middles
}

pub fn blank(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}

/// Stretches the comment on each run's first line over the lines that were blanked. A run within a string has none.
pub fn rejoin(comments: &mut [Range<usize>], text: &str) {
    for middle in middles(text) {
        if let Ok(first) = comments.binary_search_by_key(&middle.start, |comment| comment.end) {
            comments[first].end = middle.end;
        }
    }
}

/// The line may lie within a string, so one that could end that string must stay.
fn is_plain_comment(line: &str) -> bool {
    let has_paired = |quotes: &str| line.matches(quotes).count().is_multiple_of(2);
    line.trim_start().starts_with('#') && has_paired("\"\"\"") && has_paired("'''")
}
