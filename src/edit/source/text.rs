//! A file as it was saved, and the clean view of it that the model reads and writes.

use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffableStr, TextDiff};

use super::LineSpan;
use crate::support::error::{Error, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const TAB_AS_SPACES: &str = "    ";

/// The clean view has no byte-order mark, ends every line with `\n`, and indents with spaces.
pub struct Source<'a> {
    byte_order_mark: &'a str,
    /// Each with its own line end.
    saved: Vec<&'a str>,
    /// Without line ends.
    clean: Vec<String>,
    indents_with_tabs: bool,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let saved = body.tokenize_lines();
        // Tabs are expanded only where that can be undone: a file that mixes both is shown as it is.
        let indents_with_tabs = saved.iter().any(|line| line.starts_with('\t'))
            && saved.iter().all(|line| with_tabs(&with_spaces(line)) == *line);
        let contents = saved.iter().map(|line| content(line));
        let clean = contents.map(|line| if indents_with_tabs { with_spaces(line) } else { line.to_owned() }).collect();
        Self { byte_order_mark: &text[..text.len() - body.len()], saved, clean, indents_with_tabs }
    }

    pub fn lines(&self) -> &[String] {
        &self.clean
    }

    pub fn clean(&self, lines: Range<usize>) -> String {
        self.clean[lines].iter().flat_map(|line| [line, "\n"]).collect()
    }

    pub fn clean_whole(&self) -> String {
        self.clean(0..self.clean.len())
    }

    /// Whether the two differ in nothing but line ends, a byte-order mark and blank lines at either end.
    pub fn is_same_text(&self, other: &Source) -> bool {
        let code = |source: &Source| source.saved.iter().map(|line| content(line)).collect::<Vec<_>>().join("\n");
        code(self).trim_matches('\n') == code(other).trim_matches('\n')
    }

    /// The 0-based lines of `span`, or of the whole file, without blank lines at either end.
    pub fn code_lines(&self, span: Option<LineSpan>) -> Result<Range<usize>> {
        let count = self.clean.len();
        let lines = match span {
            None => 0..count,
            Some(span) if span.last <= count => span.first - 1..span.last,
            Some(span) => return Err(Error::Input(format!("lines {span} do not exist: the file has {count}"))),
        };
        let mut filled = lines.filter(|&line| !self.clean[line].trim().is_empty());
        let first = filled.next().ok_or_else(|| {
            Error::Input(span.map_or("the code is empty".into(), |span| format!("lines {span} are empty")))
        })?;
        Ok(first..filled.next_back().unwrap_or(first) + 1)
    }

    /// The whole file with `lines` replaced by clean text. New lines follow the file's conventions.
    pub fn splice(&self, lines: Range<usize>, replacement: &str) -> String {
        let new: Vec<String> = replacement.lines().map(str::to_owned).collect();
        let mut result: Vec<(String, &str)> = Vec::new();
        let saved =
            |range: Range<usize>| self.saved[range].iter().map(|line| (content(line).to_owned(), line_end(line)));
        result.extend(saved(0..lines.start));
        for operation in similar::capture_diff_slices(Algorithm::Myers, &self.clean[lines.clone()], &new) {
            if let DiffOp::Equal { old_index, len, .. } = operation {
                result.extend(saved(lines.start + old_index..lines.start + old_index + len));
            } else {
                let indented = |line: &String| if self.indents_with_tabs { with_tabs(line) } else { line.clone() };
                result.extend(new[operation.new_range()].iter().map(|line| (indented(line), "")));
            }
        }
        result.extend(saved(lines.end..self.saved.len()));

        let usual_end = self.usual_line_end();
        let lacks_final_end = self.saved.last().is_some_and(|line| line_end(line).is_empty());
        let mut text = self.byte_order_mark.to_owned();
        for (index, (line, end)) in result.iter().enumerate() {
            text.push_str(line);
            if !(lacks_final_end && index + 1 == result.len()) {
                text.push_str(if end.is_empty() { usual_end } else { end });
            }
        }
        text
    }

    fn usual_line_end(&self) -> &'static str {
        let count = |end: &&str| self.saved.iter().filter(|line| line_end(line) == *end).count();
        // The last wins a tie.
        ["\r", "\r\n", "\n"].into_iter().max_by_key(count).unwrap_or("\n")
    }
}

pub fn unified_diff(name: &str, old: &str, new: &str) -> String {
    TextDiff::from_lines(old, new).unified_diff().header(name, name).to_string()
}

/// Longer than any run of backticks in `code`, as Markdown asks.
pub fn fence(code: &str) -> String {
    let longest_run = code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(3.max(longest_run + 1))
}

/// The lines that are not blank.
pub fn filled_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}

/// The whitespace that a line starts with.
pub fn margin(line: &str) -> &str {
    &line[..indent(line)]
}

/// The length of a line's margin, in bytes.
pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn content(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

fn line_end(line: &str) -> &str {
    &line[content(line).len()..]
}

fn with_spaces(line: &str) -> String {
    swap_indent(line, "\t", TAB_AS_SPACES)
}

fn with_tabs(line: &str) -> String {
    swap_indent(line, TAB_AS_SPACES, "\t")
}

fn swap_indent(line: &str, from: &str, to: &str) -> String {
    let rest = line.trim_start_matches(from);
    to.repeat((line.len() - rest.len()) / from.len()) + rest
}
