//! What a model is shown when it is asked for claims: the suspect functions, numbered, and a few tests.

use std::collections::BTreeSet;

use super::probe::Test;
use super::survey::{Place, Survey};
use crate::edit::source::{self, Source};

pub const SYSTEM: &str = "You are an expert at debugging Python.";

/// Of a long function, only its start and the lines near a place are shown.
const OPENING_LINES: usize = 20;
const NEARBY_LINES: usize = 20;
const LONGEST_TEST: usize = 400;

/// `tests` is how many failing tests are shown, beside half as many that pass. The shortest go first.
pub fn situation(survey: &Survey, source: &Source, places: &[&Place], told: Option<&str>, tests: usize) -> String {
    let mut shown = BTreeSet::new();
    for place in places {
        let function = &survey.functions[place.function];
        let own = &place.statement;
        let is_shown = |line: &usize| {
            *line < function.line + OPENING_LINES
                || (own.line.saturating_sub(NEARBY_LINES)..=own.end_line + NEARBY_LINES).contains(line)
        };
        shown.extend((function.line..=function.end_line).filter(is_shown));
    }
    let numbered = |line: usize| {
        Some(format!("{line}: {}\n", source.lines().get(line - 1).filter(|text| !text.trim().is_empty())?))
    };
    let mut parts = vec!["This Python code has a bug.".to_owned()];
    parts.extend(told.map(str::to_owned));
    parts.push(fenced(&shown.into_iter().filter_map(numbered).collect::<String>()));
    for (fails, count, heading) in [(true, tests, "This test fails:"), (false, tests / 2, "This test passes:")] {
        let mut chosen: Vec<&Test> = survey.tests.iter().filter(|test| test.fails() == fails).collect();
        chosen.sort_by_key(|test| (test.source.is_empty(), test.source.len()));
        parts.extend(chosen.iter().take(count).map(|test| format!("{heading}\n{}", account(test))));
    }
    parts.join("\n\n")
}

fn account(test: &Test) -> String {
    let cut = |text: &str, most: usize| text[..text.floor_char_boundary(most)].trim_end().to_owned();
    let message = if test.fails() { format!("# {}\n", cut(&test.message, LONGEST_TEST / 2)) } else { String::new() };
    fenced(&format!("{}\n{message}", cut(&test.source, LONGEST_TEST)))
}

fn fenced(code: &str) -> String {
    let fence = source::fence(code);
    format!("{fence}python\n{code}{fence}")
}
