//! A project's files of code, and which of them are tests.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::edit::source::{Function, Language, LineSpan, Source, is_test_file, is_test_function};
use crate::support::files;

/// A longer file is generated.
const LONGEST_FILE: u64 = 1 << 20;
/// Of a test that is no named function, as in JavaScript, this many lines up to the failing one stand for it.
const LINES_OF_A_TEST: usize = 12;

/// A function that may be at fault.
#[derive(Clone)]
pub struct Candidate {
    /// Within the project.
    pub file: PathBuf,
    pub file_text: Arc<str>,
    pub name: String,
    pub lines: LineSpan,
    pub text: String,
}

impl Candidate {
    pub fn holds(&self, (file, line): &(PathBuf, usize)) -> bool {
        *file == self.file && self.lines.numbers().contains(line)
    }

    /// The word by which code calls it. That of a constructor or an operator is its type's.
    pub fn called_as(&self) -> &str {
        let is_implicit = |part: &&str| part.starts_with("__") || *part == "constructor";
        self.name.rsplit('.').find(|part| !is_implicit(part)).unwrap_or(&self.name)
    }
}

pub struct SourceFile {
    path: PathBuf,
    text: Arc<str>,
    lines: Vec<String>,
    functions: Vec<Function>,
    /// By its name, unless a runner tells otherwise.
    pub is_test: bool,
}

impl SourceFile {
    /// `None` unless it is UTF-8 text in a language that we know.
    pub fn read(root: &Path, path: &Path) -> Option<Self> {
        let whole = root.join(path);
        let is_small = whole.metadata().is_ok_and(|file| file.len() <= LONGEST_FILE);
        Self::new(path, is_small.then(|| files::read_code(&whole).ok()).flatten()?)
    }

    /// `None` unless its language is one that we know.
    pub fn new(path: &Path, text: String) -> Option<Self> {
        let language = Language::of_code(path).filter(|_| text.len() as u64 <= LONGEST_FILE)?;
        Some(Self {
            path: path.into(),
            lines: Source::new(&text).lines().into(),
            functions: Function::revisable(&language, &text),
            text: text.into(),
            is_test: is_test_file(path),
        })
    }

    pub fn candidates(&self) -> impl Iterator<Item = Candidate> {
        self.functions.iter().filter(|function| !self.is_a_test(function)).map(|function| Candidate {
            file: self.path.clone(),
            file_text: self.text.clone(),
            name: function.name.clone(),
            lines: LineSpan::of(function.lines.clone()),
            text: self.text_of(function.lines.clone()),
        })
    }

    /// The test that holds `line`, as far as that line. `None` where no test does.
    pub fn test_up_to(&self, line: usize) -> Option<String> {
        let function = self.functions.iter().find(|function| function.lines.contains(&line.wrapping_sub(1)));
        let start = function.map_or(line.saturating_sub(LINES_OF_A_TEST), |function| function.lines.start);
        // The failing statement may go on for some lines.
        let end = function.map_or(line, |function| function.lines.end.min(line + 2));
        function.map_or(self.is_test, |function| self.is_a_test(function)).then(|| self.text_of(start..end))
    }

    fn is_a_test(&self, function: &Function) -> bool {
        self.is_test || is_test_function(&function.name, self.lines.get(function.lines.start..).unwrap_or_default())
    }

    fn text_of(&self, lines: std::ops::Range<usize>) -> String {
        self.lines.iter().take(lines.end).skip(lines.start).flat_map(|line| [line, "\n"]).collect()
    }
}
