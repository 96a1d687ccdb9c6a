//! Makes the copy, restores it, and shows it to tests in the original's place.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::entries::{Entry, Listing};
use super::listing::{is_cargo_output, is_cargo_target};
use crate::support::error::Result;
use crate::verify::confine::{self, Access, Confinement, View};
use crate::verify::scratch::{make_private, remove, setup_error};

/// The third of January 1980, since a zip file can hold nothing older than that year.
const LONG_AGO: Duration = Duration::from_secs(315_705_600);
const PACKAGES: &str = "node_modules";
/// A check's working folder may hold whole data sets, and its copy is compared with it before each run.
const MOST_FILES_FOR_A_CHECK: usize = 20_000;
const MOST_BYTES_FOR_A_CHECK: u64 = 256 << 20;

pub struct Mirror {
    pub original: PathBuf,
    pub copy: PathBuf,
    /// What the copy refers to rather than holds, by its real path. Tests can only read it.
    pub linked: Vec<PathBuf>,
    /// By path within the project, so a folder comes before what it holds.
    pub(super) entries: BTreeMap<PathBuf, Entry>,
    bytes: u64,
    /// The nearest `node_modules` above the project, where Node looks too.
    outer_packages: Option<PathBuf>,
}

impl Mirror {
    /// `original` is a canonical path. The `needed` files within it are copied with their folders, whatever they are.
    pub fn new(confinement: &Confinement, scratch: &Path, original: &Path, needed: &[PathBuf]) -> Result<Self> {
        // Some tools take a project's name from its folder.
        let copy = scratch.join("copy").join(original.file_name().unwrap_or("project".as_ref()));
        let Listing { linked, entries, bytes } = Listing::of(confinement, scratch, original, &copy, needed)?;
        let outer_packages = original.ancestors().skip(1).find_map(|above| above.join(PACKAGES).canonicalize().ok());
        Ok(Self { original: original.into(), copy, linked, entries, bytes, outer_packages })
    }

    /// For a check's working folder. `None` if it is too large.
    pub fn of_small(confinement: &Confinement, scratch: &Path, folder: &Path) -> Option<Self> {
        let mut mirror = Self::new(confinement, scratch, folder, &[]).ok()?;
        // What we hold open is the job's output, which grows with each case and would be copied again for each.
        let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let open: HashSet<PathBuf> = open.filter_map(|file| fs::read_link(file.path()).ok()).collect();
        mirror.entries.retain(|_, entry| !matches!(entry, Entry::File { source, .. } if open.contains(source)));
        (mirror.entries.len() <= MOST_FILES_FOR_A_CHECK && mirror.bytes <= MOST_BYTES_FOR_A_CHECK).then_some(mirror)
    }

    /// Undoes whatever the last run did.
    pub fn renew(&self) -> Result<()> {
        let renew = || {
            self.prune("".as_ref())?;
            if let Some(packages) = &self.outer_packages {
                self.restore(&Path::new("..").join(PACKAGES), &Entry::Link(packages.clone()))?;
            }
            self.entries.iter().try_for_each(|(path, entry)| self.restore(path, entry))
        };
        renew().map_err(|error| setup_error(format!("cannot copy the project to {}", self.copy.display()), error))
    }

    /// Undoes whatever the last run did, makes the `changes`, and sets whether some files may be executed.
    ///
    /// Each `editable` file gets the present time, since a build that is kept may be of another text of it.
    pub fn reset(
        &self,
        editable: &[PathBuf],
        changes: &BTreeMap<PathBuf, Option<String>>,
        modes: &BTreeMap<PathBuf, bool>,
    ) -> Result<()> {
        self.renew()?;
        let touch = |file: &PathBuf| File::open(self.copy.join(file))?.set_modified(SystemTime::now());
        let reset = || {
            editable
                .iter()
                .filter(|file| self.holds_file(file) && self.copy.join(file).exists())
                .try_for_each(touch)?;
            changes.iter().try_for_each(|(file, text)| self.change(file, text.as_deref()))?;
            let own = modes.iter().filter(|(file, _)| self.holds_file(file) || changes.contains_key(*file));
            own.into_iter().try_for_each(|(file, &is_executable)| {
                fs::set_permissions(
                    self.copy.join(file),
                    Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }),
                )
            })
        };
        reset().map_err(|error| setup_error(format!("cannot copy the project to {}", self.copy.display()), error))
    }

    fn change(&self, file: &Path, text: Option<&str>) -> io::Result<()> {
        if file.ancestors().skip(1).any(|folder| self.copy.join(folder).is_symlink()) {
            return Err(io::Error::other(format!("{} lies behind a link", file.display())));
        }
        let target = self.copy.join(file);
        let old = fs::metadata(&target).ok().filter(Metadata::is_file);
        remove(&target)?;
        let Some(text) = text else { return Ok(()) };
        fs::create_dir_all(target.parent().unwrap_or(&self.copy))?;
        fs::write(&target, text)?;
        old.map_or(Ok(()), |old| fs::set_permissions(&target, old.permissions()))
    }

    /// The project's own, without git's.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.entries.keys().map(PathBuf::as_path).filter(|path| self.holds_file(path))
    }

    pub fn is_altered(&self, file: &Path) -> bool {
        let Some(Entry::File { source, .. }) = self.entries.get(file) else { return false };
        let copy = self.copy.join(file);
        !copy.symlink_metadata().is_ok_and(|own| is_intact(source, false, &own))
            && fs::read(source).ok() != fs::read(copy).ok()
    }

    pub fn has_entry(&self, path: &Path) -> bool {
        self.entries.contains_key(path)
    }

    pub fn holds_file(&self, path: &Path) -> bool {
        matches!(self.entries.get(path), Some(Entry::File { .. })) && !path.iter().any(|part| part == ".git")
    }

    /// Tests see the copy and what it refers to. The original is hidden, and its paths lead into the copy.
    pub fn grant(&self, view: &mut View, scratch: &Path) {
        let is_toolchain = |path: &Path| confine::is_personal(path) && !confine::is_personal(&self.original);
        view.set(&self.copy, Access::Write);
        view.hide_wholly(&self.original, |path| {
            self.is_linked(path) || is_toolchain(path) || path.starts_with(scratch)
        });
        if self.outer_packages.is_some() {
            view.show(&self.copy.with_file_name(PACKAGES));
        }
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

    pub(super) fn is_linked(&self, path: &Path) -> bool {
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
