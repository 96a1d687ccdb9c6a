//! A bug that may become a case: another text for one function of a commit.

use std::path::{Path, PathBuf};

use crate::edit::diff;
use crate::edit::source::{Language, LineSpan, Source, is_test_file};
use crate::tasks::places::sources::{Candidate, SourceFile};
use crate::verify::{Commit, History};

/// A commit may also touch a version number or a list of exports.
const MOST_CODE_FILES: usize = 3;

pub struct Bug {
    pub function: Candidate,
    /// What takes the place of its lines.
    pub text: String,
}

impl Bug {
    /// `buggy` is the function's whole file, and differs from it only within the function.
    pub fn new(function: &Candidate, buggy: &str) -> Option<Self> {
        let [fixed, buggy] = [&*function.file_text, buggy].map(Source::new);
        let (first, last) = function.lines.numbers().into_inner();
        let end = (last + buggy.lines().len()).checked_sub(fixed.lines().len()).filter(|&end| end >= first)?;
        let text = buggy.clean(first - 1..end);
        (text != function.text).then(|| Self { function: function.clone(), text })
    }

    /// The function that a commit changes, as it was before. `None` unless there is just one, and tests change with it.
    pub fn undone_by(commit: &Commit, history: &History) -> Option<Self> {
        let code = commit.files.iter().filter(|file| Language::of_code(file).is_some());
        let code: Vec<&Path> = code.map(|file| file.as_path()).filter(|file| !is_test_file(file)).collect();
        // Rust keeps tests beside the code.
        let may_hold_tests = |file: &PathBuf| is_test_file(file) || file.extension().is_some_and(|own| own == "rs");
        if code.len() > MOST_CODE_FILES || !commit.files.iter().any(may_hold_tests) {
            return None;
        }
        let mut bugs = Vec::new();
        for file in code {
            let [old, new] =
                [format!("{}^", commit.hash), commit.hash.clone()].map(|side| history.text(&side, file).ok());
            bugs.extend(Self::between(file, &old?, new?)?);
        }
        bugs.pop().filter(|_| bugs.is_empty())
    }

    /// `None` if a function is added or removed, since no one function is then the fix.
    fn between(file: &Path, old: &str, new: String) -> Option<Vec<Self>> {
        let parts = diff::parts(&Language::of_code(file)?, old, &new);
        let before: Vec<Candidate> = SourceFile::new(file, old.into())?.candidates().collect();
        let after: Vec<Candidate> = SourceFile::new(file, new)?.candidates().collect();
        let is_code = |name: &&String| before.iter().chain(&after).any(|function| function.name == **name);
        let changed = parts.iter().filter(|part| part.function.as_ref().filter(is_code).is_some());
        let undone = |part: &diff::Part| {
            let function = after.iter().find(|function| function.lines == LineSpan::of(part.lines_in_new.clone()))?;
            let text = Source::new(&part.undone).clean(part.lines_in_undone.clone());
            Some(Self { function: function.clone(), text })
        };
        changed.map(undone).collect()
    }
}
