//! A scratch copy of a project, which is put back to the original's state before each use.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{check_error, scratch};
use crate::error::{Error, Result};

const MOST_FILES: usize = 200_000;
const MOST_BYTES: u64 = 2 << 30;
/// Left behind, so that everything is compiled from the text under test.
const COMPILED: [&str; 5] = ["pyc", "o", "obj", "class", "tsbuildinfo"];
/// It reads a pipe that only we hold, so it cleans up however we end. The pause lets a test that is being killed go first.
const JANITOR: &str = r#"read -r _; rm -rf "$1"; sleep 1; rm -rf "$1""#;

#[derive(PartialEq)]
enum Entry {
    Folder,
    File,
    /// A program or library. It may be a tool that the tests need, so it is copied, but as older than any source.
    Binary,
    Link(PathBuf),
}

pub struct Mirror {
    pub original: PathBuf,
    pub copy: PathBuf,
    /// By path within the project, so a folder comes before what it holds.
    entries: BTreeMap<PathBuf, Entry>,
    bytes: u64,
    scratch: tempfile::TempDir,
    _janitor: Child,
}

impl Mirror {
    /// `original` is a canonical path. `needed`, within it, is copied with its folders whatever they are.
    pub fn new(original: &Path, needed: &Path) -> Result<Self> {
        let scratch = scratch(&[])?;
        let janitor = Command::new("sh")
            .args(["-c", JANITOR, "calibrev"])
            .arg(scratch.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        // Some tools take a project's name from its folder.
        let name = original.file_name().unwrap_or("project".as_ref());
        let copy = scratch.path().canonicalize().map_err(check_error)?.join("copy").join(name);
        let (original, entries) = (original.into(), BTreeMap::new());
        let mut mirror = Self { original, copy, entries, bytes: 0, scratch, _janitor: janitor.map_err(check_error)? };
        mirror.list("".as_ref(), needed)?;
        Ok(mirror)
    }

    /// A folder outside the copy that lasts as long as it does.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Undoes whatever the last run did, and gives `file` this text and the present time.
    pub fn reset(&self, file: &Path, text: &str) -> Result<()> {
        let reset = || {
            fs::create_dir_all(&self.copy)?;
            self.prune("".as_ref())?;
            self.entries.iter().try_for_each(|(path, entry)| self.restore(path, entry))?;
            let target = self.copy.join(file);
            let permissions = fs::metadata(&target)?.permissions();
            fs::remove_file(&target)?;
            fs::write(&target, text)?;
            fs::set_permissions(&target, permissions)
        };
        reset().map_err(|error| check_error(format!("cannot copy the project to {}: {error}", self.copy.display())))
    }

    fn list(&mut self, folder: &Path, needed: &Path) -> Result<()> {
        // The tests could not read such a folder either.
        let Ok(children) = fs::read_dir(self.original.join(folder)) else { return Ok(()) };
        for child in children.flatten() {
            let (path, whole) = (folder.join(child.file_name()), child.path());
            let Ok(metadata) = child.metadata() else { continue };
            let is_optional = !needed.starts_with(&path);
            let entry = match () {
                () if metadata.is_symlink() => Entry::Link(self.link_target(&whole)),
                () if is_optional && metadata.is_dir() && is_dependency(&whole) => Entry::Link(whole),
                () if is_optional && (is_derived(&whole) || whole == self.scratch.path()) => continue,
                () if metadata.is_dir() => Entry::Folder,
                () if metadata.is_file() && is_binary(&whole, &metadata) => Entry::Binary,
                () if metadata.is_file() => Entry::File,
                () => continue,
            };
            self.bytes += if metadata.is_file() { metadata.len() } else { 0 };
            if self.bytes > MOST_BYTES || self.entries.len() == MOST_FILES {
                let limit = format!("{} GiB or {MOST_FILES} files", MOST_BYTES >> 30);
                let reason = format!(
                    "tests run in a copy of this folder, and it holds over {limit}; name a smaller one with --project"
                );
                return Err(Error::file(&self.original, reason));
            }
            let is_folder = entry == Entry::Folder;
            self.entries.insert(path.clone(), entry);
            if is_folder {
                self.list(&path, needed)?;
            }
        }
        Ok(())
    }

    /// A link into the project must lead into the copy, and one out of it must still arrive.
    fn link_target(&self, link: &Path) -> PathBuf {
        let Ok(target) = link.canonicalize() else { return fs::read_link(link).unwrap_or_default() };
        target.strip_prefix(&self.original).map_or(target.clone(), |within| self.copy.join(within))
    }

    fn prune(&self, folder: &Path) -> io::Result<()> {
        for child in fs::read_dir(self.copy.join(folder))? {
            let child = child?;
            let (path, whole, metadata) = (folder.join(child.file_name()), child.path(), child.metadata()?);
            match self.entries.get(&path) {
                Some(Entry::Folder) if metadata.is_dir() => self.prune(&path)?,
                Some(entry @ (Entry::File | Entry::Binary))
                    if fs::metadata(self.original.join(&path)).is_ok_and(|own| entry.is_intact(&own, &metadata)) => {}
                // Cargo knows what its output was built from, and a cold build for each candidate would take minutes.
                None if path.ends_with("target") && is_cache(&whole) => {}
                _ if metadata.is_dir() => fs::remove_dir_all(whole)?,
                _ => fs::remove_file(whole)?,
            }
        }
        Ok(())
    }

    fn restore(&self, path: &Path, entry: &Entry) -> io::Result<()> {
        let (from, to) = (self.original.join(path), self.copy.join(path));
        match entry {
            _ if to.symlink_metadata().is_ok() => Ok(()),
            Entry::Folder => fs::create_dir(to),
            Entry::Link(target) => std::os::unix::fs::symlink(target, to),
            Entry::File | Entry::Binary => match File::open(&from) {
                Err(error) if [ErrorKind::NotFound, ErrorKind::PermissionDenied].contains(&error.kind()) => Ok(()),
                // Build tools compare times, so the file under test must be the only new one.
                file => {
                    fs::copy(&from, &to).and_then(|_| File::open(&to)?.set_modified(entry.time(&file?.metadata()?)?))
                }
            },
        }
    }
}

impl Entry {
    fn time(&self, original: &Metadata) -> io::Result<SystemTime> {
        if *self == Self::Binary { Ok(UNIX_EPOCH + Duration::from_secs(1)) } else { original.modified() }
    }

