//! A repository of the copy's own. It has the original's references and index, and borrows its objects, which git only reads.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

use super::entries::{Entry, Listing};
use crate::verify::confine::holds_credential;
use crate::verify::pattern;

/// What all the worktrees of a repository share.
const SHARED: [&str; 6] = ["refs", "packed-refs", "reftable", "shallow", "info", "description"];
/// Git follows no longer a chain of borrowed objects.
const MOST_LENDERS: usize = 5;

/// Settings that lead back to the original, start its helpers, or log in.
static UNWANTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\s*(worktree|worktreeconfig|bare|path|hookspath|fsmonitor|helper|extraheader|\w*pass\w*|\w*token)\s*=",
    )
});
static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(https?://)[^/\s]*@"));

pub struct Repository {
    /// With `HEAD` and the index.
    own: PathBuf,
    shared: PathBuf,
}

impl Repository {
    /// `.git` is a file in a worktree or a submodule.
    pub fn at(dot_git: &Path) -> Option<Self> {
        let pointer = fs::read_to_string(dot_git).ok();
        let pointed =
            pointer.as_ref().and_then(|text| Some(dot_git.parent()?.join(text.strip_prefix("gitdir:")?.trim())));
        let own = pointed.as_deref().unwrap_or(dot_git).canonicalize().ok().filter(|own| own.join("HEAD").exists())?;
        let shared =
            own.join(fs::read_to_string(own.join("commondir")).unwrap_or_default().trim()).canonicalize().ok()?;
        Some(Self { own, shared })
    }

    /// Adds the folder `dot_git` to the copy.
    pub fn list(&self, dot_git: &Path, listing: &mut Listing) {
        let folders = ["", "refs", "hooks", "objects", "objects/info"];
        listing.entries.extend(folders.map(|name| (dot_git.join(name).components().collect(), Entry::Folder)));
        for name in SHARED {
            add(listing, &self.shared.join(name), &dot_git.join(name));
        }
        let names = fs::read_dir(&self.own).into_iter().flatten().flatten().map(|entry| entry.file_name());
        for name in
            names.filter(|name| name == "HEAD" || name == "index" || name.as_bytes().starts_with(b"sharedindex."))
        {
            add(listing, &self.own.join(&name), &dot_git.join(&name));
        }
        let objects = self.shared.join("objects");
        listing
            .entries
            .insert(dot_git.join("objects/info/alternates"), Entry::Text(format!("{}\n", objects.display())));
        listing.entries.insert(dot_git.join("config"), Entry::Text(self.settings()));
        lend(listing, &objects, MOST_LENDERS);
    }

    fn settings(&self) -> String {
        let text = fs::read_to_string(self.shared.join("config")).unwrap_or_default();
        let text = LOGIN.replace_all(&text, "$1");
        text.split_inclusive('\n').filter(|line| !UNWANTED.is_match(line) && !holds_credential(line)).collect()
    }
}

fn add(listing: &mut Listing, source: &Path, path: &Path) {
    if let Ok(children) = fs::read_dir(source) {
        listing.entries.insert(path.into(), Entry::Folder);
        children.flatten().for_each(|child| add(listing, &child.path(), &path.join(child.file_name())));
    } else if source.is_file() {
        listing.entries.insert(path.into(), Entry::File { source: source.into(), is_built: false });
    }
}

/// Makes `objects` readable, and those that it borrows in turn.
fn lend(listing: &mut Listing, objects: &Path, most: usize) {
    listing.linked.extend(objects.canonicalize());
    let lenders = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    lenders
        .lines()
        .filter(|line| most > 0 && !line.is_empty())
        .for_each(|line| lend(listing, &objects.join(line), most - 1));
}

/// By path within `folder`. Empty without a repository or without git.
pub fn tracked(folder: &Path) -> BTreeSet<PathBuf> {
    paths(&output(folder, &["ls-files", "-z", "--recurse-submodules"]))
}

/// As [`tracked`], with the files that could be added, and without those of submodules.
pub fn unignored(folder: &Path) -> BTreeSet<PathBuf> {
    let mut all = paths(&output(folder, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]));
    // A submodule or a link to a virtual environment is listed as if it were a file.
    all.retain(|path| !folder.join(path).is_dir());
    all
}

fn paths(listed: &[u8]) -> BTreeSet<PathBuf> {
    listed.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).into()).collect()
}

/// A diff of what is not committed yet or, if all is, of the last commit. Its names are within `folder`, after `a/` and `b/`.
pub fn latest_changes(folder: &Path) -> String {
    // Unlike `git diff`, this never writes the index.
    let since = |commit| output(folder, &["diff-index", "--patch", "--unified=0", "--relative", commit, "--"]);
    let diff = ["HEAD", "HEAD~"].into_iter().map(since).find(|diff| !diff.is_empty());
    String::from_utf8_lossy(&diff.unwrap_or_default()).into()
}

/// The one that git would give a file within `folder`.
pub fn hash_of(folder: &Path, file: &Path) -> String {
    String::from_utf8_lossy(&output(folder, &["hash-object", "--", &file.to_string_lossy()])).into()
}

fn output(folder: &Path, arguments: &[&str]) -> Vec<u8> {
    let done = Command::new("git").args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder).output();
    done.map(|done| done.stdout).unwrap_or_default()
}
