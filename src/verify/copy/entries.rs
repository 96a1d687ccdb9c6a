//! What a project's copy is made of.

use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(PartialEq)]
pub enum Entry {
    Folder,
    /// What a compiler made may be a tool or a fixture, so it is copied, but as older than any source.
    File {
        source: PathBuf,
        is_built: bool,
    },
    Link(PathBuf),
    Text(String),
}

#[derive(Default)]
pub struct Listing {
    /// By path within the project.
    pub entries: BTreeMap<PathBuf, Entry>,
    pub linked: Vec<PathBuf>,
    /// Of the files to copy.
    pub bytes: u64,
}
