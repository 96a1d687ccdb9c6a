//! A localization in SARIF 2.1.0, for editors and code review.

use std::path::Path;

use reqwest::Url;
use serde_json::{Value, json};
use similar::{DiffOp, DiffableStr, TextDiff};

use super::outcome::{Localization, Suspect};
use crate::error::Result;
use crate::files;

const RULE: &str = "suspect-line";
/// An editor would underline every line that is listed.
const LISTED: usize = 5;

impl Localization {
    /// Writes the best five lines, and any that tie with them. `code` is the text that was localized.
    pub fn save_sarif(&self, code: &str, path: impl AsRef<Path>) -> Result<()> {
        let artifact = json!({ "uri": uri(&self.file) });
        let listed = self.lines.iter().filter(|line| line.rank - line.tied < LISTED);
        let rule = json!({ "id": RULE, "shortDescription": { "text": "This line may be why the tests fail" } });
        let log = json!({
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "calibrev", "version": env!("CARGO_PKG_VERSION"), "rules": [rule] } },
                "results": listed.map(|line| result(line, &artifact, code)).collect::<Value>(),
            }],
        });
        files::replace_own(path.as_ref(), &format!("{log:#}\n"), "\"driver\"", "a SARIF log")
    }
}

fn result(line: &Suspect, artifact: &Value, code: &str) -> Value {
    let tie = if line.tied > 1 { format!(", tied with {} more", line.tied - 1) } else { String::new() };
    let mut text = format!("Suspect {}{tie}, with a score of {:.2}.", line.rank, line.score);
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
    let (diff, new_lines) = (TextDiff::from_lines(old, new), new.tokenize_lines());
    let replacement = |change: &DiffOp| {
        let (start, end) = (change.old_range().start + 1, change.old_range().end + 1);
        let mut region = json!({ "startLine": start, "startColumn": 1, "endLine": end, "endColumn": 1 });
        // A last line without a line end has no next line to end at.
        if end > old.tokenize_lines().len() && !old.ends_with(['\n', '\r']) {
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
    match std::path::absolute(path).ok().and_then(|whole| Url::from_file_path(whole).ok()) {
        Some(whole) if path.starts_with('/') || path.contains("..") => whole.into(),
        _ => url.path()[1..].replace(':', "%3A"),
    }
}