    fn is_intact(&self, original: &Metadata, copy: &Metadata) -> bool {
        let is_alike = copy.is_file() && original.len() == copy.len() && original.permissions() == copy.permissions();
        is_alike && self.time(original).ok() == copy.modified().ok()
    }
}

/// Large, and not under test: linked rather than copied. `node_modules` is linked package by package, since `npm ci`
/// would empty the original through one link.
fn is_dependency(folder: &Path) -> bool {
    let starts =
        |path: &Path, marks: &[char]| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(marks));
    let holder = folder.ancestors().skip(1).find(|above| !starts(above, &['@']));
    let is_package = holder.is_some_and(|holder| holder.ends_with("node_modules")) && !starts(folder, &['@']);
    let is_own = [".bin", ".cache"].iter().any(|name| folder.ends_with(name));
    (is_package && !is_own) || ["pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
}

fn is_binary(file: &Path, metadata: &Metadata) -> bool {
    let mut magic = [0; 4];
    let may_be =
        metadata.permissions().mode() & 0o111 != 0 || file.extension().is_some_and(|own| own == "a" || own == "so");
    may_be
        && File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && [b"\x7fELF", b"!<ar", b"\xcf\xfa\xed\xfe"].contains(&&magic)
}

fn is_derived(path: &Path) -> bool {
    let is_compiled = path.is_file() && path.extension().is_some_and(|own| COMPILED.iter().any(|other| own == *other));
    is_compiled
        || is_cache(path)
        || [".git", ".hg", "__pycache__", "node_modules/.cache"].iter().any(|name| path.ends_with(name))
}

fn is_cache(path: &Path) -> bool {
    path.join("CACHEDIR.TAG").exists()
}
