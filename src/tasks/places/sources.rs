//! A project's files of code, and which of them are tests.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::edit::source::{Function, Language, LineSpan, Source};
use crate::support::files;
use crate::verify::pattern;

/// A longer file is generated.
const LONGEST_FILE: u64 = 1 << 20;
/// Of a test that is no named function, as in JavaScript, this many lines up to the failing one stand for it.
const LINES_OF_A_TEST: usize = 12;

static TEST_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|/)(tests?|__tests__|__mocks__|specs?|testdata)/",
        r"|(^|/)(conftest|tests?|test[_-][^/]*|[^/]*([_.-](tests?|spec)|[a-z0-9]Tests?))\.\w+$"
    ))
});
/// Rust keeps tests beside the code.
static TEST_FUNCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|\.)(tests\.|test_[^.]*$)"));

pub fn is_test_file(path: &Path) -> bool {
    TEST_FILE.is_match(&path.to_string_lossy())
}

pub fn language_of_code(path: &Path) -> Option<Language> {
    Language::of_file(path).filter(|language| !language.may_be_prose() && language.name() != "json")
}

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
    is_test: bool,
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
        let language = language_of_code(path).filter(|_| text.len() as u64 <= LONGEST_FILE)?;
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
        let mut heading = self.lines.iter().skip(function.lines.start).take(3);
        self.is_test || TEST_FUNCTION.is_match(&function.name) || heading.any(|line| line.trim_end().ends_with("test]"))
    }

    fn text_of(&self, lines: std::ops::Range<usize>) -> String {
        self.lines.iter().take(lines.end).skip(lines.start).flat_map(|line| [line, "\n"]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_usual_names() {
        let tests =
            "tests/a.py a/test/b.py test_a.py a_test.go a.test.js a.spec.ts src/ATest.java conftest.py a/tests.rs";
        assert!(tests.split(' ').all(|name| TEST_FILE.is_match(name)));
        let code = "src/click/testing.py latest.py contest/a.py attest.go src/Latest.java inspect.js";
        assert!(!code.split(' ').any(|name| TEST_FILE.is_match(name)));
    }
}
