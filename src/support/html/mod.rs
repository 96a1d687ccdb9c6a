//! Self-contained HTML pages: no scripts, and nothing fetched.

pub mod chart;

use std::path::Path;

use minijinja::Environment;
use serde_json::Value;

use crate::support::error::Result;
use crate::support::files;

const MARKER: &str = r#"<meta name="generator" content="calibrev">"#;

/// Fills a `template` that extends `base.html`. It replaces an earlier page of ours, and nothing else.
pub fn save(path: &Path, template: &str, content: &Value) -> Result<()> {
    let mut environment = Environment::new();
    environment.add_filter("figure", |value: Option<f64>| value.map_or("n/a".into(), |value| format!("{value:.3}")));
    environment.add_template("base.html", include_str!("base.html")).expect("the template is valid");
    // The name's ending turns on HTML escaping.
    let html = environment.render_named_str("page.html", template, minijinja::value::Serde(content));
    files::replace_own(path, &html.expect("the template is valid"), MARKER, "one of our reports")
}
