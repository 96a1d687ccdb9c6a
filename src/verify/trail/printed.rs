//! The project's frames in a run's output, whatever the language.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::frame::{Frame, file_meant};
use crate::verify::checkout::Checkout;
use crate::verify::pattern;

/// Each name costs a look through the project, and a run may print thousands.
const MOST_MENTIONS: usize = 300;

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:file://)?([\w./@+-]+\.[A-Za-z]+)(?::|", line |\()(\d+)"#));

/// Innermost first.
pub fn frames(checkout: &Checkout, output: &str) -> Vec<Frame> {
    let output = console::strip_ansi_codes(output);
    let mut files = HashMap::new();
    let mut frames: Vec<Frame> = Vec::new();
    for (_, [name, line]) in MENTION.captures_iter(&output).take(MOST_MENTIONS).map(|found| found.extract()) {
        let file = files.entry(name).or_insert_with(|| file_meant(checkout, name));
        frames.extend(file.clone().zip(line.parse().ok()));
    }
    // Python alone prints the innermost last.
    if frames.iter().all(|(file, _)| file.extension().is_some_and(|own| own == "py")) {
        frames.reverse();
    }
    frames
}
