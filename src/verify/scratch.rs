//! A private folder for the runs of one command, which is removed however we end.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::io::Errno;

use crate::support::error::{Error, Result};

/// It reads a pipe that only we hold, so it cleans up after a kill. The pause lets a test that is being killed go first.
const JANITOR: &str = r#"read -r _; rm -rf "$1"; sleep 1; chmod -R u+rwx "$1"; rm -rf "$1""#;

pub struct Scratch {
    root: PathBuf,
    janitor: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let make = || {
            let folder = tempfile::Builder::new().prefix("calibrev-").permissions(owner_only()).tempdir()?;
            let root = folder.path().canonicalize()?;
            let janitor = Command::new("/bin/sh")
                .args(["-c", JANITOR, "calibrev"])
                .arg(&root)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()?;
            drop(folder.keep());
            Ok(Self { root, janitor })
        };
        make().map_err(|error| setup_error("cannot make a temporary folder", error))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder `name`, holding these files and nothing else.
    pub fn fill(&self, name: &str, files: &[(&str, &str)]) -> Result<PathBuf> {
        let folder = self.root.join(name);
        let write = |(name, text): &(&str, &str)| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&folder)).and_then(|()| fs::write(&path, text))
        };
        let fill =
            || remove(&folder).and_then(|()| make_private(&folder)).and_then(|()| files.iter().try_for_each(write));
        fill().map_err(|error| setup_error(format!("cannot write to {}", folder.display()), error))?;
        Ok(folder)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // If this fails, the janitor tries again.
        if remove(&self.root).is_ok() {
            self.janitor.kill().ok();
        }
        self.janitor.wait().ok();
    }
}

fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

/// Makes `folder` if it is missing, and gives its owner alone every right to it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder).and_then(|()| fs::set_permissions(folder, owner_only()))
}

/// Whatever `path` is, and although a test may have locked its folders. Links are not followed.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            fs::set_permissions(path, owner_only())?;
            fs::read_dir(path)?.try_for_each(|child| remove(&child?.path()))?;
            fs::remove_dir(path)
        }),
        _ => fs::remove_file(path),
    }
}

/// A failure of our own, which is temporary if the machine ran short of something.
pub fn setup_error(what: impl ToString, error: io::Error) -> Error {
    let reason = format!("{}: {error}", what.to_string());
    let shortages = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded, ErrorKind::WouldBlock, ErrorKind::OutOfMemory];
    let is_short =
        shortages.contains(&error.kind()) || matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE));
    if is_short { Error::Temporary(format!("cannot run the checks: {reason}")) } else { Error::Check(reason) }
}
