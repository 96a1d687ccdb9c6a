//! A model's tensors on disk, read in pieces rather than mapped, so that loading never doubles the memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::format::Format;
use crate::support::error::{Error, Result};
use crate::support::hash;

/// Bytes from each end of each tensor that go into a fingerprint.
const FINGERPRINT_SAMPLE: usize = 1024;

pub struct Shard {
    pub path: PathBuf,
    pub file: File,
}

/// Names a file of weights that cannot be read, with the remedy.
pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let remedy = format!("delete {} and fetch it again", real.display());
    Error::file(path, format!("the weights are damaged or their download was cut off ({cause}); {remedy}"))
}

pub struct StoredTensor {
    pub shard: Arc<Shard>,
    /// Its place in the file.
    pub bytes: Range<u64>,
    pub shape: Vec<usize>,
    /// The error names a format that is not implemented, which matters only if the tensor is used.
    pub format: Result<Format, String>,
    /// Set to the head size where each head's rows alternate between its two halves, as in GGUF's Llama.
    pub zipped_heads: Option<usize>,
    pub is_used: AtomicBool,
}

impl StoredTensor {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let read = self.shard.file.read_exact_at(bytes, self.bytes.start + offset as u64);
        read.map_err(|error| Error::file(&self.shard.path, error))
    }

    fn read_rows(&self, first: usize, row_bytes: usize, bytes: &mut [u8]) -> Result<()> {
        let Some(size) = self.zipped_heads else { return self.read(first * row_bytes, bytes) };
        let stored = |row: usize| row / size * size + row % (size / 2) * 2 + row % size / (size / 2);
        (first..).zip(bytes.chunks_mut(row_bytes)).try_for_each(|(row, own)| self.read(stored(row) * row_bytes, own))
    }

    fn format(&self) -> Result<Format> {
        self.format.clone().map_err(|name| Error::file(&self.shard.path, format!("{name} weights are not implemented")))
    }
}

/// Tensors go by the names that transformers gives them.
pub struct Checkpoint(pub BTreeMap<String, StoredTensor>);

impl Checkpoint {
    /// The formats of its matrices, such as `bf16` or `q4_k+q6_k`.
    pub fn format_name(&self) -> Result<String> {
        self.tensor("model.layers.0.mlp.down_proj.weight")?;
        let formats: BTreeSet<Format> = self.matrices().map(StoredTensor::format).collect::<Result<_>>()?;
        Ok(formats.into_iter().map(Format::name).collect::<Vec<_>>().join("+"))
    }

    fn matrices(&self) -> impl Iterator<Item = &StoredTensor> {
        self.0.iter().filter(|(name, tensor)| name.ends_with(".weight") && tensor.shape.len() == 2).map(|(_, own)| own)
    }

    /// The memory for its matrices, given the bits that a weight of each format takes there.
    pub fn memory(&self, bits: impl Fn(Format) -> f64) -> Result<u64> {
        let bytes = |tensor: &StoredTensor| {
            Ok(((tensor.shape[0] * tensor.shape[1]) as f64 * bits(tensor.format()?) / 8.0) as u64)
        };
        self.matrices().map(bytes).sum()
    }

    /// Tells checkpoints apart without reading them whole: training moves every part of a tensor.
    pub fn fingerprint(&self) -> Result<String> {
        let mut samples = Vec::new();
        for tensor in self.0.values() {
            let length = (tensor.bytes.end - tensor.bytes.start) as usize;
            let size = length.min(FINGERPRINT_SAMPLE);
            for offset in [0, length - size] {
                let mut sample = vec![0; size];
                tensor.read(offset, &mut sample)?;
                samples.push(sample);
            }
        }
        Ok(hash::digest(samples))
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        let tensor = self.shaped(name, &[length])?;
        StoredMatrix { parts: vec![(tensor, 1)], columns: length, format: tensor.format()? }.read_f32()
    }

