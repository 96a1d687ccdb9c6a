//! Packed weights kept in files, which a later process maps in place of filling fresh memory.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapOptions};

use crate::support::error::{Error, Result};
use crate::support::files;

pub struct WeightsCache(PathBuf);

impl WeightsCache {
    /// A new folder is private, as the weights may be.
    pub fn open(folder: &Path) -> Result<Self> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        made.map_err(|error| Error::file(folder, format!("cannot be the cache of weights: {error}")))?;
        Ok(Self(folder.into()))
    }

    /// The `length` bytes of a matrix. Unless this `version` is there and whole, `pack` makes it in place of any other.
    pub fn get(&self, matrix: &str, version: &str, length: usize, pack: impl FnOnce() -> Result<Mmap>) -> Result<Mmap> {
        let path = self.0.join(format!("{matrix}.{version}.packed"));
        if !path.metadata().is_ok_and(|file| file.len() == length as u64) {
            self.remove_versions(matrix, &path);
            files::write_atomically(&path, &pack()?)?;
        }
        // SAFETY: these files are only ever replaced whole or removed, which leaves a mapping as it is.
        let mapped = File::open(&path).and_then(|file| unsafe { MmapOptions::new().populate().map(&file) });
        mapped.map_err(|error| Error::file(&path, error))
    }

    /// A file that cannot be removed only wastes space. Another process may just have written `current`.
    fn remove_versions(&self, matrix: &str, current: &Path) {
        for file in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if name.starts_with(matrix) && name.ends_with(".packed") && file.path() != current {
                fs::remove_file(file.path()).ok();
            }
        }
    }
}
