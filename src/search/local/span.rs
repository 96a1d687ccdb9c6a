//! With `--lines`, the model writes the span and then goes on copying the lines after it. This finds the seam.

use rapidfuzz::distance::levenshtein::normalized_similarity;

use crate::edit::reply::Excerpt;
use crate::edit::source::indent;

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
    /// The indices in `expected` and `written` of each line that was copied, in order.
    copies: Vec<(usize, usize)>,
}

impl<'a> Alignment<'a> {
    /// `None` where nothing follows the span.
    pub fn new(excerpt: &'a Excerpt, reply: &'a str) -> Option<Self> {
        filled_lines(&excerpt.after).next()?;
        let expected: Vec<&str> =
            filled_lines(&excerpt.code).chain(filled_lines(&excerpt.after)).map(|(line, _)| line).collect();
        let (written, ends): (Vec<_>, Vec<_>) = filled_lines(reply).unzip();
        let copies = copies(&expected, &written);
        Some(Self { expected, seam: filled_lines(&excerpt.code).count(), written, ends, copies })
    }

    pub fn has_left_the_span(&self, convincing_lines: usize) -> bool {
        // A lone brace could be anyone's.
        let is_telling = |&line: &usize| line >= self.seam && self.expected[line].contains(char::is_alphanumeric);
        let copied = self.copies.iter().map(|&(own, _)| own).filter(is_telling).count();
        let telling = (0..self.expected.len()).filter(is_telling).count();
        copied >= telling.div_ceil(2).max(telling.min(2)).clamp(1, convincing_lines)
    }

    /// The length of the part of the reply that answers the span.
    pub fn span_length(&self) -> usize {
        self.answering_lines().checked_sub(1).map_or(0, |last| self.ends[last])
    }

    fn answering_lines(&self) -> usize {
        let (within, beyond) = self.copies.split_at(self.copies.partition_point(|&(own, _)| own < self.seam));
        let start = within.last().map_or((0, 0), |&(own, line)| (own + 1, line + 1));
        let end = beyond.first().copied().unwrap_or((self.expected.len(), self.written.len()));
        let old = start.0..end.0;
        let new = start.1..end.1;
        if old.end == self.seam {
            return new.end;
        }
        // The model altered or dropped the next line, so cut at its likeness.
        let likeness_to = |own: usize, line: usize| {
            normalized_similarity(self.written[line].trim().chars(), self.expected[own].trim().chars())
        };
        let likeness = |line: usize| likeness_to(self.seam, line);
        let is_copy = |&line: &usize| {
            likeness(line) >= ALTERED_COPY && (old.start..self.seam).all(|own| likeness_to(own, line) < likeness(line))
        };
        let altered = new.clone().filter(is_copy).max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)));
        // Without one, a stretch that kept its length and indentation was rewritten line by line.
        // Otherwise the new lines belong to the span if they also replace a part of it.
        let place = new.start + self.seam - old.start;
        let is_line_by_line = !beyond.is_empty()
            && old.len() == new.len()
            && indent(self.written[place]) == indent(self.expected[self.seam]);
        let by_place = (is_line_by_line || old.start == self.seam).then_some(place);
        altered.or(by_place).unwrap_or(new.end)
    }
}

/// As many equal lines as can be paired in order, and of such pairings the one with the fewest edits.
///
/// The reply may be unfinished, so what it has not reached is no edit. A library's diff would pair its last line
/// with the last that is expected, and take all between for deleted.
fn copies(expected: &[&str], written: &[&str]) -> Vec<(usize, usize)> {
    let reward = (expected.len() + written.len()) as isize;
    // The worth of the best pairing of `expected[own..]` with `written[line..]`.
    let mut best = vec![vec![0; written.len() + 1]; expected.len() + 1];
    let best_step = |best: &[Vec<isize>], own: usize, line: usize| {
        let both = expected.get(own).map(|text| (if *text == written[line] { reward } else { -1 }, own + 1, line + 1));
        let steps = [both.map(|_| (-1, own + 1, line)), Some((-1, own, line + 1)), both].into_iter().flatten();
        let worths = steps.map(|(gain, own, line)| (gain + best[own][line], (own, line), gain > 0));
        worths.max_by_key(|&(worth, ..)| worth).expect("a line can always be an insertion")
    };
    for own in (0..=expected.len()).rev() {
        for line in (0..written.len()).rev() {
            best[own][line] = best_step(&best, own, line).0;
        }
    }
    let mut copies = Vec::new();
    let mut place = (0, 0);
    while place.1 < written.len() {
        let (_, next, is_copy) = best_step(&best, place.0, place.1);
        copies.extend(is_copy.then_some(place));
        place = next;
    }
    copies
}

/// Each line that is not blank, with the offset of its end.
fn filled_lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim_end(), *end))
    });
    lines.filter(|(line, _)| !line.is_empty())
}
