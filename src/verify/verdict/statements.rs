//! A text's statements, each with the part that its function plays. They come from the syntax tree, or else from lines.

use std::ops::Range;

use super::patterns::patterns;
use crate::edit::source::{Language, Step};

patterns! {
    COMMENT = r"(?:^|\s)(?:#(?:\s|$)|//).*";
    STRING = r#""(?:\\.|[^"\\])* (?:\\.|[^"\\])*"|'[^']* [^']*'"#;
    CONTROL = r"^(?:\} *)?(?:if|else|elif|elsif|for|while|do|loop|try|catch|finally|switch|case|unless|when)\b";
    TEST = r"\b(?:def test|func Test)|^(?:it|test|TEST\w*)\s*\(";
    TEST_MARK = r"^#\[(?:\w+::)*test\b|^@Test\b";
    NAME = r"^(?:export )?(?:const|let|var) (\w+)|\b(?:def|fn|function) (\w+)|(\w+)\s*\(";
    /// Of a function that may exist only to check the others.
    CHECKER = r"(?i)^[^(]*(?:(?:check|test|verif|\bmain\b)|\((?:void)?\))";
    /// A constant is a status rather than a result.
    RESULT = r"\b(?:return|yield)\b(.*)";
    CONSTANT = r"^\s*(?:None|True|False|true|false|-?[0-9]+|EXIT_\w+|Ok\(\(\)\))?\s*$";
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The top level, or a compiled program's `main`.
    Script,
    Test,
    /// A function that yields no result and may hold the file's own checks, if anything calls it.
    Checker,
    Other,
}

pub struct Statement {
    pub step: Step,
    /// Of the function around it. Empty at the top level.
    pub scope: String,
    pub role: Role,
}

pub fn statements(language: &Language, text: &str) -> Vec<Statement> {
    let steps = Step::all(language, text).unwrap_or_else(|| by_lines(text));
    let mut has_result = vec![false; steps.len()];
    for step in
        steps.iter().filter(|step| RESULT.captures(&step.text).is_some_and(|found| !CONSTANT.is_match(&found[1])))
    {
        step.function.iter().for_each(|&function| has_result[function] = true);
    }
    let starts_at_main = !["python", "javascript", "typescript"].contains(&language.name());
    let describe = |function: usize| {
        let heading = steps[function].text.as_str();
        let heading = &heading[..heading.floor_char_boundary(400)];
        // Python's decorators come first, and have brackets of their own.
        let own = heading.find("def ").map_or(heading, |start| &heading[start..]);
        let name = NAME.captures(own).and_then(|found| found.iter().skip(1).flatten().next());
        let name = name.map_or("", |name| name.as_str());
        let is_marked =
            steps[function.saturating_sub(2)..=function].iter().any(|above| TEST_MARK.is_match(&above.text));
        let is_test = TEST.is_match(own) && !(has_result[function] && own.starts_with("def "));
        let role = match () {
            () if is_marked || is_test => Role::Test,
            () if name == "main" && starts_at_main => Role::Script,
            () if name == "main" || (CHECKER.is_match(own) && !has_result[function]) => Role::Checker,
            () => Role::Other,
        };
        (name.to_owned(), role)
    };
    let scopes: Vec<_> =
        steps.iter().map(|step| step.function.map_or((String::new(), Role::Script), describe)).collect();
    steps.into_iter().zip(scopes).map(|(step, (scope, role))| Statement { step, scope, role }).collect()
}

/// Without a grammar, indentation tells what holds what.
fn by_lines(code: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    // The lines above that are indented less, each with the function that its own lines are in.
    let mut open: Vec<(usize, Option<usize>)> = Vec::new();
    for line in code.lines().filter(|line| !["", "{"].contains(&line.trim())) {
        let depth = line.len() - line.trim_start().len();
        open.truncate(open.partition_point(|(outer, _)| *outer < depth));
        let function = open.last().and_then(|(_, function)| *function);
        open.push((depth, if CONTROL.is_match(line.trim()) { function } else { Some(steps.len()) }));
        let line = STRING.replace_all(line, "\"\"");
        for piece in COMMENT.replace(&line, "").split(';') {
            steps.push(Step {
                text: piece.trim().into(),
                bytes: Range::default(),
                function,
                is_inert: false,
                parses: true,
            });
        }
    }
    steps
}
