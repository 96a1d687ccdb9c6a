//! The new side of a change, for the project's tests to run on.

use std::path::Path;

use super::change::{Change, ChangedFile, Kind};
use crate::support::error::{Error, Result};
use crate::verify::{Checkout, ProjectOptions, hash_of};

/// A copy of the project that holds it.
pub fn new_side(change: &Change, options: &ProjectOptions) -> Result<Checkout> {
    let (opaque, files): (Vec<&ChangedFile>, Vec<&ChangedFile>) =
        change.files.iter().partition(|file| matches!(file.kind, Kind::Opaque(_)));
    let left: Vec<&Path> = files.iter().filter_map(|file| file.path.as_deref()).collect();
    let options = ProjectOptions { folder: Some(change.root.path.clone()), ..options.clone() };
    let mut checkout = Checkout::open(&options)?.editing(left.iter().copied())?;

    let mut texts = Vec::new();
    for file in files {
        file.path
            .iter()
            .zip(file.is_executable)
            .for_each(|(path, is_executable)| checkout.set_executable(path, is_executable));
        // One file may take the name that another gives up.
        let removed = file.removed.as_deref().filter(|path| checkout.holds(path) && !left.contains(path));
        texts.extend(removed.map(|path| (path, None)));
        match (&file.kind, file.path.as_deref()) {
            (Kind::Edited(sides), Some(path)) if sides.was_old => texts.push((path, Some(sides.new.as_str()))),
            (Kind::Added(text), Some(path)) if !checkout.holds(path) => texts.push((path, Some(text.as_str()))),
            _ => {}
        }
    }
    if let Some(file) = opaque.iter().find(|file| !is_in_place(file, change, texts.is_empty())) {
        let name = &file.name;
        return Err(Error::Input(format!(
            "--test cannot make the new side of {name}, which is no text; apply the diff first"
        )));
    }
    for (path, text) in texts {
        checkout = checkout.with(path, text);
    }
    Ok(checkout)
}

/// Whether the project has the new side of a file that we cannot write. Without a hash, the other files must tell.
fn is_in_place(file: &ChangedFile, change: &Change, are_others_in_place: bool) -> bool {
    let exists = |path: &Path| change.root.path.join(path).symlink_metadata().ok();
    let Some(path) = &file.path else { return file.removed.as_deref().and_then(exists).is_none() };
    match (exists(path), &file.new_hash) {
        (Some(held), Some(hash)) if held.is_file() => hash_of(&change.root.path, path).starts_with(hash),
        (held, _) => held.is_some() && are_others_in_place,
    }
}
