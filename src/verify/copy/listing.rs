//! What a project's copy holds, what it only links to, and what it leaves behind.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::entries::{Entry, Listing};
use super::git::{self, Repository};
use crate::support::error::{Error, Result};
use crate::verify::confine::{self, Confinement};

const MOST_FILES: usize = 200_000;
const MOST_BYTES: u64 = 2 << 30;
/// A larger file is data, and is linked where tests cannot write through a link.
const LARGEST_COPIED: u64 = 256 << 20;
const CACHES: [&str; 6] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules/.cache", ".hg"];
const OBJECTS: [&str; 4] = ["o", "obj", "class", "pyc"];
const C_SOURCES: [&str; 4] = ["c", "cc", "cpp", "cxx"];
const C_HEADERS: [&str; 4] = ["h", "hh", "hpp", "hxx"];
/// ELF, an archive, Mach-O and a Java class.
const MAGIC: [&[u8; 4]; 4] = [b"\x7fELF", b"!<ar", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

impl Listing {
    pub fn of(
        confinement: &Confinement,
        scratch: &Path,
        original: &Path,
        copy: &Path,
        needed: &[PathBuf],
    ) -> Result<Self> {
        let tracked = LazyCell::new(|| git::tracked(original));
        // With the folders that hold them.
        let is_tracked =
            |path: &Path| tracked.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path));
        let mut walk =
            Walk { confinement, scratch, original, copy, needed, is_tracked: &is_tracked, listing: Self::default() };
        walk.list("".as_ref(), false)?;
        let mut listing = walk.listing;
        needed.iter().for_each(|file| listing.leave_stale_objects(file, is_tracked));
        let linked: BTreeSet<PathBuf> = listing.linked.drain(..).collect();
        listing.linked.extend(linked);
        listing.linked.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(listing)
    }

    /// Those that were compiled from the file under test. A command that builds only what is missing would use them.
    fn leave_stale_objects(&mut self, needed: &Path, is_tracked: impl Fn(&Path) -> bool) {
        let includers =
            self.entries.keys().filter(|path| has_extension(needed, &C_HEADERS) && has_extension(path, &C_SOURCES));
        let stems: HashSet<String> = includers.map(PathBuf::as_path).chain([needed]).map(stem).collect();
        self.entries.retain(|path, entry| {
            let is_object = matches!(entry, Entry::File { is_built: true, .. }) && has_extension(path, &OBJECTS);
            // Python may trust bytecode without a look at the source.
            let is_bytecode = path.parent().is_some_and(|folder| folder.ends_with("__pycache__"));
            !(is_object && path != needed && stems.contains(&stem(path)) && (is_bytecode || !is_tracked(path)))
        });
    }
}

struct Walk<'a> {
    confinement: &'a Confinement,
    scratch: &'a Path,
    original: &'a Path,
    copy: &'a Path,
    needed: &'a [PathBuf],
    is_tracked: &'a dyn Fn(&Path) -> bool,
    listing: Listing,
}

