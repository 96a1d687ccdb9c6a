//! With `--lines`, the model writes the span and then goes on copying the lines after it. This finds the seam.

use similar::{Algorithm, DiffOp};

use super::prompt::Excerpt;

/// This many lines from after the span show that the model has left it. One may be a coincidence.
pub const CONVINCING_LINES: usize = 3;
/// From this similarity, a line is taken for an altered copy of another.
const ALTERED_COPY: f64 = 0.6;

/// A reply beside the span and the lines after it. Blank lines are left out, since models drop and add them freely.
pub struct Alignment<'a> {
    expected: Vec<&'a str>,
    /// The index in `expected` of the first line after the span.
    seam: usize,
    written: Vec<&'a str>,
    /// Where each line of `written` ends in the reply.
    ends: Vec<usize>,
    operations: Vec<DiffOp>,
}

impl<'a> Alignment<'a> {
    /// `None` where nothing follows the span.
    pub fn new(excerpt: &'a Excerpt, reply: &'a str) -> Option<Self> {
        filled_lines(&excerpt.after).next()?;
        let expected: Vec<&str> =
            filled_lines(&excerpt.code).chain(filled_lines(&excerpt.after)).map(|(line, _)| line).collect();
        let (written, ends): (Vec<_>, Vec<_>) = filled_lines(reply).unzip();
        let operations = similar::capture_diff_slices(Algorithm::Myers, &expected, &written);
        Some(Self { expected, seam: filled_lines(&excerpt.code).count(), written, ends, operations })
    }

    pub fn has_left_the_span(&self, convincing_lines: usize) -> bool {
        // A lone brace could be anyone's.
        let is_telling = |&line: &usize| line >= self.seam && self.expected[line].contains(char::is_alphanumeric);
        let copies = self.operations.iter().filter(|operation| matches!(operation, DiffOp::Equal { .. }));
        let copied = copies.flat_map(DiffOp::old_range).filter(is_telling).count();
        let telling = (0..self.expected.len()).filter(is_telling).count();
        copied >= telling.div_ceil(2).clamp(1, convincing_lines)
    }

    /// The length of the part of the reply that answers the span.
    pub fn span_length(&self) -> usize {
        let at_seam = self.operations.iter().find(|operation| operation.old_range().contains(&self.seam));
        let lines = at_seam.map_or(self.written.len(), |operation| self.cut_within(operation));
        lines.checked_sub(1).map_or(0, |last| self.ends[last])
    }

    fn cut_within(&self, operation: &DiffOp) -> usize {
        let (old, new) = (operation.old_range(), operation.new_range());
        if let DiffOp::Equal { .. } = operation {
            return new.start + self.seam - old.start;
        }
        // The model altered or dropped the next line, so cut at its likeness. Without one, the new lines
        // belong to the span if they also replace a part of it.
        let likeness_to = |own: usize, line: usize| {
            strsim::normalized_levenshtein(self.written[line].trim(), self.expected[own].trim())
        };
        let likeness = |line: usize| likeness_to(self.seam, line);
        let is_copy = |&line: &usize| {
            likeness(line) >= ALTERED_COPY && (old.start..self.seam).all(|own| likeness_to(own, line) < likeness(line))
        };
        let copies = new.clone().filter(is_copy);
        let otherwise = if old.start == self.seam { new.start } else { new.end };
        copies.max_by(|&a, &b| likeness(a).total_cmp(&likeness(b))).unwrap_or(otherwise)
    }
}

/// Each line that is not blank, with the offset of its end.
fn filled_lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim_end(), *end))
    });
    lines.filter(|(line, _)| !line.is_empty())
}
