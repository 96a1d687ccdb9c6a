//! Signs that a command is wrong itself, whatever code it is given.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::confine::{Obstacle, complaints};
use super::pattern;
use super::verdict::{Checked, Verdict};
use crate::edit::source::{Language, Syntax};

/// As Python, make, the shell and Node say it.
static NO_SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r": can't open file '|No rule to make target|sh: 0: (cannot|Can't) open |requireStack: \[\]|Missing script: ",
    )
});
/// After `python -m`. A failed import has the name in quotes.
static NO_TOOL: LazyLock<Regex> = LazyLock::new(|| pattern(r"python[0-9.]*: No module named \w"));
static NO_DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)(?:No module named|Cannot find (?:module|package)) '([\w@-]+)|: ([\w.+-]+): (?:command )?not found$")
});

/// What is wrong with the command, to follow the words "the command".
pub fn of_command(checked: &Checked) -> Option<&'static str> {
    let says = |words: &str| checked.output.contains(words);
    let Verdict::Failed(Some(status)) = checked.verdict else { return None };
    Some(match status {
        126 | 127 => "was not found or is not executable",
        _ if checked.has_tests() => return None,
        1 | 2 if NO_SCRIPT.is_match(&checked.output) => "names a script or target that does not exist",
        1 if NO_TOOL.is_match(&checked.output) => "needs a module that is not installed for that Python",
        4 if says("ERROR: file or directory not found") || says("ERROR: usage") => {
            "is one that pytest does not understand"
        }
        5 if says("no tests ran") || says("deselected") || says("NO TESTS RAN") => "found no tests",
        _ => return None,
    })
}

/// A module or program that a run lacked.
pub fn missing_dependency(checked: &Checked) -> Option<Obstacle> {
    let mut names = NO_DEPENDENCY.captures_iter(&checked.output).filter_map(|found| found.get(1).or(found.get(2)));
    let name = names.next()?.as_str();
    Some(Obstacle::possible(name, format!("`{name}` is not installed where the checks run")))
}

/// A source file that `command` names, and that its failing run in `folder` missed or could not parse.
pub fn faulty_file(checked: &Checked, command: &str, folder: &Path) -> Option<Obstacle> {
    let complaints = complaints(&checked.output, &[]);
    shlex::split(command)?.iter().filter(|word| checked.output.contains(*word)).find_map(|word| {
        let language = Language::of_file(word.as_ref())?;
        let fault = match std::fs::read_to_string(folder.join(word)) {
            Ok(text) => {
                let is_broken = checked.output.contains("SyntaxError") && !Syntax::parse(&language, &text)?.parses;
                is_broken.then_some("has a syntax error")
            }
            Err(_) => {
                let mut missed = complaints.iter().flat_map(|complaint| &complaint.paths);
                let is_missed = missed.any(|path| path.ends_with(word))
                    || checked.output.contains(&format!("{word}: No such file"));
                is_missed.then_some("does not exist")
            }
        }?;
        Some(Obstacle::possible(word, format!("the command names {word}, which {fault}")))
    })
}
