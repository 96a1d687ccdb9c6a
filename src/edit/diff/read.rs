//! What a diff says of each file.

use std::collections::HashSet;

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};
use diffy::{HunkRange, Line};

#[derive(Debug, PartialEq)]
pub struct Diff {
    pub is_from_git: bool,
    pub files: Vec<FileDiff>,
}

/// The names are as written, so they may start with `a/` and `b/`.
#[derive(Debug, PartialEq)]
pub struct FileDiff {
    /// `None` for a new file.
    pub old_name: Option<String>,
    /// `None` for a deleted file.
    pub new_name: Option<String>,
    /// Git puts no `a/` or `b/` before the names of a file that is renamed or copied.
    pub has_bare_names: bool,
    pub is_renamed: bool,
    /// Where git sets its mode.
    pub is_executable: Option<bool>,
    /// The start of git's hash of the new side.
    pub new_hash: Option<String>,
    hunks_read: usize,
    pub content: Content,
}

#[derive(Debug, PartialEq)]
pub enum Content {
    Text(Vec<Hunk>),
    Binary,
    /// A symbolic link or a submodule.
    Link,
}

#[derive(Debug, PartialEq)]
pub struct Hunk {
    pub old: Passage,
    pub new: Passage,
}

/// One side of a hunk, with its context.
#[derive(Debug, PartialEq)]
pub struct Passage {
    /// How many lines of the file precede it.
    pub start: usize,
    /// Each ends in `\n`, unless it ends a file that does not.
    pub lines: Vec<String>,
}

impl Diff {
    /// It may be coloured, or saved with CRLF.
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_coloured = text.lines().any(|line| line.starts_with('\x1b'));
        let text = if is_coloured { console::strip_ansi_codes(text) } else { text.into() }.replace("\r\n", "\n");
        let text = if text.ends_with('\n') { text } else { text + "\n" };
        let has = |opening: &str| text.lines().any(|line| line.starts_with(opening));
        if text.trim().is_empty() {
            return Err("the diff is empty".into());
        } else if has("@@@ ") {
            return Err(
                "this is the combined diff of a merge; compare with one parent, as `git diff HEAD^` does".into()
            );
        }
        let is_from_git = has("diff --git ");
        let mut files: Vec<FileDiff> = text.lines().filter(|_| !is_from_git).filter_map(binary_notice).collect();
        if files.is_empty() || has("--- ") {
            let options = if is_from_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
            for patch in PatchSet::parse(&text, options) {
                files.push(FileDiff::new(&patch.map_err(|error| format!("this is no unified diff: {error}"))?));
            }
        }
        let sections = format!("\n{text}");
        for (file, section) in files.iter_mut().zip(sections.split("\ndiff --git ").skip(1)) {
            let hashes = section.lines().find_map(|line| line.strip_prefix("index ")?.split_once(".."));
            file.new_hash = hashes.and_then(|(_, new)| new.split(' ').next()).map(String::from);
        }
        let diff = Self { is_from_git, files };
        diff.require_whole(text.lines().filter(|line| line.starts_with("@@ -")).count())?;
        Ok(diff)
    }

    /// The parser passes over a hunk that follows stray text, and a series of patches has no one old side.
    fn require_whole(&self, hunk_headers: usize) -> Result<(), String> {
        if self.files.iter().map(|file| file.hunks_read).sum::<usize>() < hunk_headers {
            return Err("a hunk has more lines than its header says, or belongs to no file".into());
        }
        let mut seen = HashSet::new();
        match self.files.iter().filter_map(|file| file.new_name.as_ref()).find(|name| !seen.insert(*name)) {
            Some(name) => {
                Err(format!("it changes {name} twice; give one diff of all the commits, as `git diff A B` does"))
            }
            None => Ok(()),
        }
    }
}

impl FileDiff {
    fn new(patch: &FilePatch<str>) -> Self {
        let operation = patch.operation();
        let [old_name, new_name] = match operation {
            FileOperation::Create(name) => [None, Some(name)],
            FileOperation::Delete(name) => [Some(name), None],
            FileOperation::Modify { original: from, modified: to }
            | FileOperation::Rename { from, to }
            | FileOperation::Copy { from, to } => [Some(from), Some(to)],
        }
        .map(|name| name.map(ToString::to_string));
        let modes = [patch.old_mode(), patch.new_mode()];
        let is_link = modes.iter().any(|mode| matches!(mode, Some(FileMode::Symlink | FileMode::Gitlink)));
        let hunks: Option<Vec<Hunk>> = patch.patch().as_text().map(|text| text.hunks().iter().map(Hunk::new).collect());
        Self {
            old_name,
            new_name,
            has_bare_names: operation.is_rename() || operation.is_copy(),
            is_renamed: operation.is_rename(),
            is_executable: patch.new_mode().map(|mode| *mode == FileMode::Executable),
            new_hash: None,
            hunks_read: hunks.as_ref().map_or(0, Vec::len),
            content: if is_link { Content::Link } else { hunks.map_or(Content::Binary, Content::Text) },
        }
    }
}

impl Hunk {
    fn new(hunk: &diffy::Hunk<str>) -> Self {
        let passage = |range: HunkRange, is_new: bool| {
            let lines = hunk.lines().iter().filter_map(|line| match *line {
                Line::Context(text) => Some(text),
                Line::Delete(text) => (!is_new).then_some(text),
                Line::Insert(text) => is_new.then_some(text),
            });
            // An empty range names the line before it.
            let start = range.start().saturating_sub(usize::from(!range.is_empty()));
            Passage { start, lines: lines.map(String::from).collect() }
        };
        Self { old: passage(hunk.old_range(), false), new: passage(hunk.new_range(), true) }
    }
}

/// All that `diff -r` says of a binary file.
fn binary_notice(line: &str) -> Option<FileDiff> {
    let (old, new) = line.strip_prefix("Binary files ")?.strip_suffix(" differ")?.split_once(" and ")?;
    let [old_name, new_name] = [old, new].map(|name| Some(name.to_owned()));
    Some(FileDiff {
        old_name,
        new_name,
        has_bare_names: false,
        is_renamed: false,
        is_executable: None,
        new_hash: None,
        hunks_read: 0,
        content: Content::Binary,
    })
}

/// A line as it is compared.
pub fn bare(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])
}
