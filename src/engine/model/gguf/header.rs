//! What a GGUF file says before its weights. candle's reader stops at the first format that it lacks, such as IQ4_XS.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::metadata::Metadata;
use crate::engine::model::checkpoint::{self, Shard};
use crate::support::error::{Error, Result};

const USUAL_ALIGNMENT: u64 = 32;
/// With this many values a header takes a gigabyte. A large vocabulary has under a million.
const MOST_VALUES: u64 = 1 << 24;
const DEEPEST_LIST: usize = 8;

pub struct Header {
    pub metadata: Metadata,
    pub entries: Vec<Entry>,
}

/// A tensor as the header lists it.
pub struct Entry {
    pub name: String,
    /// Rows first.
    pub shape: Vec<usize>,
    /// GGML's number for its format.
    pub kind: u32,
    pub shard: Arc<Shard>,
    /// Its place in the file.
    pub start: u64,
}

impl Header {
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::file(path, error))?;
        let shard = Arc::new(Shard { path: path.into(), file });
        let mut reader = Reader { source: BufReader::new(&shard.file), version: 0, values_left: MOST_VALUES };
        if reader.bytes().ok() != Some(*b"GGUF") {
            return Err(Error::file(path, "this is not a GGUF file; for safetensors weights, name their folder"));
        }
        let damaged = |cause| checkpoint::damaged(path, cause);
        reader.version = reader.word().map_err(damaged)?;
        if !(1..=3).contains(&reader.version) {
            return Err(Error::file(path, "its version of GGUF is not implemented; 1 to 3 are"));
        }
        reader.header(&shard).map_err(damaged)
    }
}

struct Reader<'a> {
    source: BufReader<&'a File>,
    version: u32,
    values_left: u64,
}

impl Reader<'_> {
    fn header(&mut self, shard: &Arc<Shard>) -> io::Result<Header> {
        let tensors = self.count()?;
        let mut fields = HashMap::new();
        for _ in 0..self.count()? {
            let key = self.text()?;
            let kind = self.word()?;
            fields.insert(key, self.value(kind, 0)?);
        }
        let metadata = Metadata(fields);
        let mut entries = (0..tensors).map(|_| self.entry(shard)).collect::<io::Result<Vec<_>>>()?;
        let alignment = metadata.get("general.alignment").as_u64().unwrap_or(USUAL_ALIGNMENT);
        let weights_start = self.source.stream_position()?.checked_next_multiple_of(alignment);
        let weights_start = weights_start.ok_or_else(|| io::Error::other(format!("its alignment is {alignment}")))?;
        entries.iter_mut().for_each(|entry| entry.start = entry.start.saturating_add(weights_start));
        Ok(Header { metadata, entries })
    }

    fn entry(&mut self, shard: &Arc<Shard>) -> io::Result<Entry> {
        let name = self.text()?;
        let dimensions = self.word()?;
        self.spend(dimensions.into())?;
        let mut shape = (0..dimensions).map(|_| Ok(self.length()? as usize)).collect::<io::Result<Vec<_>>>()?;
        shape.reverse();
        let kind = self.word()?;
        Ok(Entry { name, shape, kind, shard: shard.clone(), start: u64::from_le_bytes(self.bytes()?) })
    }

    fn value(&mut self, kind: u32, depth: usize) -> io::Result<Value> {
        Ok(match kind {
            0 => u8::from_le_bytes(self.bytes()?).into(),
            1 => i8::from_le_bytes(self.bytes()?).into(),
            2 => u16::from_le_bytes(self.bytes()?).into(),
            3 => i16::from_le_bytes(self.bytes()?).into(),
            4 => self.word()?.into(),
            5 => i32::from_le_bytes(self.bytes()?).into(),
            6 => f32::from_le_bytes(self.bytes()?).into(),
            7 => (self.bytes()? != [0]).into(),
            8 => self.text()?.into(),
            9 if depth < DEEPEST_LIST => {
                let kind = self.word()?;
                (0..self.count()?).map(|_| self.value(kind, depth + 1)).collect::<io::Result<_>>()?
            }
            10 => u64::from_le_bytes(self.bytes()?).into(),
            11 => i64::from_le_bytes(self.bytes()?).into(),
            12 => f64::from_le_bytes(self.bytes()?).into(),
            _ => return Err(io::Error::other(format!("its header has a value of type {kind}"))),
        })
    }

    fn text(&mut self) -> io::Result<String> {
        let length = self.length()?;
        // A value takes at least this many bytes of memory.
        self.spend(length / 32)?;
        let mut bytes = vec![0; length as usize];
        self.source.read_exact(&mut bytes)?;
        // Some writers end a text as C does.
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
    }

    fn count(&mut self) -> io::Result<u64> {
        let count = self.length()?;
        self.spend(count).map(|()| count)
    }

    fn spend(&mut self, values: u64) -> io::Result<()> {
        self.values_left =
            self.values_left.checked_sub(values).ok_or_else(|| io::Error::other("its header is too long"))?;
        Ok(())
    }

    fn length(&mut self) -> io::Result<u64> {
        if self.version == 1 { self.word().map(u64::from) } else { self.bytes().map(u64::from_le_bytes) }
    }

    fn word(&mut self) -> io::Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }
}
