//! The few lines of a failing run that are worth a small model's attention. Every token of them costs time.

use std::sync::LazyLock;

use regex::Regex;

use super::confine::Obstacle;
use super::verdict::{Checked, Evasion, Verdict};
use super::{jest, pattern};
use crate::edit::instruction;
use crate::edit::source::filled_lines;
use crate::support::error::{Error, Result};
use crate::support::warnings;

const MOST_LINES: usize = 5;
/// Cargo gives the cause of its error this far down.
const LINES_OF_A_CAUSE: usize = 20;
/// The witness keeps within this, and tests can write to its log too.
const MOST_SOURCE_LINES: usize = 24;
const MOST_ADVICE: usize = 3;
const LONGEST_LINE: usize = 160;

/// Where a failure's account starts, the most telling first.
static OPENINGS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"^thread .* panicked at |^error(\[\w+\])?: |: (fatal )?error: |Assertion .* failed",
        r#"^\s*(error: \|-|(Exception in thread ".*" |Uncaught )?[\w.]*(Error|Exception)( \[\w+\])?(:|$))"#,
        r"(?i)\b(expected|want|got)\b",
        r"(?i)^\W*(fail|not ok)",
        r"(?i)assert|error|fail",
    ]
    .map(pattern)
});
/// Pointers under a line, lone brackets, runtimes' own stack frames, and the advice of test runners.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(at .*(node:|java\.base|org\.junit)|note: |Use -v|Full diff|\+\s+(where|and) |\+ actual|Node\.js v|\.\.\.",
        r"|error: (test failed|\|-)|[\^~=\-_ |{}\[\]]*$)"
    ))
});
/// Addresses, times, threads' numbers and our scratch folder differ from run to run, and would make the prompt differ too.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r" at 0x[0-9a-f]+| \(\d+(?:\.\d+)? ?m?s\)$| \(\d+\)( panicked)|(?:/[\w.-]+)*/calibrev-\w{6}/")
});

/// What the tests' first failure comes of, if it is of our own making.
pub fn obstacle(checked: &Checked) -> Option<&Obstacle> {
    let output = console::strip_ansi_codes(&checked.output);
    let account = account(&output.lines().collect::<Vec<_>>());
    // Make's own account says only that a program did not start.
    let never_started = ["] Error 126", "] Error 127"].iter().any(|words| output.contains(words));
    let is_told = |words: &str| {
        words.is_empty() || never_started || account.iter().take(LINES_OF_A_CAUSE).any(|line| line.contains(words))
    };
    checked.obstacles.iter().find(|obstacle| obstacle.is_certain && is_told(&obstacle.words))
}

/// Fails on such an obstacle. A candidate could pass only by dropping what the tests need.
pub fn require_fair(original: &Checked) -> Result<()> {
    obstacle(original).map_or(Ok(()), |cause| Err(Error::Check(format!("{}\n{}", cause.advice, summary(original)))))
}

/// An obstacle that both runs met, certain or not. The failure of the first then says nothing of its code.
pub fn shared_obstacle<'a>(checked: &'a Checked, other: &Checked) -> Option<&'a Obstacle> {
    checked.obstacles.iter().find(|own| other.obstacles.iter().any(|theirs| theirs.advice == own.advice))
}

/// For each way in which a run may have failed by our doing, what would help.
pub fn advice(checked: &Checked) -> Vec<String> {
    warnings::distinct(checked.obstacles.iter().map(|obstacle| &obstacle.advice))
        .into_iter()
        .take(MOST_ADVICE)
        .collect()
}

fn account<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    of_pytest(lines).or_else(|| of_traceback(lines)).unwrap_or_else(|| of_anything(lines))
}

