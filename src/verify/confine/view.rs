//! The files as tests see them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The tests' temporary folder within their own `/tmp`. The path of a Unix socket has only 107 bytes.
pub const SHORT_TEMPORARY: &str = ".t";
/// The kernel follows no more links in one path.
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    Hidden,
    /// Hidden, with this writable folder in its place where there are mounts.
    Replaced(PathBuf),
    /// Shared memory: writable, and the tests' own where there are mounts.
    Memory,
    Read,
    Write,
    Device,
    /// A symbolic link within something hidden.
    Link(PathBuf),
}

impl Access {
    pub fn conceals(&self) -> bool {
        matches!(self, Self::Hidden | Self::Replaced(_))
    }
}

/// The innermost rule over a path decides. Without any, it can be read.
#[derive(Debug, Clone)]
pub struct View {
    /// By real path, so a folder comes before what it holds.
    rules: BTreeMap<PathBuf, Access>,
    /// The project that tests must see only through its copy.
    copied: Option<PathBuf>,
    pub has_network: bool,
}

type Rule<'a> = (&'a Path, &'a Access);

impl View {
    pub fn new(has_network: bool) -> Self {
        Self { rules: BTreeMap::new(), copied: None, has_network }
    }

    /// Does nothing where there is no `path`.
    pub fn set(&mut self, path: &Path, access: Access) {
        if let Ok(real) = path.canonicalize() {
            self.keep_links(path, MOST_LINKS);
            self.rules.insert(real, access);
        }
    }

    pub fn hide(&mut self, path: &Path) {
        let is_open = |real: &PathBuf| rustix::fs::access(real, rustix::fs::Access::READ_OK).is_ok();
        self.rules.extend(path.canonicalize().ok().filter(is_open).map(|real| (real, Access::Hidden)));
    }

    /// Hides a real `folder` that has a copy, and forgets the rules within it but for those that `stays` names.
    pub fn hide_wholly(&mut self, folder: &Path, stays: impl Fn(&Path) -> bool) {
        let is_shown = |access: &Access| matches!(access, Access::Read | Access::Link(_));
        self.rules.retain(|path, access| !path.starts_with(folder) || !is_shown(access) || stays(path));
        self.rules.insert(folder.into(), Access::Hidden);
        self.copied = Some(folder.into());
    }

    pub fn is_copied(&self, path: &Path) -> bool {
        self.copied.as_ref().is_some_and(|folder| path.starts_with(folder))
    }

    /// Makes `path` readable, unless it is itself hidden. Returns whether it can be read.
    pub fn show(&mut self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        self.keep_links(path, MOST_LINKS);
        !self.rules.entry(real).or_insert(Access::Read).conceals()
    }

    pub fn link(&mut self, path: PathBuf, target: PathBuf) {
        self.rules.entry(path).or_insert(Access::Link(target));
    }

    /// For a real path.
    pub fn access(&self, path: &Path) -> &Access {
        let mut over = path.ancestors().filter_map(|above| self.rule(above));
        over.find(|(_, access)| !matches!(access, Access::Link(_))).map_or(&Access::Read, |(_, access)| access)
    }

    /// Those that change anything, each with the next such rule above it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, &Access, Option<Rule<'_>>)> {
        self.rules.keys().filter_map(|path| self.rule(path).map(|(path, access)| (path, access, self.above(path))))
    }

    /// `None` too for one that changes nothing.
    fn rule(&self, path: &Path) -> Option<Rule<'_>> {
        let (path, access) = self.rules.get_key_value(path)?;
        let outer = self.above(path).map_or(&Access::Read, |(_, outer)| outer);
        let is_covered = outer.conceals() || *outer == Access::Memory;
        let holds_more = || self.rules.range(path.clone()..).nth(1).is_some_and(|(next, _)| next.starts_with(path));
        let matters = match access {
            Access::Read => is_covered,
            Access::Link(_) => is_covered && !holds_more(),
            Access::Hidden if !path.is_dir() => !is_covered,
            Access::Hidden => *outer != Access::Hidden,
            _ => outer != access,
        };
        matters.then_some((path, access))
    }

    fn above(&self, path: &Path) -> Option<Rule<'_>> {
        let nearest = path.ancestors().skip(1).find(|above| self.rules.contains_key(*above))?;
        self.rule(nearest).or_else(|| self.above(nearest))
    }

    /// The way to a path may lead through links that are themselves hidden.
    fn keep_links(&mut self, path: &Path, most: usize) {
        for link in path.ancestors().filter(|_| most > 0) {
            let Ok(target) = fs::read_link(link) else { continue };
            let folder = std::path::absolute(link).ok().and_then(|link| link.parent()?.canonicalize().ok());
            if let Some((folder, name)) = folder.zip(link.file_name()) {
                self.keep_links(&folder.join(&target), most - 1);
                self.link(folder.join(name), target);
            }
        }
    }
}
