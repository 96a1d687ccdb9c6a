//! A repository's commits, read without touching its working tree or its index.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::root::Root;
use crate::support::error::{Error, Result};

/// Older ones would hardly run with today's tools.
const MOST_COMMITS: usize = 20_000;

#[derive(Clone)]
pub struct History {
    pub root: Root,
}

pub struct Commit {
    pub hash: String,
    /// Those that it adds, changes or removes.
    pub files: Vec<PathBuf>,
}

impl History {
    /// That of the working folder's repository, or of the `given` one.
    pub fn open(given: Option<&Path>) -> Result<Self> {
        let root = Root::of_working_folder(given)?;
        if !root.path.join(".git").exists() {
            return Err(Error::file(&root.path, "it is not the top of a Git repository; see --project"));
        }
        Ok(Self { root })
    }

    pub fn head(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.git(&["rev-parse", "--verify", "HEAD"], None)?).trim().into())
    }

    /// Newest first, without merges.
    pub fn commits(&self) -> Result<Vec<Commit>> {
        let count = format!("--max-count={MOST_COMMITS}");
        let flags = [
            "log",
            "--no-merges",
            "--no-renames",
            "--no-show-signature",
            "--name-only",
            "-z",
            "--format=%x01%H",
            &count,
        ];
        let commit = |entry: &[u8]| {
            let mut fields = entry
                .split(|&byte| byte == 0)
                .map(|field| field.strip_prefix(b"\n").unwrap_or(field))
                .filter(|field| !field.is_empty());
            let hash = String::from_utf8_lossy(fields.next()?).into();
            Some(Commit { hash, files: fields.map(|name| OsStr::from_bytes(name).into()).collect() })
        };
        Ok(self.git(&flags, None)?.split(|&byte| byte == 1).filter_map(commit).collect())
    }

    /// Fails unless the file is there, as UTF-8 text.
    pub fn text(&self, commit: &str, file: &Path) -> Result<String> {
        let name = format!("{commit}:{}", file.display());
        let bytes = self.git(&["cat-file", "blob", "--end-of-options", &name], None)?;
        String::from_utf8(bytes).map_err(|_| Error::Input(format!("{name} is not UTF-8 text")))
    }

    /// Writes a commit's files into `folder`, by way of a new `index`.
    pub(super) fn export(&self, commit: &str, folder: &Path, index: &Path) -> Result<()> {
        self.git(&["read-tree", "--no-sparse-checkout", "--end-of-options", commit], Some(index))?;
        self.git(&["checkout-index", "--all", &format!("--prefix={}/", folder.display())], Some(index)).map(drop)
    }

    fn git(&self, arguments: &[&str], index: Option<&Path>) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        // Each of these would start a helper, or write beside the user's own index.
        command.args(["-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null"]);
        command.args(arguments).current_dir(&self.root.path).env("GIT_LFS_SKIP_SMUDGE", "1");
        command.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
        let done = command.output().map_err(|error| Error::Check(format!("cannot run git: {error}")))?;
        let cause = String::from_utf8_lossy(&done.stderr);
        let refusal = || Error::Input(format!("git cannot read {}: {}", self.root.path.display(), cause.trim()));
        done.status.success().then_some(done.stdout).ok_or_else(refusal)
    }
}
