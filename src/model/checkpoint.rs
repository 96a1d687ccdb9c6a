//! Safetensors files, read in pieces rather than mapped, so that loading never doubles the memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::error::{Error, Result};
use crate::files;

/// Bytes from each end of each tensor that go into a fingerprint.
const FINGERPRINT_SAMPLE: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Bf16,
    F16,
    F32,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F16 => "f16",
            Self::F32 => "f32",
        }
    }

    pub fn bytes(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }

    pub fn widen(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::Bf16 => bytes.as_chunks().0.iter().map(|&value| bf16::from_le_bytes(value).to_f32()).collect(),
            Self::F16 => bytes.as_chunks().0.iter().map(|&value| f16::from_le_bytes(value).to_f32()).collect(),
            Self::F32 => bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect(),
        }
    }
}

struct Shard {
    path: PathBuf,
    file: File,
    data_start: u64,
}

struct StoredTensor {
    shard: Arc<Shard>,
    info: TensorInfo,
}

impl StoredTensor {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let start = self.shard.data_start + (self.info.data_offsets.0 + offset) as u64;
        self.shard.file.read_exact_at(bytes, start).map_err(|error| Error::file(&self.shard.path, error))
    }

    fn format(&self) -> Result<Format> {
        match self.info.dtype {
            Dtype::BF16 => Ok(Format::Bf16),
            Dtype::F16 => Ok(Format::F16),
            Dtype::F32 => Ok(Format::F32),
            other => Err(Error::file(&self.shard.path, format!("{other:?} weights are not implemented"))),
        }
    }
}

pub struct Checkpoint {
    tensors: BTreeMap<String, StoredTensor>,
}

impl Checkpoint {
    pub fn open(shards: &[PathBuf]) -> Result<Self> {
        let mut tensors = BTreeMap::new();
        for path in shards {
            let (shard, header) = open_shard(path).map_err(|cause| {
                let real = path.canonicalize().unwrap_or_else(|_| path.clone());
                let remedy = format!("delete {} and fetch it again", real.display());
                Error::file(path, format!("the weights are damaged or their download was cut off ({cause}); {remedy}"))
            })?;
            let shard = Arc::new(shard);
            for (name, info) in header.tensors() {
                tensors.insert(name, StoredTensor { shard: shard.clone(), info: info.clone() });
            }
        }
        Ok(Self { tensors })
    }

    pub fn format(&self) -> Result<Format> {
        self.tensor("model.layers.0.mlp.down_proj")?.format()
    }

    /// Tells checkpoints apart without reading them whole: training moves every part of a tensor.
    pub fn fingerprint(&self) -> Result<String> {
        let mut samples = Vec::new();
        for tensor in self.tensors.values() {
            let length = tensor.info.data_offsets.1 - tensor.info.data_offsets.0;
            let size = length.min(FINGERPRINT_SAMPLE);
            for offset in [0, length - size] {
                let mut sample = vec![0; size];
                tensor.read(offset, &mut sample)?;
                samples.push(sample);
            }
        }
        Ok(files::digest(samples))
    }

    pub fn vector(&self, module: &str, length: usize) -> Result<Vec<f32>> {
        let tensor = self.shaped(module, &[length])?;
        StoredMatrix { parts: vec![(tensor, 1)], columns: length, format: tensor.format()? }.read_f32()
    }

    /// The matrices `parts`, each a name and its number of rows, stacked into one.
    pub fn matrix(&self, prefix: &str, parts: &[(&str, usize)], columns: usize) -> Result<StoredMatrix<'_>> {
        let part =
            |&(name, rows): &(&str, usize)| Ok((self.shaped(&format!("{prefix}{name}"), &[rows, columns])?, rows));
        let parts: Vec<_> = parts.iter().map(part).collect::<Result<_>>()?;
        let first = parts[0].0;
        if parts.iter().any(|(tensor, _)| tensor.info.dtype != first.info.dtype) {
            return Err(Error::file(&first.shard.path, format!("the tensors under `{prefix}` mix number formats")));
        }
        Ok(StoredMatrix { parts, columns, format: first.format()? })
    }

    fn tensor(&self, module: &str) -> Result<&StoredTensor> {
        let name = format!("{module}.weight");
        self.tensors.get(&name).ok_or_else(|| Error::Engine(format!("the weights lack the tensor `{name}`")))
    }

    fn shaped(&self, module: &str, shape: &[usize]) -> Result<&StoredTensor> {
        let tensor = self.tensor(module)?;
        if tensor.info.shape != shape {
            let reason = format!("`{module}` has the shape {:?}, and config.json implies {shape:?}", tensor.info.shape);
            return Err(Error::file(&tensor.shard.path, reason));
        }
        Ok(tensor)
    }
}

fn open_shard(path: &Path) -> Result<(Shard, Metadata), Box<dyn std::error::Error>> {
    let file = File::open(path)?;
    let actual = file.metadata()?.len();
    let mut prefix = [0; 8];
    file.read_exact_at(&mut prefix, 0)?;
    let data_start = u64::from_le_bytes(prefix).saturating_add(8);
    if data_start > actual {
        return Err("its header is longer than the file".into());
    }
    let mut header = vec![0; data_start as usize - 8];
    file.read_exact_at(&mut header, 8)?;
    let header: Metadata = serde_json::from_slice(&header)?;
    let expected = data_start + header.data_len() as u64;
    if actual != expected {
        return Err(format!("{actual} bytes of {expected}").into());
    }
    Ok((Shard { path: path.into(), file, data_start }, header))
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

    pub fn read_rows(&self, wanted: Range<usize>) -> Result<Vec<u8>> {
        let row_bytes = self.columns * self.format.bytes();
        let mut bytes = vec![0; wanted.len() * row_bytes];
        let mut part_start = 0;
        for (tensor, rows) in &self.parts {
            let overlap = wanted.start.max(part_start)..wanted.end.min(part_start + rows);
            if !overlap.is_empty() {
                let target = &mut bytes[(overlap.start - wanted.start) * row_bytes..][..overlap.len() * row_bytes];
                tensor.read((overlap.start - part_start) * row_bytes, target)?;
            }
            part_start += rows;
        }
        Ok(bytes)
    }

    pub fn read_f32(&self) -> Result<Vec<f32>> {
        Ok(self.format.widen(&self.read_rows(0..self.rows())?))
    }
}
