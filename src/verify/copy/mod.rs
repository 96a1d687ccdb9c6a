//! A scratch copy of a project, which is put back to the original's state before each use.

mod gaps;
mod git;
mod listing;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::confine::{self, Access, View};
use super::scratch::{make_private, remove, setup_error};
use super::tester::Tester;
use crate::support::error::Result;
use listing::{Entry, Listing, is_cargo_output, is_cargo_target};

/// The third of January 1980, since a zip file can hold nothing older than that year.
const LONG_AGO: Duration = Duration::from_secs(315_705_600);

pub struct Mirror {
    pub original: PathBuf,
    pub copy: PathBuf,
    /// What the copy refers to rather than holds, by its real path. Tests can only read it.
    pub linked: Vec<PathBuf>,
    /// By path within the project, so a folder comes before what it holds.
    entries: BTreeMap<PathBuf, Entry>,
}

impl Mirror {
    /// `original` is a canonical path. `needed`, within it, is copied with its folders whatever they are.
    pub fn new(tester: &Tester, original: &Path, needed: &Path) -> Result<Self> {
        // Some tools take a project's name from its folder.
        let copy = tester.scratch.root().join("copy").join(original.file_name().unwrap_or("project".as_ref()));
        let Listing { entries, linked } = Listing::of(tester, original, &copy, needed)?;
        Ok(Self { original: original.into(), copy, linked, entries })
    }

    /// Undoes whatever the last run did, and gives `file` this text and the present time.
    pub fn reset(&self, file: &Path, text: &str) -> Result<()> {
        let reset = || {
            self.prune("".as_ref())?;
            self.entries.iter().try_for_each(|(path, entry)| self.restore(path, entry))?;
            let target = self.copy.join(file);
            let permissions = fs::metadata(&target)?.permissions();
            fs::remove_file(&target)?;
            fs::write(&target, text)?;
            fs::set_permissions(&target, permissions)
        };
        reset().map_err(|error| setup_error(format!("cannot copy the project to {}", self.copy.display()), error))
    }

    /// Tests see the copy and what it refers to. The original is hidden, and its paths lead into the copy.
    pub fn grant(&self, view: &mut View, scratch: &Path) {
        let is_toolchain = |path: &Path| confine::is_personal(path) && !confine::is_personal(&self.original);
        view.set(&self.copy, Access::Write);
        view.hide_wholly(&self.original, |path| {
            self.is_linked(path) || is_toolchain(path) || path.starts_with(scratch)
        });
        for path in &self.linked {
            view.show(path);
            if path.join("pyvenv.cfg").exists() {
                confine::show_installation(view, path);
            }
        }
        let holders: HashSet<&Path> =
            self.linked.iter().flat_map(|path| path.ancestors()).chain([&*self.original]).collect();
        for path in self.entries.keys() {
            let whole = self.original.join(path);
            let is_outermost =
                whole.parent().is_some_and(|folder| holders.contains(folder)) && !holders.contains(&*whole);
            if is_outermost && !self.is_linked(&whole) {
                view.link(whole, self.copy.join(path));
            }
        }
    }

    fn is_linked(&self, path: &Path) -> bool {
        self.linked.iter().any(|linked| path.starts_with(linked))
    }

    fn prune(&self, folder: &Path) -> io::Result<()> {
        make_private(&self.copy.join(folder))?;
        for child in fs::read_dir(self.copy.join(folder))? {
            let child = child?;
            let path = folder.join(child.file_name());
            let whole = child.path();
            let metadata = child.metadata()?;
            match self.entries.get(&path) {
                Some(Entry::Folder) if metadata.is_dir() => self.prune(&path)?,
                Some(Entry::File { source, is_built }) if is_intact(source, *is_built, &metadata) => {}
                // Cargo knows what its output was built from, and a cold build for each candidate would take minutes.
                None if metadata.is_dir() && (is_cargo_target(&whole) || is_cargo_output(&whole)) => {}
                _ => remove(&whole)?,
            }
        }
        Ok(())
    }

    fn restore(&self, path: &Path, entry: &Entry) -> io::Result<()> {
        let to = self.copy.join(path);
        match entry {
            _ if to.symlink_metadata().is_ok() => Ok(()),
            Entry::Folder => make_private(&to),
            Entry::Link(target) => std::os::unix::fs::symlink(target, to),
            Entry::Text(text) => fs::write(to, text),
            Entry::File { source, is_built } => match File::open(source) {
                Err(error) if [ErrorKind::NotFound, ErrorKind::PermissionDenied].contains(&error.kind()) => Ok(()),
                // Build tools compare times, so the file under test must be the only new one.
                file => fs::copy(source, &to)
                    .and_then(|_| File::open(&to)?.set_modified(time(&file?.metadata()?, *is_built)?)),
            },
        }
    }
}

fn time(original: &Metadata, is_built: bool) -> io::Result<SystemTime> {
    if is_built { Ok(UNIX_EPOCH + LONG_AGO) } else { original.modified() }
}

fn is_intact(source: &Path, is_built: bool, copy: &Metadata) -> bool {
    fs::metadata(source).is_ok_and(|original| {
        let is_alike = copy.is_file() && original.len() == copy.len() && original.permissions() == copy.permissions();
        is_alike && time(&original, is_built).ok() == copy.modified().ok()
    })
}
