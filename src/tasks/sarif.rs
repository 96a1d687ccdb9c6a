//! Writing SARIF 2.1.0, for editors and code review.

use std::path::Path;

use reqwest::Url;
use serde_json::{Value, json};

use crate::edit::source::LineSpan;
use crate::support::error::Result;
use crate::support::files;
use crate::verify::Root;

pub struct Rule {
    pub id: &'static str,
    pub description: &'static str,
}

impl Rule {
    pub fn result(&self, level: &str, text: &str, file: &str, lines: LineSpan) -> Value {
        let region = json!({ "startLine": lines.numbers().start(), "endLine": lines.numbers().end() });
        json!({
            "ruleId": self.id,
            "level": level,
            // Brackets would make links, and braces placeholders.
            "message": { "text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") },
            "locations": [{ "physicalLocation": { "artifactLocation": artifact(file), "region": region } }],
        })
    }

    pub fn save(&self, results: Vec<Value>, path: &Path) -> Result<()> {
        let rule = json!({ "id": self.id, "shortDescription": { "text": self.description } });
        let log = json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "calibrev", "version": env!("CARGO_PKG_VERSION"), "rules": [rule] } },
                // Every column that we give is a line's first. A lone CR ends a line for Python, and so for us.
                "columnKind": "unicodeCodePoints",
                "newlineSequences": ["\r\n", "\n", "\r"],
                "results": results,
            }],
        });
        require_replaceable(path)?;
        files::write_atomically(path, format!("{log:#}\n").as_bytes())
    }
}

pub fn require_replaceable(path: &Path) -> Result<()> {
    let is_ours = |text: &str| {
        serde_json::from_str::<Value>(text).is_ok_and(|log| log["runs"][0]["tool"]["driver"]["name"] == "calibrev")
    };
    files::require_replaceable(path, is_ours, "a SARIF log of ours")
}

pub fn artifact(file: &str) -> Value {
    json!({ "uri": uri(name_for_git(file).as_deref().unwrap_or(file)) })
}

/// Code review counts paths from the top of the repository, whatever the working folder was.
fn name_for_git(file: &str) -> Option<String> {
    let root = Root::of_working_folder(None).ok()?;
    Some(root.name_for_git(&root.within(&root.here.join(file))?))
}

/// Relative where the path is.
fn uri(path: &str) -> String {
    let mut url = Url::parse("file:///").expect("the URL is valid");
    url.path_segments_mut().expect("it has a path").clear().extend(path.split('/').filter(|part| !part.is_empty()));
    match std::fs::canonicalize(path).ok().and_then(|whole| Url::from_file_path(whole).ok()) {
        Some(whole) if path.starts_with('/') || path.contains("..") => whole.into(),
        _ => url.path()[1..].replace(':', "%3A"),
    }
}
