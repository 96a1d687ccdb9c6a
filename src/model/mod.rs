//! A model's files, tokenizer and forward pass. The only user of candle.

mod backend;
mod chat;
mod checkpoint;
mod config;
mod device;
mod embedder;
mod hub;
mod location;
mod manifest;
mod rotary;
mod stock;
#[cfg(test)]
mod tests;
mod transformer;
#[allow(unsafe_code)]
mod tuned;
mod vocabulary;

use std::path::Path;

use serde_json::Value;

pub use chat::Message;
pub use device::{Device, Placement};
pub use embedder::TextEmbedder;
pub use manifest::{Manifest, Wording};
pub use vocabulary::Vocabulary;

use crate::decode::Forward;
use crate::error::{Error, Result};
use crate::files;
use chat::Chat;
use checkpoint::Checkpoint;
use config::Config;
use location::Location;

/// The attention blocks of one reply, layers × T² / 2 floats, may take this much.
const MAX_ATTENTION_BYTES: usize = 4 << 30;

/// A model whose files are at hand and checked. Its weights stay on disk until [`Model::load`].
pub struct Model {
    pub name: String,
    /// The hub's commit, or a fingerprint for a folder that matches no manifest.
    pub revision: String,
    pub weight_format: &'static str,
    pub wording: Wording,
    pub vocabulary: Vocabulary,
    pub end_tokens: Vec<u32>,
    chat: Chat,
    config: Config,
    checkpoint: Checkpoint,
}

impl Model {
    /// `name` is a folder or a hub name. Small files come first, so that a refusal costs no long download.
    pub fn open(name: &str, offline: bool, show_progress: bool) -> Result<Self> {
        let location = Location::resolve(name, offline, show_progress)?;
        let config_text = files::read_data(&location.require("config.json")?)?;
        let config = Config::parse(&config_text).map_err(|reason| location.error(format!("config.json: {reason}")))?;
        let tokenizer_path = location.require("tokenizer.json")?;
        let vocabulary = Vocabulary::load(&tokenizer_path, config.vocab_size)?;
        let settings: Value = files::read_json(&location.require("tokenizer_config.json")?)?;
        let template = match settings["chat_template"].as_str() {
            Some(template) => template.to_owned(),
            None => {
                let missing = || location.error("it has no chat template; use an instruction-tuned model");
                files::read_data(&location.find("chat_template.jinja")?.ok_or_else(missing)?)?
            }
        };
        let chat = Chat::new(&template, &settings).map_err(|reason| location.error(reason))?;
        let end_tokens = end_tokens(&location, &settings, &vocabulary)?;
        let checkpoint = Checkpoint::open(&location.weights()?)?;

        let (manifest, name, revision) = match location.revision() {
            Some(commit) => (Manifest::named(name), name.to_owned(), commit.to_owned()),
            None => {
                let fingerprint = files::digest([
                    checkpoint.fingerprint()?,
                    config_text,
                    files::read_data(&tokenizer_path)?,
                    template,
                ]);
                (Manifest::with_fingerprint(&fingerprint), folder_name(name)?, fingerprint)
            }
        };
        Ok(Self {
            name: manifest.map_or(name, |manifest| manifest.name.clone()),
            revision: manifest.map_or(revision, |manifest| manifest.revision.clone()),
            weight_format: checkpoint.format()?.name(),
            wording: manifest.unwrap_or(Manifest::default_model()).prompt.clone(),
            vocabulary,
            end_tokens,
            chat,
            config,
            checkpoint,
        })
    }

    pub fn load(&self, placement: &Placement, threads: usize) -> Result<Box<dyn Forward>> {
        placement.load(&self.config, &self.checkpoint, threads)
    }

    /// The tokens of a conversation in which the assistant has written `reply` so far.
    pub fn encode_chat(&self, messages: &[Message], reply: &str) -> Result<Vec<u32>> {
        self.chat.encode(&self.vocabulary, messages, reply)
    }

    /// The most tokens that a prompt of this length and its reply may have together.
    pub fn token_limit(&self, prompt_tokens: usize) -> usize {
        let longest_reply = (2 * MAX_ATTENTION_BYTES / size_of::<f32>() / self.config.layers).isqrt();
        self.config.context.min(prompt_tokens + longest_reply)
    }
}

/// Three files may each name end tokens, and a model may have several.
fn end_tokens(location: &Location, settings: &Value, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
    let named = chat::token_text(settings, "eos_token");
    let control = vocabulary.control_tokens().iter();
    let mut ids: Vec<u32> = control.filter(|(text, _)| Some(text.as_str()) == named).map(|(_, id)| *id).collect();
    for file in ["config.json", "generation_config.json"] {
        if let Some(path) = location.find(file)? {
            let stored = &files::read_json::<Value>(&path)?["eos_token_id"];
            let listed = stored.as_array().map_or(std::slice::from_ref(stored), Vec::as_slice);
            ids.extend(listed.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()));
        }
    }
    Ok(ids)
}

fn folder_name(folder: &str) -> Result<String> {
    let path = Path::new(folder).canonicalize().map_err(|error| Error::file(Path::new(folder), error))?;
    Ok(path.file_name().unwrap_or_default().to_string_lossy().into())
}
