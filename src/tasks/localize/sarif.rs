//! A localization in SARIF 2.1.0, for editors and code review.

use std::path::Path;

use reqwest::Url;
use serde_json::{Value, json};
use similar::{DiffOp, DiffableStr, TextDiff};

use super::outcome::{BEST_LINES, Localization, Suspect};
use crate::support::error::Result;
use crate::support::files;

const RULE: &str = "suspect-line";

pub fn is_ours(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|log| log["runs"][0]["tool"]["driver"]["name"] == "calibrev")
}

/// An editor underlines each result, so only the best lines and their ties are listed. `code` is the file's text.
pub fn save(found: &Localization, code: &str, path: &Path) -> Result<()> {
    let artifact = json!({ "uri": uri(&found.file) });
    let listed = found.lines.iter().filter(|line| line.rank - line.tied < BEST_LINES);
    let rule = json!({ "id": RULE, "shortDescription": { "text": "This line may be why the tests fail" } });
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "calibrev", "version": env!("CARGO_PKG_VERSION"), "rules": [rule] } },
            // Every column that we give is a line's first. A lone CR ends a line for Python, and so for us.
            "columnKind": "unicodeCodePoints",
            "newlineSequences": ["\r\n", "\n", "\r"],
            "results": listed.map(|line| result(line, &artifact, code)).collect::<Value>(),
        }],
    });
    files::write_atomically(path, format!("{log:#}\n").as_bytes())
}

fn result(line: &Suspect, artifact: &Value, code: &str) -> Value {
    let mut text = format!("Rank {} among the suspects, with a score of {:.2}.", line.ranks(), line.score);
    for violation in line.evidence.iter().filter(|violation| violation.line == line.line) {
        let tests = violation.failing_tests.join(", ");
        text += &format!(" `{}` is false in {tests}.", violation.claim);
    }
    let mut result = json!({
        "ruleId": RULE,
        "level": if line.rank == line.tied || line.is_confirmed() { "warning" } else { "note" },
        "rank": (line.score * 1e4).round() / 100.0,
        // Brackets would make links, and braces placeholders.
        "message": { "text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") },
        "locations": [{ "physicalLocation": {
            "artifactLocation": artifact, "region": { "startLine": line.line, "endLine": line.end_line },
        } }],
    });
    if let Some(revision) =
        line.patch.as_ref().filter(|_| line.is_confirmed()).and_then(|patch| patch.revision.as_ref())
    {
        let confidence = revision.confidence.map(|own| format!(", with a confidence of {:.2}", own.probability()));
        result["fixes"] = json!([{
            "description": { "text": format!("This patch passes every test{}.", confidence.unwrap_or_default()) },
            "artifactChanges": [{ "artifactLocation": artifact, "replacements": replacements(code, &revision.text) }],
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

/// Relative where the path is, which is what code review expects.
fn uri(path: &str) -> String {
    let mut url = Url::parse("file:///").expect("the URL is valid");
    url.path_segments_mut().expect("it has a path").clear().extend(path.split('/').filter(|part| !part.is_empty()));
    match std::fs::canonicalize(path).ok().and_then(|whole| Url::from_file_path(whole).ok()) {
        Some(whole) if path.starts_with('/') || path.contains("..") => whole.into(),
        _ => url.path()[1..].replace(':', "%3A"),
    }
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
