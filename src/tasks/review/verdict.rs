//! The project's tests, on the new side of a change.

use std::path::Path;

use super::change::{Change, ChangedFile, Kind};
use super::outcome::ReviewTests;
use crate::support::error::Result;
use crate::verify::{Checkout, ProjectOptions, failure};

/// Also returns warnings.
pub fn run(test: &str, change: &Change, options: &ProjectOptions) -> Result<(ReviewTests, Vec<String>)> {
    let (opaque, files): (Vec<&ChangedFile>, Vec<&ChangedFile>) =
        change.files.iter().partition(|file| matches!(file.kind, Kind::Opaque(_)));
    let left: Vec<&Path> = files.iter().filter_map(|file| file.path.as_deref()).collect();
    let options = ProjectOptions { folder: Some(change.root.path.clone()), ..options.clone() };
    let mut checkout = Checkout::open(&options)?.editing(left.iter().copied())?;

    let mut texts = Vec::new();
    for file in files {
        // One file may take the name that another gives up.
        let removed = file.removed.as_deref().filter(|path| checkout.holds(path) && !left.contains(path));
        texts.extend(removed.map(|path| (path, None)));
        match (&file.kind, file.path.as_deref()) {
            (Kind::Edited(sides), Some(path)) if sides.was_old => texts.push((path, Some(sides.new.as_str()))),
            (Kind::Added(text), Some(path)) if !checkout.holds(path) => texts.push((path, Some(text.as_str()))),
            _ => {}
        }
    }
    let unapplied = opaque.iter().filter(|_| !texts.is_empty());
    let mut warnings: Vec<String> =
        unapplied.map(|file| format!("the tests ran without the change of {}", file.name)).collect();
    for (path, text) in texts {
        checkout = checkout.with(path, text);
    }
    let checked = checkout.test(test)?;
    warnings.extend(failure::advice(&checked));
    let failure = (!checked.passed()).then(|| failure::summary(&checked));
    Ok((ReviewTests { passed: checked.passed(), result: checked.verdict.to_string(), failure }, warnings))
}
