//! A diff, laid over the project that holds one side of it.

use std::path::{Path, PathBuf};

use crate::edit::diff::{self, Content, Diff, FileDiff, Sides};
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::verify::Root;

/// An edit of any number of a project's files, with their texts before and after it.
pub struct Change {
    pub(super) root: Root,
    pub(super) files: Vec<ChangedFile>,
}

pub struct ChangedFile {
    /// For the user.
    pub name: String,
    /// Within the project: the file that the edit deletes or renames, and the one that it leaves.
    pub removed: Option<PathBuf>,
    pub path: Option<PathBuf>,
    pub kind: Kind,
    pub is_executable: Option<bool>,
    pub new_hash: Option<String>,
}

pub enum Kind {
    Edited(Sides),
    Added(String),
    Deleted,
    /// With what it is instead of text in the project.
    Opaque(&'static str),
}

const UNREADABLE: Kind = Kind::Opaque("it is not UTF-8 text of at most 16 MiB");

impl Change {
    /// Reads a unified diff from a file, or from stdin for `-`. The project may hold either side of it.
    ///
    /// By default the `project` is the working folder's repository, or else that folder.
    pub fn read(diff: impl AsRef<Path>, project: Option<&Path>) -> Result<Self> {
        let path = diff.as_ref();
        let diff = Diff::parse(&files::read_diff(path)?).map_err(|reason| Error::file(path, reason))?;
        let root = Root::of_working_folder(project)?;
        let layout = Layout::of(&diff, &root);
        let files = diff.files.iter().map(|file| ChangedFile::new(file, layout, &root)).collect::<Result<_>>()?;
        Ok(Self { root, files })
    }
}

/// How a diff's names become paths.
#[derive(Clone, Copy)]
struct Layout<'a> {
    base: &'a Path,
    has_prefix: bool,
}

impl<'a> Layout<'a> {
    /// The one under which most of the files exist, and in a tie the one that the diff's maker uses by default.
    fn of(diff: &Diff, root: &'a Root) -> Self {
        let (top, here) = (root.top(), root.here.as_path());
        let bases = if diff.is_from_git { [top, here, &root.path] } else { [here, top, &root.path] };
        let layouts = [diff.is_from_git, !diff.is_from_git].into_iter();
        let layouts: Vec<Self> = layouts.flat_map(|has_prefix| bases.map(|base| Self { base, has_prefix })).collect();
        let found = |layout: &&Self| {
            let exists = |file: &&FileDiff| layout.paths(file).iter().flatten().any(|path| path.exists());
            diff.files.iter().filter(exists).count()
        };
        layouts.iter().rev().max_by_key(found).copied().unwrap_or(layouts[0])
    }

    /// The old and the new.
    fn paths(&self, file: &FileDiff) -> [Option<PathBuf>; 2] {
        let path = |name: &String| {
            let unprefixed = name.split_once('/').filter(|_| self.has_prefix && !file.has_bare_names);
            self.base.join(unprefixed.map_or(name.as_str(), |(_, rest)| rest))
        };
        [file.old_name.as_ref().map(path), file.new_name.as_ref().map(path)]
    }
}

impl ChangedFile {
    fn new(file: &FileDiff, layout: Layout, root: &Root) -> Result<Self> {
        let whole = layout.paths(file);
        // A link stands for itself, and not for what it leads to.
        let within = |path: &PathBuf| Some(root.within(path.parent()?)?.join(path.file_name()?));
        let [old_path, new_path] = whole.each_ref().map(|path| within(path.as_ref()?));
        let written = file.new_name.as_ref().or(file.old_name.as_ref()).cloned().unwrap_or_default();
        let name = new_path.as_ref().or(old_path.as_ref()).map_or(written, |path| root.name(path));
        let neither =
            || Error::Input(format!("{name:?} is missing, or is neither the old nor the new side of the diff"));
        let is_link = whole.iter().flatten().any(|path| path.is_symlink() || path.is_dir());
        let kind = match if is_link { &Content::Link } else { &file.content } {
            Content::Link => Kind::Opaque("it is a link or a submodule"),
            _ if old_path.is_none() && new_path.is_none() => Kind::Opaque("it lies outside the project"),
            Content::Binary => Kind::Opaque("it is binary"),
            Content::Text(_) if file.new_name.is_none() => Kind::Deleted,
            Content::Text(hunks) if file.old_name.is_none() => {
                added(hunks, new_path.as_deref(), root).ok_or_else(neither)?
            }
            Content::Text(hunks) => edited(hunks, [&old_path, &new_path], root).ok_or_else(neither)?,
        };
        let (is_executable, new_hash) = (file.is_executable, file.new_hash.clone());
        // Two names that are no renaming are two copies of one file, as in `diff -u a.py a.new.py`.
        if !file.has_bare_names && matches!(kind, Kind::Edited(Sides { was_old: true, .. })) {
            let name = old_path.as_ref().map_or(name, |path| root.name(path));
            return Ok(Self { name, removed: None, path: old_path, kind, is_executable, new_hash });
        }
        let removed = old_path.filter(|_| file.is_renamed || file.new_name.is_none());
        Ok(Self { name, removed, path: new_path, kind, is_executable, new_hash })
    }
}

/// `None` if another file has its name.
fn added(hunks: &[diff::Hunk], path: Option<&Path>, root: &Root) -> Option<Kind> {
    let text: String = hunks.iter().flat_map(|hunk| &hunk.new.lines).map(String::as_str).collect();
    match path.map(|path| root.path.join(path)).filter(|path| path.exists()).map(|path| files::read_code(&path)) {
        Some(Ok(held)) => held.lines().eq(text.lines()).then_some(Kind::Added(text)),
        None if !text.contains(char::REPLACEMENT_CHARACTER) => Some(Kind::Added(text)),
        _ => Some(UNREADABLE),
    }
}

fn edited(hunks: &[diff::Hunk], paths: [&Option<PathBuf>; 2], root: &Root) -> Option<Kind> {
    let existing = paths.map(|path| path.as_ref().map(|path| root.path.join(path)).filter(|path| path.is_file()));
    let [Ok(old), Ok(new)] = existing.map(|path| path.as_deref().map(files::read_code).transpose()) else {
        return Some(UNREADABLE);
    };
    diff::sides(hunks, old.as_deref(), new.as_deref()).map(Kind::Edited)
}
