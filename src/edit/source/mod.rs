//! Program text: line spans, diffs and syntax. Bytes that were not edited stay as they were.

mod comment_runs;
mod function;
mod language;
mod likeness;
mod mutation;
mod names;
mod nodes;
mod outline;
mod roles;
mod steps;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod unbound;

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use function::Function;
pub use language::Language;
pub use likeness::{ALTERED_COPY, likeness, words};
pub use mutation::mutations;
pub use outline::{Item, ItemKind};
pub use roles::{is_test_file, is_test_function};
pub use steps::Step;
pub use syntax::Syntax;
pub use text::{Source, fence, filled_lines, indent, margin, unified_diff};
pub use unbound::unbound_names;

use crate::support::error::Error;

/// Lines `A:B` of a file, counted from 1, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LineSpan {
    first: usize,
    last: usize,
}

impl LineSpan {
    /// From lines that are counted from 0, of which there is at least one.
    pub(crate) fn of(lines: Range<usize>) -> Self {
        Self { first: lines.start + 1, last: lines.end }
    }

    pub(crate) fn numbers(self) -> RangeInclusive<usize> {
        self.first..=self.last
    }
}

impl FromStr for LineSpan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (first, last) = text.split_once(':').unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if 1 <= first && first <= last => Ok(Self { first, last }),
            _ => Err(Error::Input(format!("`{text}` is not a span of lines; write A:B with 1 <= A <= B"))),
        }
    }
}

impl fmt::Display for LineSpan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.first, self.last)
    }
}

impl TryFrom<String> for LineSpan {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<LineSpan> for String {
    fn from(span: LineSpan) -> Self {
        span.to_string()
    }
}
