//! Finds in a failing run's output what it missed in the copy, and would have found in the project.

use std::path::{Component, Path, PathBuf};

use super::mirror::Mirror;
use crate::verify::confine::{Obstacle, complaints};
use crate::verify::verdict::Checked;

const NO_REPOSITORY: &str = "not a git repository";
/// A path that leaves the copy by more folders than this is no longer within our own.
const FOLDERS_ABOVE: usize = 2;

impl Mirror {
    /// Adds to the obstacles of a run in `folder`.
    pub fn explain(&self, checked: &mut Checked, folder: &Path) {
        let gap = self.gap(checked, folder);
        let obstacles = &mut checked.obstacles;
        // To allow what the confinement denied here would let the tests judge the user's own file.
        let original = self.original.display();
        let is_in_original =
            |path: &PathBuf| path.starts_with(&self.original) && self.has(path) && !self.is_linked(path);
        for obstacle in obstacles.iter_mut().filter(|obstacle| obstacle.hidden.as_ref().is_some_and(is_in_original)) {
            obstacle.advice = format!("tests run in a copy, and cannot reach {original}; have them use relative paths");
        }
        obstacles.splice(..0, gap);
    }

    pub fn gap(&self, checked: &Checked, folder: &Path) -> Option<Obstacle> {
        self.lacks_repository(&checked.output).or_else(|| self.lacks_file(checked, folder))
    }

    fn lacks_repository(&self, output: &str) -> Option<Obstacle> {
        let mut above = self.original.ancestors().skip(1).filter(|_| output.contains(NO_REPOSITORY));
        let root = above.find(|above| above.join(".git").exists())?.display();
        let advice = format!("tests run in a copy that lacks the .git above it; --project {root} copies that too");
        Some(Obstacle::certain(NO_REPOSITORY, advice))
    }

    fn lacks_file(&self, checked: &Checked, folder: &Path) -> Option<Obstacle> {
        let complaints = complaints(&checked.output, &checked.notes.searched);
        complaints.into_iter().filter(|complaint| !complaint.is_refusal).find_map(|complaint| {
            let sought = Some(folder.join(complaint.paths.first()?)).filter(|sought| !sought.exists())?;
            let meant = self.counterpart(&sought)?;
            let leaves =
                !sought.starts_with(&self.copy) || sought.components().any(|part| part == Component::ParentDir);
            let remedy = match meant.starts_with(&self.original) {
                false if leaves => "it lies outside the project; name a folder that holds both with --project",
                // Otherwise the tests removed it themselves.
                true if !self.has(&meant) => {
                    "caches and stale build products are left behind; have the command make it"
                }
                _ => return None,
            };
            Some(Obstacle::certain(
                complaint.words,
                format!("tests run in a copy that lacks {}: {remedy}", meant.display()),
            ))
        })
    }

    /// What lies to the original as `path` lies to the copy.
    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let mut levels = self.copy.ancestors().zip(self.original.ancestors()).take(1 + FOLDERS_ABOVE);
        let meant = levels.find_map(|(copy, original)| Some(original.join(path.strip_prefix(copy).ok()?)))?;
        // It is the link that is missing, and not what it leads to.
        let link = meant.parent().zip(meant.file_name()).filter(|_| meant.is_symlink());
        link.map_or_else(|| meant.canonicalize(), |(folder, name)| Ok(folder.canonicalize()?.join(name))).ok()
    }

    /// For a real path within the original.
    fn has(&self, path: &Path) -> bool {
        self.is_linked(path) || path.strip_prefix(&self.original).is_ok_and(|within| self.entries.contains_key(within))
    }
}