    /// The weights of the modules `parts`, each a name and its number of rows, stacked. Neighbours of one format are joined.
    pub fn matrix(&self, prefix: &str, parts: &[(&str, usize)], columns: usize) -> Result<Vec<StoredMatrix<'_>>> {
        let mut stacked: Vec<StoredMatrix> = Vec::new();
        for &(name, rows) in parts {
            let tensor = self.shaped(&format!("{prefix}{name}.weight"), &[rows, columns])?;
            let format = tensor.format()?;
            match stacked.last_mut().filter(|last| last.format == format) {
                Some(last) => last.parts.push((tensor, rows)),
                None => stacked.push(StoredMatrix { parts: vec![(tensor, rows)], columns, format }),
            }
        }
        Ok(stacked)
    }

    /// After loading. A layer, bias or norm that the settings leave out would make every probability wrong.
    pub fn require_all_used(&self) -> Result<()> {
        let matters = |name: &str| name.starts_with("model.layers.") && !name.ends_with("inv_freq");
        let unused = self.0.iter().find(|(name, tensor)| matters(name) && !tensor.is_used.load(Ordering::Relaxed));
        unused.map_or(Ok(()), |(name, tensor)| {
            Err(Error::file(&tensor.shard.path, format!("the model's settings have no place for its tensor `{name}`")))
        })
    }

    fn tensor(&self, name: &str) -> Result<&StoredTensor> {
        self.0.get(name).ok_or_else(|| Error::Engine(format!("the weights lack the tensor `{name}`")))
    }

    fn shaped(&self, name: &str, shape: &[usize]) -> Result<&StoredTensor> {
        let tensor = self.tensor(name)?;
        if tensor.shape != shape {
            let reason = format!("`{name}` has the shape {:?}, and the model's settings imply {shape:?}", tensor.shape);
            return Err(Error::file(&tensor.shard.path, reason));
        }
        tensor.is_used.store(true, Ordering::Relaxed);
        Ok(tensor)
    }
}

/// A row-major matrix that is still on disk.
pub struct StoredMatrix<'a> {
    parts: Vec<(&'a StoredTensor, usize)>,
    columns: usize,
    format: Format,
}

impl StoredMatrix<'_> {
    pub fn rows(&self) -> usize {
        self.parts.iter().map(|(_, rows)| rows).sum()
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Where it lies, which stays the same if its files are fetched again.
    pub fn place(&self) -> String {
        let part = |(StoredTensor { shard, bytes, .. }, _): &(&StoredTensor, usize)| {
            format!("{:?}", (std::path::absolute(&shard.path).ok(), bytes))
        };
        self.parts.iter().map(part).collect()
    }

    /// Changes whenever one of its files does.
    pub fn identity(&self) -> Result<String> {
        let part = |(StoredTensor { shard, bytes, zipped_heads, .. }, _): &(&StoredTensor, usize)| {
            let file = shard.file.metadata().map_err(|error| Error::file(&shard.path, error))?;
            Ok(format!("{:?}", (file.len(), file.mtime(), file.mtime_nsec(), file.ino(), bytes, zipped_heads)))
        };
        self.parts.iter().map(part).collect()
    }

    pub fn read_rows(&self, wanted: Range<usize>) -> Result<Vec<u8>> {
        let row_bytes = self.format.bytes(self.columns);
        let mut bytes = vec![0; wanted.len() * row_bytes];
        let mut part_start = 0;
        for (tensor, rows) in &self.parts {
            let overlap = wanted.start.max(part_start)..wanted.end.min(part_start + rows);
            if !overlap.is_empty() {
                let target = &mut bytes[(overlap.start - wanted.start) * row_bytes..][..overlap.len() * row_bytes];
                tensor.read_rows(overlap.start - part_start, row_bytes, target)?;
            }
            part_start += rows;
        }
        Ok(bytes)
    }

    pub fn read_f32(&self) -> Result<Vec<f32>> {
        Ok(self.format.widen(&self.read_rows(0..self.rows())?))
    }
}
