//! The first failure in Jest's report.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

const MOST_LINES: usize = 5;
/// Of the expected lines in a difference, and of the received ones.
const MOST_OF_A_SIDE: usize = 4;
/// Headings that are no test's.
const NOTICES: [&str; 4] = ["Console", "Validation Warning", "Deprecation Warning", "Cannot log after"];

static QUOTED_CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(>)?\s*\d* \|(.*)"));

/// The statement that failed and the message. Of a difference, it has only the lines that differ.
pub fn account<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let is_heading = |line: &&str| {
        line.strip_prefix("  ● ").is_some_and(|title| !NOTICES.iter().any(|notice| title.starts_with(notice)))
    };
    let rest = &lines[lines.iter().position(is_heading)? + 1..];
    let own = rest.iter().copied().take_while(|line| !is_heading(line) && (line.is_empty() || line.starts_with(' ')));
    let own: Vec<&str> = own.filter(|line| !line.trim().is_empty()).collect();
    let is_message = |line: &&str| !QUOTED_CODE.is_match(line) && !line.starts_with("      at ");
    let message: Vec<&str> = own.iter().copied().take_while(is_message).map(str::trim).collect();
    let marked = own.iter().filter_map(|line| QUOTED_CODE.captures(line)).find(|code| code.get(1).is_some());
    let statement = marked.and_then(|code| code.get(2)).map(|code| code.as_str().trim());
    let told = match message.iter().position(|line| line.starts_with("- Expected") || line.starts_with("- Snapshot")) {
        Some(legend) => [&message[..legend.min(1)], &differences(&message[legend..])].concat(),
        None => message.into_iter().take(MOST_LINES).collect(),
    };
    Some(statement.into_iter().chain(told).collect::<Vec<_>>()).filter(|account| !account.is_empty())
}

/// With the two lines of the legend, which come first.
fn differences<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut counts = [0, 0];
    let is_told = |line: &&str| {
        ["- ", "+ "].iter().position(|mark| line.starts_with(mark)).is_some_and(|side| {
            counts[side] += 1;
            counts[side] <= 1 + MOST_OF_A_SIDE
        })
    };
    lines.iter().copied().filter(is_told).collect()
}
