//! What a scanner finds in a project, read from the SARIF that it prints.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use reqwest::Url;
use serde_json::Value;

use crate::support::error::{Error, Result};
use crate::verify::{Checkout, Verdict, failure};

const SECURITY_TOOLS: [&str; 2] = ["bandit", "semgrep"];

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub rule: String,
    pub message: String,
    /// As the scanner names the file.
    pub uri: String,
    /// Within the project. `None` if that has no such file.
    pub file: Option<PathBuf>,
    /// From 0. Empty if it concerns the whole file.
    pub lines: Range<usize>,
    pub is_security: bool,
}

pub struct Findings {
    pub all: Vec<Finding>,
    /// How many things the scanner could not do, such as parse a file.
    pub errors: usize,
}

impl Findings {
    /// The exit status is no guide, since most scanners fail when they find something.
    pub fn of(checkout: &Checkout, command: &str) -> Result<Self> {
        let (printed, checked) = checkout.capture(command)?;
        let has_ended = matches!(checked.verdict, Verdict::Passed | Verdict::Failed(Some(_)) | Verdict::Evaded(_));
        let log = first_log(&printed).filter(|_| has_ended).ok_or_else(|| {
            let advice: String = failure::advice(&checked).iter().map(|advice| format!("\n{advice}")).collect();
            let ending = if checked.passed() { "exit status 0".into() } else { checked.verdict.to_string() };
            Error::Check(format!(
                "the scanner printed no SARIF on stdout ({ending}): {command}\n{}{advice}",
                checked.tail()
            ))
        })?;
        let runs = list(&log["runs"]);
        let invocations = runs.iter().flat_map(|run| list(&run["invocations"]));
        let notices = |invocation: &Value| {
            let all =
                ["toolExecutionNotifications", "toolConfigurationNotifications"].map(|kind| list(&invocation[kind]));
            all.into_iter().flatten().filter(|notice| notice["level"] == "error").count()
                + usize::from(invocation["executionSuccessful"] == false)
        };
        let findings = runs.iter().flat_map(|run| {
            list(&run["results"])
                .iter()
                .filter(|result| is_open(result))
                .map(|result| Finding::new(checkout, run, result))
        });
        Ok(Self { all: findings.collect(), errors: invocations.map(notices).sum() })
    }

    /// Lines move with an edit, so findings are compared by their number for each file and rule.
    pub fn counts(&self) -> BTreeMap<(&str, &str), usize> {
        let mut counts = BTreeMap::new();
        self.all.iter().for_each(|finding| *counts.entry(finding.kind()).or_default() += 1);
        counts
    }

    /// The first of the same rule and file as `like` that starts within `lines`.
    pub fn within(&self, like: &Finding, lines: Range<usize>) -> Option<&Finding> {
        let is_alike = |other: &&Finding| other.kind() == like.kind();
        self.all.iter().filter(is_alike).find(|other| lines.contains(&other.lines.start))
    }
}

impl Finding {
    pub fn kind(&self) -> (&str, &str) {
        (&self.uri, &self.rule)
    }

    fn new(checkout: &Checkout, run: &Value, result: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let driver = &run["tool"]["driver"];
        let rule = text(if result["ruleId"].is_null() { &result["rule"]["id"] } else { &result["ruleId"] });
        let described =
            list(&driver["rules"]).iter().find(|described| described["id"] == *rule).unwrap_or(&Value::Null);
        let location = &result["locations"][0]["physicalLocation"];
        let uri = text(&location["artifactLocation"]["uri"]);
        let line = |name: &str| location["region"][name].as_u64().map(|line| line as usize).filter(|&line| line > 0);
        let lines = line("startLine").map_or(0..0, |first| first - 1..line("endLine").unwrap_or(first).max(first));
        let tool = text(&driver["name"]).to_lowercase();
        let is_security = SECURITY_TOOLS.iter().any(|known| tool.contains(known))
            || described["properties"]["kind"] == "flake8-bandit"
            || list(&described["properties"]["tags"]).iter().any(|tag| tag == "security");
        let file = path_of(&uri).and_then(|path| checkout.file_named(&path));
        let uri = checkout.without_copy(&uri).replace("file://", "");
        Self { rule, message: text(&result["message"]["text"]), uri, file, lines, is_security }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A scanner may print its progress first.
fn first_log(printed: &str) -> Option<Value> {
    let printed = printed.trim_start_matches('\u{feff}');
    let line_starts = [0].into_iter().chain(printed.match_indices("\n{").map(|(index, _)| index + 1));
    let values =
        line_starts.filter_map(|start| serde_json::Deserializer::from_str(&printed[start..]).into_iter().next()?.ok());
    values.into_iter().find(|value: &Value| value["runs"].is_array())
}

fn is_open(result: &Value) -> bool {
    let is_problem = result["kind"].is_null() || result["kind"] == "fail";
    is_problem && list(&result["suppressions"]).is_empty() && result["baselineState"] != "absent"
}

fn path_of(uri: &str) -> Option<PathBuf> {
    if uri.starts_with("file:") {
        return Url::parse(uri).ok()?.to_file_path().ok();
    }
    let mut url = Url::parse("file:///").ok()?;
    let upwards = &uri[..uri.len() - uri.trim_start_matches("../").len()];
    url.set_path(&uri[upwards.len()..]);
    let path = url.to_file_path().ok()?;
    Some(if uri.starts_with('/') { path } else { PathBuf::from(upwards).join(path.strip_prefix("/").ok()?) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_a_uri_or_a_path() {
        let meant = [
            ("./a%20b.py", "a b.py"),
            ("file:///x/%C3%A9.py", "/x/é.py"),
            ("../a#1.py", "../a#1.py"),
            ("/x/a.py", "/x/a.py"),
        ];
        for (uri, path) in meant {
            assert_eq!(path_of(uri), Some(path.into()));
        }
    }

    #[test]
    fn the_log_may_follow_other_output() {
        assert!(first_log("Working... 100%\n{\"step\": 1}\n{\n \"runs\": []\n}\nDone").is_some());
        assert!(first_log("{\"results\": []}").is_none());
    }
}
