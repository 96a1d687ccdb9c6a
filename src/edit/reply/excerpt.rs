//! What the model sees of a file.

use std::ops::Range;

use crate::edit::source::{self, Source};

/// In clean text.
pub struct Excerpt {
    pub before: String,
    /// The lines to revise.
    pub code: String,
    pub after: String,
}

impl Excerpt {
    /// `window` holds `lines`.
    pub fn new(source: &Source, lines: Range<usize>, window: Range<usize>) -> Self {
        let before = source.clean(window.start..lines.start).trim_start_matches('\n').to_owned();
        Self { before, after: source.clean(lines.end..window.end), code: source.clean(lines) }
    }

    pub fn whole(&self) -> String {
        [&self.before, &self.code, &self.after].map(String::as_str).concat()
    }

    /// The code, from the last filled line before it to the first after it.
    pub fn with_neighbours(&self) -> String {
        let start = self.before.trim_end().rfind('\n').map_or(0, |end| end + 1);
        let blank = self.after.len() - self.after.trim_start().len();
        let end = self.after[blank..].find('\n').map_or(0, |end| blank + end + 1);
        [&self.before[start..], &self.code, &self.after[..end]].concat()
    }

    pub fn fence(&self) -> String {
        source::fence(&self.whole())
    }
}
