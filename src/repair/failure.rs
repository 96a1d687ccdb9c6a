//! The few lines of a failing run that are worth a small model's attention. Every token of them costs time.

use std::sync::LazyLock;

use regex::Regex;

use crate::check::{Checked, Verdict};

const MOST_LINES: usize = 4;
const LONGEST_LINE: usize = 160;

/// Where a failure's account starts, the most telling first.
static OPENINGS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"panicked at |\berror(\[\w+\])?: |\w(Error|Exception)\b.*:|[Aa]ssertion.*[Ff]ailed",
        r"(?i)\b(expected|want|got)\b",
        r"(?i)^\W*(fail|not ok)",
        r"(?i)assert|error|fail",
    ]
    .map(pattern)
});
/// Stack frames, pointers under a line, and the advice of test runners.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(at |note: |Use -v|Full diff|\+\s+(where|and) |\+ actual|Node\.js v|\.\.\.|error: test failed|[\^~=\-_ |]*$)",
    )
});
/// These differ from run to run, and would make the prompt differ too.
static VOLATILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r" at 0x[0-9a-f]+| \(\d+(\.\d+)? ?m?s\)| \(\d{3,}\)|(?:/[\w.@+-]+){2,}/"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn summary(checked: &Checked) -> String {
    match checked.verdict {
        Verdict::TimedOut => return "The tests never finish.".into(),
        Verdict::TooMuchOutput => return "The tests print without end.".into(),
        Verdict::Passed | Verdict::Failed(_) => {}
    }
    let output = console::strip_ansi_codes(&checked.output);
    let lines: Vec<&str> = output.lines().collect();
    let account = of_pytest(&lines).or_else(|| of_traceback(&lines)).unwrap_or_else(|| of_anything(&lines));
    let telling = account.into_iter().map(str::trim).filter(|line| !NOISE.is_match(line)).take(MOST_LINES);
    let told: Vec<String> = telling.map(|line| shortened(&VOLATILE.replace_all(line, ""))).collect();
    if told.is_empty() {
        format!("The tests fail: {}.", checked.verdict)
    } else {
        format!("A test fails:\n{}", told.join("\n"))
    }
}

/// The first failure: the test's statement, marked `>`, and what came of it, marked `E`.
fn of_pytest<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let first = lines.iter().position(|line| line.starts_with("E  "))?;
    let statements: Vec<&str> = lines[..first].iter().filter_map(|line| line.strip_prefix(">  ")).collect();
    let raised = lines[first..].iter().map_while(|line| line.strip_prefix("E ")).take(2);
    // The second is where the code under test raised, if it did.
    let ends = statements.first().into_iter().chain(statements.last().filter(|_| statements.len() > 1));
    Some(ends.copied().chain(raised).collect())
}

/// The first of Python's tracebacks: its outermost and innermost statements, and the exception.
fn of_traceback<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let rest = &lines[1 + lines.iter().position(|line| line.starts_with("Traceback (most recent call last)"))?..];
    let end = rest.iter().position(|line| !line.starts_with(' '))?;
    let mut statements: Vec<&str> =
        rest[..end].iter().copied().filter(|line| line.starts_with("    ") && !NOISE.is_match(line.trim())).collect();
    statements.drain(statements.len().min(1)..statements.len().saturating_sub(1).max(statements.len().min(1)));
    Some([&statements[..], &rest[end..=end]].concat())
}

fn of_anything<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let lines: Vec<&str> = lines.iter().copied().filter(|line| !NOISE.is_match(line.trim())).collect();
    let opening = OPENINGS.iter().find_map(|opening| lines.iter().position(|line| opening.is_match(line)));
    lines[opening.unwrap_or(lines.len().saturating_sub(MOST_LINES))..].into()
}

/// Keeps both ends, since an assertion has a value at each.
fn shortened(line: &str) -> String {
    if line.len() <= LONGEST_LINE {
        return line.into();
    }
    let (head, tail) =
        (line.floor_char_boundary(LONGEST_LINE / 2), line.ceil_char_boundary(line.len() - LONGEST_LINE / 2));
    format!("{} ... {}", &line[..head], &line[tail..])
}
