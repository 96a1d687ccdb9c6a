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

    pub fn fence(&self) -> String {
        source::fence(&self.whole())
    }
}