impl Walk<'_> {
    fn list(&mut self, folder: &Path, is_in_cache: bool) -> Result<()> {
        // The tests could not read such a folder either.
        let Ok(children) = fs::read_dir(self.original.join(folder)) else { return Ok(()) };
        for child in children.flatten() {
            let path = folder.join(child.file_name());
            let whole = child.path();
            let Ok(metadata) = child.metadata() else { continue };
            let is_optional = !self.needed.iter().any(|file| file.starts_with(&path));
            let is_cache = is_in_cache || (metadata.is_dir() && is_cache(&whole));
            let is_sandboxed = !self.confinement.no_sandbox;
            let entry = match () {
                () if whole == self.scratch => continue,
                () if is_optional && path.ends_with(".git") => {
                    Repository::at(&whole).iter().for_each(|repository| repository.list(&path, &mut self.listing));
                    continue;
                }
                () if is_optional && metadata.is_dir() && is_dependency(&whole) => self.link(whole),
                // A home folder is no project, though it may be taken for one.
                () if is_optional && confine::is_personal(&whole) && !confine::is_personal(self.original) => continue,
                () if is_optional && is_cache && !(self.is_tracked)(&path) => continue,
                () if metadata.is_symlink() => self.follow(&whole),
                () if metadata.is_dir() => Entry::Folder,
                () if !metadata.is_file() => continue,
                () if is_optional && is_sandboxed && metadata.len() > LARGEST_COPIED => self.link(whole),
                () => {
                    self.listing.bytes += metadata.len();
                    Entry::File { is_built: is_built(&whole, &metadata), source: whole }
                }
            };
            if self.listing.bytes > MOST_BYTES || self.listing.entries.len() >= MOST_FILES {
                let limit = format!("{} GiB or {MOST_FILES} files", MOST_BYTES >> 30);
                let reason = format!(
                    "tests run in a copy of this folder, and it holds over {limit}; name a smaller one with --project"
                );
                return Err(Error::file(self.original, reason));
            }
            let is_folder = entry == Entry::Folder;
            self.listing.entries.insert(path.clone(), entry);
            if is_folder {
                self.list(&path, is_cache)?;
            }
        }
        Ok(())
    }

    fn link(&mut self, whole: PathBuf) -> Entry {
        // A package finds the others beside its real path.
        let packages =
            whole.ancestors().filter(|above| above.ends_with("node_modules") && above.starts_with(self.original));
        self.listing.linked.push(packages.last().unwrap_or(&whole).into());
        Entry::Link(whole)
    }

    /// A link into the project must lead into the copy, and one out of it must still arrive.
    fn follow(&mut self, link: &Path) -> Entry {
        let Ok(target) = link.canonicalize() else { return Entry::Link(fs::read_link(link).unwrap_or_default()) };
        if let Ok(within) = target.strip_prefix(self.original) {
            return Entry::Link(self.copy.join(within));
        }
        let may_be_shown =
            !self.original.starts_with(&target) && (!confine::is_personal(&target) || is_dependency(&target));
        self.listing.linked.extend(may_be_shown.then(|| target.clone()));
        Entry::Link(target)
    }
}

/// Large, and not under test: linked rather than copied. `node_modules` is linked package by package, so that tools
/// can keep their caches there.
fn is_dependency(folder: &Path) -> bool {
    let starts =
        |path: &Path, marks: &[char]| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(marks));
    let holder = folder.ancestors().skip(1).find(|above| !starts(above, &['@']));
    let is_package = holder.is_some_and(|holder| holder.ends_with("node_modules")) && !starts(folder, &['@']);
    let is_own = [".bin", ".cache", ".vite", ".vite-temp", ".tmp"].iter().any(|name| folder.ends_with(name));
    (is_package && !is_own) || ["pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
}

fn is_built(file: &Path, metadata: &Metadata) -> bool {
    let mut magic = [0; 4];
    let may_be = metadata.permissions().mode() & 0o111 != 0 || has_extension(file, &["a", "so", "obj", "class"]);
    let has_magic =
        may_be && File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && MAGIC.contains(&&magic);
    has_magic || has_extension(file, &["o", "pyc"])
}

fn is_cache(folder: &Path) -> bool {
    is_cargo_output(folder) || CACHES.iter().any(|name| folder.ends_with(name))
}

/// A profile such as `target/debug`, or another folder that cargo fills.
pub fn is_cargo_output(folder: &Path) -> bool {
    let is_named = ["doc", "package", "tmp"].iter().any(|name| folder.ends_with(name));
    [".cargo-lock", ".fingerprint"].iter().any(|mark| folder.join(mark).exists())
        || (is_named && folder.parent().is_some_and(is_cargo_target))
}

pub fn is_cargo_target(folder: &Path) -> bool {
    folder.join(".rustc_info.json").exists() || (folder.ends_with("target") && folder.join("CACHEDIR.TAG").exists())
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().and_then(OsStr::to_str).is_some_and(|own| extensions.contains(&own))
}

/// `main` for `main.cpp`, `main.cpp.o` and `main$1.class`.
fn stem(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().split(['.', '$']).next().unwrap_or_default().into()
}
