//! Replacing a file's content, and nothing else about it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use super::read_data;
use crate::support::error::{Error, Result};

/// Linux's limit on an extended attribute, and on the list of their names.
const ATTRIBUTE_BYTES: usize = 1 << 16;
/// The characters of a file's name that its backup repeats. More could pass the limit of 255 bytes.
const BACKUP_NAME: usize = 50;

/// `-` stands for stdin, and would otherwise become a file of that name.
pub fn require_named(output: &Path) -> Result<()> {
    if output == Path::new("-") { Err(Error::Input("the output must be a file, not `-`".into())) } else { Ok(()) }
}

/// Replaces a file in one step, keeping its owner, group, permissions, extended attributes and links.
///
/// Where no new file could keep them all, the old file is overwritten, and put back if that fails.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    require_named(path)?;
    write(path, bytes).map_err(|error| write_error(path, error))
}

/// A full disk is no fault of the caller's, and may pass.
pub fn write_error(path: &Path, error: io::Error) -> Error {
    let fault = Error::file(path, format!("cannot write: {error}"));
    if is_full(&error) { Error::Temporary(fault.to_string()) } else { fault }
}

/// Writes atomically, unless that would replace a file without our `marker`: a slip in a command must not destroy its input.
pub fn replace_own(path: &Path, text: &str, marker: &str, kind: &str) -> Result<()> {
    require_replaceable(path, |old| old.contains(marker), kind)?;
    write_atomically(path, text.as_bytes())
}

pub fn require_replaceable(path: &Path, is_ours: impl Fn(&str) -> bool, kind: &str) -> Result<()> {
    require_named(path)?;
    let holds_something = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    if holds_something && !read_data(path).is_ok_and(|old| is_ours(&old)) {
        return Err(Error::file(path, format!("it exists and is not {kind}; delete it or choose another output file")));
    }
    Ok(())
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let Ok(existing) = fs::metadata(&target) else {
        filled_beside(&target, 0o666, bytes)?.persist(&target)?;
        return Ok(());
    };
    if !existing.is_file() || existing.permissions().readonly() {
        return Err(io::Error::other("it is read-only or not a regular file"));
    }
    // A new file would leave the other names with the old content.
    if existing.nlink() > 1 {
        return overwrite(&target, bytes);
    }
    let successor = match filled_beside(&target, 0o600, bytes) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
            return overwrite(&target, bytes);
        }
        successor => successor?,
    };
    // `inherit` fails for a file of another owner, and `persist` for a file that is mounted by itself.
    match inherit(&File::open(&target)?, successor.as_file()).and_then(|()| Ok(successor.persist(&target)?)) {
        Err(error) if !is_full(&error) => overwrite(&target, bytes),
        replaced => replaced.map(drop),
    }
}

/// A temporary file with `bytes` on the disk. It has its `mode` from the start, since whoever opens it keeps their access.
fn filled_beside(target: &Path, mode: u32, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
    let mut temporary = tempfile::Builder::new().make_in(target.parent().unwrap_or(target), create)?;
    temporary.as_file_mut().write_all(bytes)?;
    temporary.as_file().sync_all()?;
    Ok(temporary)
}

/// The owner comes first, since a change of owner clears some permissions, and access is opened last.
fn inherit(old: &File, new: &File) -> io::Result<()> {
    let metadata = old.metadata()?;
    let own = new.metadata()?;
    if (own.uid(), own.gid()) != (metadata.uid(), metadata.gid()) {
        fchown(new, Some(metadata.uid()), Some(metadata.gid()))?;
    }
    let wanted = attributes(old)?;
    // A folder may hand an access list to each new file.
    let given = attributes(new)?;
    for name in given.keys().filter(|name| !wanted.contains_key(*name)) {
        fremovexattr(new, &name[..])?;
    }
    for (name, value) in wanted.iter().filter(|(name, value)| given.get(*name) != Some(value)) {
        fsetxattr(new, &name[..], value, XattrFlags::empty())?;
    }
    new.set_permissions(metadata.permissions())
}

fn attributes(file: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut names = vec![0; ATTRIBUTE_BYTES];
    let length = match flistxattr(file, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        length => length?,
    };
    let attribute = |name: &[u8]| {
        let mut value = vec![0; ATTRIBUTE_BYTES];
        let length = fgetxattr(file, name, &mut value[..])?;
        Ok((name.to_vec(), value[..length].to_vec()))
    };
    names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(attribute).collect()
}

/// This cannot be atomic, so a copy of the old content outlives a crash.
fn overwrite(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::read(target)?;
    let file = File::options().write(true).open(target)?;
    let backup = backup_of(target, &old)?;
    let (replacing, growth) = bytes.split_at(old.len().min(bytes.len()));
    // The file grows first, so that a full disk shows before any old byte is lost.
    let written = (file.write_all_at(growth, old.len() as u64))
        .and_then(|()| file.sync_data())
        .and_then(|()| file.write_all_at(replacing, 0))
        .and_then(|()| file.set_len(bytes.len() as u64))
        .and_then(|()| file.sync_all());
    let Err(error) = written else { return Ok(()) };
    if file.set_len(old.len() as u64).and_then(|()| file.write_all_at(&old, 0)).is_ok() {
        return Err(error);
    }
    let (_, kept) = backup.keep()?;
    Err(io::Error::other(format!("{error}; its old content is in {}", kept.display())))
}

/// `NAME.calibrev-backup-…`, beside the file or, where that folder is closed, among the temporary files.
pub(super) fn backup_of(target: &Path, old: &[u8]) -> io::Result<NamedTempFile> {
    let name: String = target.file_name().unwrap_or_default().to_string_lossy().chars().take(BACKUP_NAME).collect();
    let prefix = format!("{name}.calibrev-backup-");
    let beside = NamedTempFile::with_prefix_in(&prefix, target.parent().unwrap_or(target));
    let mut backup = beside.or_else(|_| NamedTempFile::with_prefix(&prefix))?;
    backup.as_file_mut().write_all(old)?;
    backup.as_file().sync_all()?;
    Ok(backup)
}
