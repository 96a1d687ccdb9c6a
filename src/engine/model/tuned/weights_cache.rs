//! Packed weights kept in files, which a later process maps in place of filling fresh memory.

use std::fs::{DirBuilder, File};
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

    /// The `length` bytes that are kept under `key`. Unless they are there and whole, `pack` makes them.
    pub fn get(&self, key: &str, length: usize, pack: impl FnOnce() -> Result<Mmap>) -> Result<Mmap> {
        let path = self.0.join(key).with_extension("packed");
        if !path.metadata().is_ok_and(|file| file.len() == length as u64) {
            files::write_atomically(&path, &pack()?)?;
        }
        // SAFETY: these files are only ever replaced whole, which leaves a mapping as it is.
        let mapped = File::open(&path).and_then(|file| unsafe { MmapOptions::new().populate().map(&file) });
        mapped.map_err(|error| Error::file(&path, error))
    }
}
