//! The counts that cargo, `node --test`, Jest, Vitest, Mocha and pytest print.

use std::sync::LazyLock;

use regex::Regex;

use super::kinds::Evasion;
use crate::verify::pattern;

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)test result: (ok|FAILED)\. .*|^ *Tests:? +[0-9]+ [a-z].*|^  [0-9]+ (passing|failing|pending)\b",
        r"|^(=+ )?[0-9]+ [a-z]+(, [0-9]+ [a-z]+)* in [0-9.]+s",
    ))
});
static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]+) ([a-z]+)"));
static NODE_COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[#ℹ] ([a-z]+) ([0-9]+)$"));
/// Node counts a file that reports no test as one test.
static NODE_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(?:(ok [0-9]+ -|✔)|not ok [0-9]+ -|✖) (?:/.*|\S+)\.[cm]?[jt]s(?: \([0-9.]+ms\))?$")
});
/// With the blank line before it, which a script that says the same would not print.
static CARGO_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\nrunning [0-9]+ tests?$"));

/// A runner that prints its counts, and after it a script, which prints none.
static LATER_STEP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(cargo test|node .*--test|jest|vitest|mocha|(npm|yarn|pnpm) (run )?test).*(&&|;|\n) *(node [^-]|python|(ba)?sh |\./|cargo run)",
    )
});

pub fn has_later_step(command: &str) -> bool {
    LATER_STEP.is_match(command)
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    is_unfinished: bool,
    /// A whole file failed, rather than a test in it.
    has_broken_file: bool,
}

impl Tally {
    pub fn read(output: &str) -> Option<Self> {
        let output = console::strip_ansi_codes(output);
        let mut tally = Self::default();
        let summaries: Vec<&str> = SUMMARY.find_iter(&output).map(|line| line.as_str()).collect();
        for found in summaries.iter().flat_map(|line| COUNT.captures_iter(line)) {
            tally.add(&found[2], &found[1]);
        }
        let is_node = NODE_COUNT.captures_iter(&output).filter(|found| tally.add(&found[1], &found[2])).count() > 0;
        // The failures are listed once more at the end.
        let listed = output.split("✖ failing tests:").next().unwrap_or_default();
        for file in NODE_FILE.captures_iter(listed).filter(|_| is_node) {
            let count = if file.get(1).is_some() { &mut tally.passed } else { &mut tally.failed };
            *count = count.saturating_sub(1);
            tally.has_broken_file |= file.get(1).is_none();
        }
        let ended = summaries.iter().filter(|line| line.starts_with("test result")).count();
        tally.is_unfinished = CARGO_START.find_iter(&output).count() > ended;
        (is_node || !summaries.is_empty() || tally.is_unfinished).then_some(tally)
    }

    /// Returns whether `word` is an outcome.
    fn add(&mut self, word: &str, number: &str) -> bool {
        let count = match word {
            "pass" | "passed" | "passing" | "xpassed" => &mut self.passed,
            "fail" | "failed" | "failing" | "cancelled" => &mut self.failed,
            "skip" | "skipped" | "ignored" | "pending" | "todo" | "xfailed" => &mut self.skipped,
            _ => return false,
        };
        *count += number.parse::<u32>().unwrap_or_default() as usize;
        true
    }

    /// Why exit status 0 would be no pass.
    pub fn evasion(&self) -> Option<Evasion> {
        if self.is_unfinished {
            Some(Evasion::ExitsEarly)
        } else {
            (self.passed == 0 && self.skipped > 0).then_some(Evasion::SkipsTests)
        }
    }

    pub fn has_tests(&self) -> bool {
        self.passed + self.failed + self.skipped > 0
    }

    pub fn explains_failure(&self) -> bool {
        (self.failed > 0 || self.is_unfinished) && !self.has_broken_file
    }
}
