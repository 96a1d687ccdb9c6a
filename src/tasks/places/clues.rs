//! The functions that a failing run points to, and what is known of the run and of the project.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::sources::{Candidate, SourceFile};
use crate::edit::diff::{Content, Diff};
use crate::edit::source::{Language, words};
use crate::verify::{Checkout, Frame, TracedTest, Trail, latest_changes};

/// Without a trace, this many files are read, the nearest to the failure first.
const MOST_FILES: usize = 2000;

pub struct Clues<'a> {
    pub candidates: Vec<Candidate>,
    /// Whether they are those that the failing tests were seen to run.
    pub is_traced: bool,
    pub failing: Vec<&'a TracedTest>,
    pub passing: Vec<&'a TracedTest>,
    /// One for each failure that is known, innermost first.
    pub tracebacks: Vec<&'a [Frame]>,
    /// The failing tests' names and the instruction.
    pub titles: String,
    /// The failing tests' source and the instruction.
    pub test_text: String,
    /// The words of that.
    named: HashSet<String>,
    /// The words in the functions that it names.
    named_in_turn: HashSet<String>,
    /// Lines from 0.
    changes: BTreeMap<PathBuf, Vec<Range<usize>>>,
}

impl<'a> Clues<'a> {
    pub fn gather(checkout: &Checkout, trail: &'a Trail, instruction: &str) -> Self {
        let (failing, passing): (Vec<&TracedTest>, Vec<&TracedTest>) =
            trail.tests.iter().partition(|test| test.is_failing);
        let mut tracebacks: Vec<&[Frame]> = failing.iter().map(|test| &test.traceback[..]).collect();
        tracebacks.retain(|frames| !frames.is_empty());
        if tracebacks.is_empty() {
            tracebacks.push(&trail.printed);
        }
        let frames = || tracebacks.iter().copied().flatten();
        let traced: BTreeSet<&Path> = failing.iter().flat_map(|test| test.lines.keys()).map(PathBuf::as_path).collect();
        let read = |paths: &mut dyn Iterator<Item = &Path>| -> BTreeMap<PathBuf, SourceFile> {
            let own: BTreeSet<&Path> = paths.filter(|path| checkout.holds(path)).collect();
            let source = |path: &Path| {
                let mut source = SourceFile::read(&checkout.root.path, path)?;
                source.is_test |= trail.tests.iter().any(|test| test.file == path);
                Some(source)
            };
            own.into_iter().filter_map(|path| Some((path.to_owned(), source(path)?))).collect()
        };
        let mut sources = read(&mut traced.iter().copied().chain(frames().map(|(file, _)| file.as_path())));
        let mut candidates: Vec<Candidate> = sources.values().flat_map(SourceFile::candidates).collect();
        candidates.retain(|candidate| failing.iter().any(|test| !visits(test, candidate).is_empty()));
        // The code may have run in another process, or in another language.
        let is_traced = !candidates.is_empty();
        if !is_traced {
            sources.extend(read(&mut nearest(checkout, frames().next()).into_iter()));
            candidates = sources.values().flat_map(SourceFile::candidates).collect();
        }

        let tests: BTreeSet<String> =
            frames().filter_map(|(file, line)| sources.get(file)?.test_up_to(*line)).collect();
        let test_text = tests.into_iter().chain([instruction.into()]).collect::<Vec<_>>().join("\n");
        let headings = test_text.lines().filter(|_| failing.is_empty()).take(1);
        let titles: Vec<&str> = failing.iter().map(|test| &*test.name).chain(headings).chain([instruction]).collect();
        let named: HashSet<String> = words(&test_text).map(String::from).collect();
        let called = candidates.iter().filter(|candidate| named.contains(candidate.called_as()));
        let named_in_turn = called.flat_map(|candidate| words(&candidate.text)).map(String::from).collect();
        let mut clues = Self {
            candidates: Vec::new(),
            is_traced,
            titles: titles.join("\n"),
            changes: changed_lines(&checkout.root.path),
            failing,
            passing,
            tracebacks,
            test_text,
            named,
            named_in_turn,
        };
        candidates.retain(|candidate| is_traced || (clues.points_to(candidate) && may_have_run(trail, candidate)));
        clues.candidates = candidates;
        clues
    }

    /// 1 if the failing tests name it, and a half if a function that they name does.
    pub fn naming(&self, candidate: &Candidate) -> f64 {
        match candidate.called_as() {
            name if self.named.contains(name) => 1.0,
            name if self.named_in_turn.contains(name) => 0.5,
            _ => 0.0,
        }
    }

    pub fn is_changed(&self, candidate: &Candidate) -> bool {
        let own = candidate.lines.numbers();
        // Lines that were only removed leave an empty range.
        let touches =
            |lines: &Range<usize>| lines.start < own.end() + usize::from(lines.is_empty()) && *own.start() <= lines.end;
        self.changes.get(&candidate.file).is_some_and(|changes| changes.iter().any(touches))
    }

    fn points_to(&self, candidate: &Candidate) -> bool {
        let is_in_traceback = self.tracebacks.iter().copied().flatten().any(|frame| candidate.holds(frame));
        is_in_traceback || self.naming(candidate) > 0.0 || self.is_changed(candidate)
    }
}

/// The lines of a candidate that a test ran.
pub fn visits(test: &TracedTest, candidate: &Candidate) -> Vec<usize> {
    let lines = test.lines.get(&candidate.file).into_iter().flat_map(|lines| lines.range(candidate.lines.numbers()));
    lines.copied().collect()
}

/// A report counts the line that defines a function as run.
fn may_have_run(trail: &Trail, candidate: &Candidate) -> bool {
    let (first, last) = candidate.lines.numbers().into_inner();
    let body = last.min(first + 1)..=last;
    trail.reported.get(&candidate.file).is_none_or(|lines| lines.range(body).next().is_some())
}

fn nearest<'a>(checkout: &'a Checkout, frame: Option<&Frame>) -> Vec<&'a Path> {
    let shared_folders =
        |path: &Path| frame.map_or(0, |(file, _)| file.iter().zip(path).take_while(|(a, b)| a == b).count());
    let mut paths: Vec<&Path> = checkout.files().filter(|path| Language::of_file(path).is_some()).collect();
    paths.sort_by_key(|path| std::cmp::Reverse(shared_folders(path)));
    paths.truncate(MOST_FILES);
    paths
}

fn changed_lines(root: &Path) -> BTreeMap<PathBuf, Vec<Range<usize>>> {
    let files = Diff::parse(&latest_changes(root)).map(|diff| diff.files).unwrap_or_default();
    let changes = files.into_iter().filter_map(|file| {
        let Content::Text(hunks) = file.content else { return None };
        let lines = hunks.iter().map(|hunk| hunk.new.start..hunk.new.start + hunk.new.lines.len());
        Some((file.new_name?.strip_prefix("b/")?.into(), lines.collect()))
    });
    changes.collect()
}
