//! A model as transformers saves it: settings, a tokenizer and safetensors files, in a folder or on the hub.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde_json::Value;

use super::chat::Chat;
use super::checkpoint::{self, Checkpoint, Shard, StoredTensor};
use super::config::Config;
use super::format::Format;
use super::location::Location;
use super::parts::Parts;
use super::vocabulary::Vocabulary;
use crate::support::error::{Error, Result};
use crate::support::files;

const TEMPLATE_FILE: &str = "chat_template.jinja";

/// Small files come first, so that a refusal costs no long download. A `template` takes the place of the model's own.
pub fn open(location: &Location, template: Option<&str>) -> Result<Parts> {
    let config_text = files::read_data(&location.require("config.json")?)?;
    let config = Config::parse(&config_text).map_err(|reason| location.error(format!("config.json: {reason}")))?;
    let tokenizer_path = location.require("tokenizer.json")?;
    let tokenizer = files::read_data(&tokenizer_path)?;
    let vocabulary =
        Vocabulary::new(&tokenizer, config.vocab_size).map_err(|reason| Error::file(&tokenizer_path, reason))?;
    let settings: Value = files::read_json(&location.require("tokenizer_config.json")?)?;
    let template = template.map_or_else(|| own_template(location, &settings), |given| Ok(given.into()))?;
    // A special token is stored either as its text or as an object.
    let [start, end] = ["bos_token", "eos_token"]
        .map(|key| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or_default());
    let chat = Chat::new(&template, start, end).map_err(|reason| location.error(reason))?;
    let end_tokens = vocabulary.control_token(end).into_iter().chain(listed_end_tokens(location)?).collect();
    let mut tensors = BTreeMap::new();
    for path in location.weights()? {
        tensors.extend(read_shard(&path).map_err(|cause| checkpoint::damaged(&path, cause))?);
    }
    let settings = [config_text, tokenizer, template];
    Ok(Parts { config, vocabulary, chat, end_tokens, checkpoint: Checkpoint(tensors), settings })
}

/// As in transformers, a file of its own comes before the tokenizer's settings.
fn own_template(location: &Location, settings: &Value) -> Result<String> {
    let stored = &settings["chat_template"];
    let default = stored.as_array().and_then(|named| named.iter().find(|one| one["name"] == "default"));
    let stored = default.map_or(stored, |one| &one["template"]).as_str();
    // A model that is whole without the file must not need the network to learn that there is none.
    let is_whole = stored.is_some() && location.has_weights();
    let file = if is_whole { location.at_hand(TEMPLATE_FILE) } else { location.find(TEMPLATE_FILE)? };
    match file {
        Some(path) => files::read_data(&path),
        None => stored.map(str::to_owned).ok_or_else(|| location.error(Chat::MISSING)),
    }
}

/// Two more files may each name end tokens, and a model may have several.
fn listed_end_tokens(location: &Location) -> Result<Vec<u32>> {
    let mut ids = Vec::new();
    for file in ["config.json", "generation_config.json"] {
        if let Some(path) = location.find(file)? {
            let stored = &files::read_json::<Value>(&path)?["eos_token_id"];
            let listed = stored.as_array().map_or(std::slice::from_ref(stored), Vec::as_slice);
            ids.extend(listed.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()));
        }
    }
    Ok(ids)
}

fn read_shard(path: &Path) -> Result<Vec<(String, StoredTensor)>, Box<dyn std::error::Error>> {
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
    let shard = Arc::new(Shard { path: path.into(), file });
    let tensors = header.tensors().into_iter().map(|(name, info)| {
        let format = match info.dtype {
            Dtype::BF16 => Ok(Format::Bf16),
            Dtype::F16 => Ok(Format::F16),
            Dtype::F32 => Ok(Format::F32),
            other => Err(format!("{other:?}")),
        };
        let bytes = data_start + info.data_offsets.0 as u64..data_start + info.data_offsets.1 as u64;
        (
            name,
            StoredTensor {
                shard: shard.clone(),
                bytes,
                shape: info.shape.clone(),
                format,
                zipped_heads: None,
                is_used: false.into(),
            },
        )
    });
    Ok(tensors.collect())
}