pub fn summary(checked: &Checked) -> String {
    match checked.verdict {
        Verdict::TimedOut => return instruction::TESTS_NEVER_FINISH.into(),
        Verdict::TooMuchOutput => return instruction::TESTS_PRINT_WITHOUT_END.into(),
        Verdict::Evaded(Evasion::ExitsEarly) => return instruction::PROGRAM_EXITS_EARLY.into(),
        Verdict::Evaded(Evasion::SkipsTests) => return instruction::TESTS_ARE_SKIPPED.into(),
        Verdict::Passed | Verdict::Failed(_) | Verdict::Evaded(_) => {}
    }
    let output = console::strip_ansi_codes(&checked.output);
    let lines: Vec<&str> = output.lines().collect();
    let telling = jest::account(&lines).unwrap_or_else(|| {
        let account = account(&lines).into_iter().map(str::trim).filter(|line| !NOISE.is_match(line));
        account.take(MOST_LINES).flat_map(|line| with_source(line, checked)).collect()
    });
    let told: Vec<String> = telling.into_iter().map(|line| shortened(&VOLATILE.replace_all(line, "$1"))).collect();
    if told.is_empty() {
        format!("{} {}.", instruction::TESTS_FAIL, checked.verdict)
    } else {
        format!("{}\n{}", instruction::A_TEST_FAILS, told.join("\n"))
    }
}

/// A line of the account, or the source that the witness gives for it. A blank line would end the account in a prompt.
fn with_source<'a>(line: &'a str, checked: &'a Checked) -> Vec<&'a str> {
    let Some(statement) = checked.notes.statements.iter().find(|statement| statement.line == line) else {
        return vec![line];
    };
    statement.source.iter().flat_map(|line| filled_lines(line)).take(MOST_SOURCE_LINES).collect()
}

/// The first failure: the test's statement, marked `>`, and what came of it, marked `E`.
fn of_pytest<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let first = lines.iter().position(|line| line.starts_with("E  "))?;
    let mut statements: Vec<&str> = lines[..first].iter().filter_map(|line| line.strip_prefix(">  ")).collect();
    // With `--tb=short` nothing is marked, and the statement stands right above.
    statements.extend(lines[..first].last().filter(|above| statements.is_empty() && above.starts_with("    ")));
    let raised = lines[first..].iter().map_while(|line| line.strip_prefix("E ")).take(2);
    // The second is where the code under test raised, if it did.
    let ends = statements.first().into_iter().chain(statements.last().filter(|_| statements.len() > 1));
    Some(ends.copied().chain(raised).collect())
}

/// The outermost and innermost statements of a Python traceback, and the exception.
fn of_traceback<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    // Others may have been handled and logged: the one that counts follows unittest's first heading, or else comes last.
    let heading = lines.windows(2).position(|pair| pair[0].starts_with("=====") && pair[1].starts_with(['F', 'E']));
    let mut starts =
        (heading.unwrap_or(0)..lines.len()).filter(|&line| lines[line].starts_with("Traceback (most recent"));
    let rest = &lines[1 + if heading.is_some() { starts.next() } else { starts.next_back() }?..];
    let end = rest.iter().position(|line| !line.starts_with(' '))?;
    let mut statements: Vec<&str> =
        rest[..end].iter().copied().filter(|line| line.starts_with("    ") && !NOISE.is_match(line.trim())).collect();
    statements.drain(statements.len().min(1)..statements.len().saturating_sub(1).max(statements.len().min(1)));
    Some([&statements[..], &rest[end..=end]].concat())
}

fn of_anything<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let is_kept = |line: &&str| line.trim() == "error: |-" || !NOISE.is_match(line.trim());
    let lines: Vec<&str> = lines.iter().copied().filter(is_kept).collect();
    let opening = OPENINGS.iter().find_map(|opening| lines.iter().position(|line| opening.is_match(line)));
    lines[opening.unwrap_or(lines.len().saturating_sub(MOST_LINES))..].into()
}

/// Keeps both ends, since an assertion has a value at each.
fn shortened(line: &str) -> String {
    if line.len() <= LONGEST_LINE {
        return line.into();
    }
    let head = line.floor_char_boundary(LONGEST_LINE / 2);
    let tail = line.ceil_char_boundary(line.len() - LONGEST_LINE / 2);
    format!("{} ... {}", &line[..head], &line[tail..])
}
