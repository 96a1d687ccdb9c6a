//! A project's folder, and the names that its files have for the user and for git.

use std::env;
use std::path::{Component, Path, PathBuf};

use crate::support::error::{Error, Result};

/// Both paths are canonical.
#[derive(Clone)]
pub struct Root {
    pub path: PathBuf,
    /// The working folder.
    pub here: PathBuf,
}

impl Root {
    /// Unless it is `given`, it is the working folder's repository, or else that folder.
    pub fn of_working_folder(given: Option<&Path>) -> Result<Self> {
        Self::around(&canonical(".".as_ref())?, given)
    }

    /// Unless it is `given`, it is the file's repository, widened to hold the working folder. Also the file within it.
    pub fn of_file(file: &Path, given: Option<&Path>) -> Result<(Self, PathBuf)> {
        let whole = canonical(file)?;
        let root = Self::around(whole.parent().unwrap_or(&whole), given)?;
        let outside = || Error::file(file, format!("it is not within the project {}", root.path.display()));
        let within = root.within(&whole).ok_or_else(outside)?;
        Ok((root, within))
    }

    fn around(folder: &Path, given: Option<&Path>) -> Result<Self> {
        let here = canonical(".".as_ref())?;
        let path = given.map_or_else(|| Ok(likely_root(folder, &here).into()), canonical)?;
        if !path.is_dir() {
            return Err(Error::file(&path, "it is no folder, so nothing is within the project"));
        }
        Ok(Self { path, here })
    }

    /// Where `path` really lies in the project, if it does. It need not exist.
    pub fn within(&self, path: &Path) -> Option<PathBuf> {
        let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok())?;
        let missing = path.strip_prefix(existing).ok()?;
        let is_plain = missing.components().all(|part| matches!(part, Component::Normal(_)));
        let real = existing.canonicalize().ok().filter(|_| is_plain)?;
        Some(real.strip_prefix(&self.path).ok()?.components().chain(missing.components()).collect())
    }

    /// Within the project. It is the top if the user stands outside.
    pub fn working_folder(&self) -> &Path {
        self.here.strip_prefix(&self.path).unwrap_or("".as_ref())
    }

    /// The folder that git counts paths from, or the working folder where there is no repository.
    pub fn top(&self) -> &Path {
        let repository = self.path.ancestors().find(|above| above.join(".git").exists());
        repository.unwrap_or(if self.path.starts_with(&self.here) { &self.here } else { &self.path })
    }

    /// A file of the project, as `git apply` wants it named.
    pub fn name_for_git(&self, file: &Path) -> String {
        relative(&self.path.join(file), self.top())
    }

    /// A file of the project, as the user would type it.
    pub fn name(&self, file: &Path) -> String {
        relative(&self.path.join(file), &self.here)
    }
}

fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| Error::file(path, error))
}

fn relative(path: &Path, folder: &Path) -> String {
    let shared = path.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    let upwards = folder.components().skip(shared).map(|_| Component::ParentDir);
    upwards.chain(path.components().skip(shared)).collect::<PathBuf>().display().to_string()
}

fn likely_root<'a>(folder: &'a Path, here: &Path) -> &'a Path {
    // Such a folder holds projects, and is none.
    let is_shared = |folder: &Path| folder.components().count() <= 2 || Some(folder) == env::home_dir().as_deref();
    let repository = folder.ancestors().find(|above| above.join(".git").exists() && !is_shared(above));
    let common = folder.ancestors().find(|above| here.starts_with(above));
    let common = common.filter(|common| *common == here || !is_shared(common));
    repository.into_iter().chain(common).min_by_key(|above| above.components().count()).unwrap_or(folder)
}
