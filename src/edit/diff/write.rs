//! Diffs for `git apply`.

use std::path::{Path, PathBuf};

use diffy::DiffOptions;

use crate::support::error::{Error, Result};
use crate::support::files;

/// With the header by which `git apply` finds the file from any folder of the repository.
pub fn for_git(name: &str, old: &str, new: &str) -> String {
    let mut options = DiffOptions::new();
    options.set_original_filename(format!("a/{name}")).set_modified_filename(format!("b/{name}"));
    let patch = options.create_patch(old, new).to_string();
    let quoted_names: Vec<&str> = patch.lines().take(2).map(|line| &line["--- ".len()..]).collect();
    format!("diff --git {}\n{patch}", quoted_names.join(" "))
}

/// A file to save fixes in. It replaces nothing but an earlier patch of ours.
pub struct PatchFile(PathBuf);

impl PatchFile {
    /// Git passes over text before the first file.
    const HEADING: &str = "Fixes by calibrev\n\n";

    /// Fails at once if something else is at `path`.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        files::require_replaceable(path.as_ref(), |old| old.starts_with(Self::HEADING), "a patch of ours")?;
        let folder = std::path::absolute(&path).ok().and_then(|whole| Some(whole.parent()?.is_dir()));
        if folder != Some(true) {
            return Err(Error::file(path.as_ref(), "its folder does not exist"));
        }
        Ok(Self(path.as_ref().into()))
    }

    /// Without a fix the file becomes empty, so that no earlier patch is taken for this one.
    pub fn save(&self, diff: &str) -> Result<()> {
        let heading = if diff.is_empty() { "" } else { Self::HEADING };
        files::write_atomically(&self.0, format!("{heading}{diff}").as_bytes())
    }
}
