//! A model's files, tokenizer and forward pass. The only user of candle.

mod arithmetic;
mod backend;
mod bert;
mod bound;
mod chat;
mod checkpoint;
mod config;
mod device;
mod embedder;
mod folder;
mod format;
mod gguf;
mod hub;
mod jinja;
mod location;
mod manifest;
mod memory;
mod parts;
mod rotary;
mod stock;
#[cfg(test)]
mod tests;
mod transformer;
#[allow(unsafe_code)]
mod tuned;
mod vocabulary;

use std::path::{Path, PathBuf};

pub use arithmetic::Arithmetic;
pub use chat::Message;
pub use device::{Device, Placement};
pub use embedder::TextEmbedder;
pub use manifest::{Manifest, Wording};
pub use memory::Headroom;
pub use tuned::{Kernel, exercise};
pub use vocabulary::Vocabulary;

use crate::engine::decode::{Allowance, Forward};
use crate::support::error::{Error, Result};
use chat::Chat;
use checkpoint::Checkpoint;
use config::Config;
use location::Location;
use parts::Parts;

/// The attention blocks of one reply, layers × T² / 2 floats, may take this much.
const MAX_ATTENTION_BYTES: usize = 4 << 30;

/// What a model is made from.
pub struct Source<'a> {
    /// A GGUF file, a folder, or the hub's name for either.
    pub name: &'a str,
    /// Takes the place of the model's own.
    pub chat_template: Option<&'a str>,
}

impl<'a> From<&'a str> for Source<'a> {
    fn from(name: &'a str) -> Self {
        Self { name, chat_template: None }
    }
}

/// A model whose files are at hand and checked. Its weights stay on disk until [`Model::load`].
pub struct Model {
    pub name: String,
    /// The hub's commit, or a fingerprint for a folder, a file or a given template that matches no manifest.
    pub revision: String,
    pub weight_format: String,
    pub wording: Wording,
    pub vocabulary: Vocabulary,
    pub end_tokens: Vec<u32>,
    /// Unlimited until [`Model::placed`].
    pub allowance: Allowance,
    chat: Chat,
    config: Config,
    checkpoint: Checkpoint,
    max_memory_bytes: Option<u64>,
    weights_cache: Option<PathBuf>,
}

impl Model {
    pub fn open<'a>(source: impl Into<Source<'a>>, offline: bool, show_progress: bool) -> Result<Self> {
        let Source { name, chat_template } = source.into();
        let (parts, name, commit) = match Location::gguf_file(name, offline, show_progress)? {
            Some(file) => (gguf::open(&file, chat_template)?, last_name(&file)?, None),
            None => {
                let location = Location::resolve(name, offline, show_progress)?;
                let commit = location.revision().map(str::to_owned);
                let name = if commit.is_some() { name.into() } else { last_name(name.as_ref())? };
                (folder::open(&location, chat_template)?, name, commit)
            }
        };
        // A commit does not cover a template from elsewhere, and a fingerprint does.
        let (manifest, revision) = match commit.filter(|_| chat_template.is_none()) {
            Some(commit) => (Manifest::named(&name), commit),
            None => {
                let fingerprint = parts.fingerprint()?;
                (Manifest::with_fingerprint(&fingerprint), fingerprint)
            }
        };
        let Parts { config, vocabulary, chat, end_tokens, checkpoint, .. } = parts;
        let pinned = manifest.and_then(|own| Some((own.name.clone(), own.pin.as_ref()?.revision.clone())));
        let (name, revision) = pinned.unwrap_or((name, revision));
        Ok(Self {
            name,
            revision,
            weight_format: checkpoint.format_name()?,
            wording: manifest.unwrap_or(Manifest::default_model()).prompt.clone(),
            vocabulary,
            end_tokens,
            chat,
            config,
            checkpoint,
            allowance: Allowance::default(),
            max_memory_bytes: None,
            weights_cache: None,
        })
    }

    /// Limits requests to the memory that will be free beside the weights.
    pub fn placed(self, placement: &Placement, max_memory_bytes: Option<u64>) -> Result<Self> {
        let allowance = placement.allowance(&self.config, &self.checkpoint, max_memory_bytes)?.unwrap_or_default();
        Ok(Self { allowance, max_memory_bytes, ..self })
    }

    /// On a CPU, the packed weights are kept in `folder`.
    pub fn cached_in(self, folder: Option<PathBuf>) -> Self {
        Self { weights_cache: folder, ..self }
    }

    pub fn load(&self, placement: &Placement, threads: usize) -> Result<Box<dyn Forward>> {
        placement.load(&self.config, &self.checkpoint, self.max_memory_bytes, self.weights_cache.as_deref(), threads)
    }

    /// The tokens of a conversation in which the assistant has written `reply` so far.
    pub fn encode_chat(&self, messages: &[Message], reply: &str) -> Result<Vec<u32>> {
        self.chat.encode(&self.vocabulary, messages, reply)
    }

    /// The most tokens that a prompt of this length and its reply may have together, on any machine.
    pub fn token_limit(&self, prompt_tokens: usize) -> usize {
        let longest_reply = (2 * MAX_ATTENTION_BYTES / size_of::<f32>() / self.config.layers).isqrt();
        self.config.context.min(prompt_tokens + longest_reply)
    }

    /// The longest reply that fits the context and the memory after the prompt, unless that is under `wanted`.
    pub fn room(&self, prompt_tokens: usize, wanted: usize) -> Result<usize> {
        let needed = prompt_tokens.saturating_add(wanted);
        let limit = self.token_limit(prompt_tokens);
        if needed > limit {
            return Err(Error::TooLong { needed, limit });
        }
        self.allowance.require(prompt_tokens, wanted)?;
        Ok(self.allowance.longest_reply(prompt_tokens, limit - prompt_tokens))
    }
}

/// A file keeps the name that it is given by, since in the hub's cache it links to one that is only a digest.
fn last_name(path: &Path) -> Result<String> {
    let whole =
        if path.is_file() { path.into() } else { path.canonicalize().map_err(|error| Error::file(path, error))? };
    Ok(whole.file_name().unwrap_or_default().to_string_lossy().into())
}
