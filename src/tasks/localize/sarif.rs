//! A localization in SARIF 2.1.0, for editors and code review.

use std::path::Path;

use serde_json::{Value, json};
use similar::{DiffOp, DiffableStr, TextDiff};

use super::outcome::{BEST_LINES, Localization, Suspect};
use crate::edit::source::LineSpan;
use crate::support::error::Result;
use crate::tasks::sarif::{self, Rule};

const RULE: Rule = Rule { id: "suspect-line", description: "This line may be why the tests fail" };

/// An editor underlines each result, so only the best lines and their ties are listed. `code` is the file's text.
pub fn save(found: &Localization, code: &str, path: &Path) -> Result<()> {
    let listed = found.lines.iter().filter(|line| line.rank - line.tied < BEST_LINES);
    RULE.save(listed.map(|line| result(line, &found.file, code)).collect(), path)
}

fn result(line: &Suspect, file: &str, code: &str) -> Value {
    let mut text = format!("Rank {} among the suspects, with a score of {:.2}.", line.ranks(), line.score);
    for violation in line.evidence.iter().filter(|violation| violation.line == line.line) {
        let tests = violation.failing_tests.join(", ");
        text += &format!(" `{}` is false in {tests}.", violation.claim);
    }
    let level = if line.rank == line.tied || line.is_confirmed() { "warning" } else { "note" };
    let mut result = RULE.result(level, &text, file, LineSpan::of(line.line - 1..line.end_line));
    result["rank"] = ((line.score * 1e4).round() / 100.0).into();
    if let Some(revision) =
        line.patch.as_ref().filter(|_| line.is_confirmed()).and_then(|patch| patch.revision.as_ref())
    {
        let confidence = revision.confidence.map(|own| format!(", with a confidence of {:.2}", own.probability()));
        result["fixes"] = json!([{
            "description": { "text": format!("This patch passes every test{}.", confidence.unwrap_or_default()) },
            "artifactChanges": [{ "artifactLocation": sarif::artifact(file), "replacements": replacements(code, &revision.text) }],
        }]);
    }
    result
}

fn replacements(old: &str, new: &str) -> Value {
    // SARIF counts columns from after a byte-order mark, so a fix of the first line must not bring another.
    let [old, new] = [old, new].map(|text| text.trim_start_matches('\u{feff}'));
    let diff = TextDiff::from_lines(old, new);
    let old_lines = old.tokenize_lines().len();
    let new_lines = new.tokenize_lines();
    let replacement = |change: &DiffOp| {
        let start = change.old_range().start + 1;
        let end = change.old_range().end + 1;
        let mut region = json!({ "startLine": start, "startColumn": 1, "endLine": end, "endColumn": 1 });
        // A last line without a line end has no next line to end at.
        if end > old_lines && !old.ends_with(['\n', '\r']) {
            region = json!({ "startLine": start, "endLine": end - 1 });
        }
        json!({ "deletedRegion": region, "insertedContent": { "text": new_lines[change.new_range()].concat() } })
    };
    diff.ops().iter().filter(|change| !matches!(change, DiffOp::Equal { .. })).map(replacement).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_of_the_first_line_brings_no_second_byte_order_mark() {
        let region = json!({ "startLine": 1, "startColumn": 1, "endLine": 2, "endColumn": 1 });
        let expected = json!([{ "deletedRegion": region, "insertedContent": { "text": "é = 2\r" } }]);
        assert_eq!(replacements("\u{feff}é = 1\rb\r", "\u{feff}é = 2\rb\r"), expected);
    }
}
