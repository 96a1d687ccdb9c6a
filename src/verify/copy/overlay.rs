//! A copy of a project as it was at a commit. What git ignores, such as a virtual environment, stays as it is today.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::entries::Entry;
use super::git;
use super::mirror::Mirror;
use crate::support::error::Result;
use crate::verify::scratch::setup_error;

impl Mirror {
    /// `tree` holds the commit's files, and must outlast the mirror.
    pub fn overlaid(mut self, tree: &Path) -> Result<Self> {
        let own = git::unignored(&self.original);
        self.entries.retain(|path, _| !own.contains(path));
        let holders = self.entries.iter().filter(|(_, entry)| **entry != Entry::Folder);
        let filled: BTreeSet<PathBuf> = holders.flat_map(|(path, _)| path.ancestors()).map(Path::to_owned).collect();
        // Python would take an empty folder for a package.
        self.entries.retain(|path, _| filled.contains(path) || path.starts_with(".git"));
        self.add(tree, "".as_ref()).map_err(|error| setup_error("cannot read a commit's files", error))?;
        Ok(self)
    }

    fn add(&mut self, tree: &Path, folder: &Path) -> std::io::Result<()> {
        for child in fs::read_dir(tree.join(folder))? {
            let child = child?;
            let (path, kind) = (folder.join(child.file_name()), child.file_type()?);
            if kind.is_dir() {
                self.entries.insert(path.clone(), Entry::Folder);
                self.add(tree, &path)?;
                continue;
            }
            // What is there today might be written through a link.
            let within: Vec<PathBuf> = self
                .entries
                .range(path.clone()..)
                .map(|(own, _)| own)
                .take_while(|own| own.starts_with(&path))
                .cloned()
                .collect();
            within.iter().for_each(|own| drop(self.entries.remove(own)));
            let source = child.path();
            let entry = if kind.is_symlink() {
                Entry::Link(fs::read_link(source)?)
            } else {
                Entry::File { source, is_built: false }
            };
            self.entries.insert(path, entry);
        }
        Ok(())
    }
}
