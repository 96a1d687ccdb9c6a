//! A model in GGUF, as llama.cpp reads it. It is translated into what transformers would have saved.

mod header;
mod metadata;
mod omissions;
mod split;
mod tensors;
mod tokenizer;

use std::path::Path;

use serde_json::{Map, Value, json};

pub use split::part_names;

use super::chat::Chat;
use super::config::Config;
use super::parts::Parts;
use super::vocabulary::Vocabulary;
use crate::support::error::{Error, Result};
use header::{Entry, Header};
use metadata::Metadata;
use tensors::ROTARY_DIVISORS;

/// A file may name only the end of a text, though a turn ends with one of these.
const TURN_ENDS: [&str; 5] = ["<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|EOT|>", "<|endoftext|>"];

/// A `template` takes the place of the file's own.
pub fn open(path: &Path, template: Option<&str>) -> Result<Parts> {
    let refused = |reason: String| Error::file(path, reason);
    let Header { mut metadata, entries } = split::read_whole(path)?;
    omissions::fill(&mut metadata);
    let family = metadata.text("general.architecture").unwrap_or_default();
    let config_text = config(&metadata, family, &entries).to_string();
    let mut config = Config::parse(&config_text).map_err(refused)?;
    if metadata
        .get(&format!("{family}.rope.dimension_count"))
        .as_u64()
        .is_some_and(|own| own != config.heads.size as u64)
    {
        return Err(refused("rotating only a part of each head is not implemented".into()));
    }
    let window = metadata.get(&format!("{family}.attention.sliding_window")).as_u64();
    if window.is_some_and(|window| (1..config.context as u64).contains(&window)) {
        return Err(refused("a sliding window is not implemented".into()));
    }
    let tokenizer = tokenizer::describe(&metadata).map_err(refused)?.to_string();
    let vocabulary = Vocabulary::new(&tokenizer, config.vocab_size).map_err(refused)?;
    let template =
        template.or(metadata.text("tokenizer.chat_template")).ok_or_else(|| refused(Chat::MISSING.into()))?;
    let [start, end] = ["bos", "eos"].map(|role| metadata.token(role).unwrap_or_default());
    let chat = Chat::new(template, start, end).map_err(refused)?;
    let named_ends =
        ["eos", "eot", "eom"].map(|role| metadata.token_id(role).filter(|_| metadata.token(role).is_some()));
    let end_tokens =
        named_ends.into_iter().chain(TURN_ENDS.map(|end| vocabulary.control_token(end))).flatten().collect();

    let zipped_heads = matches!(family, "llama" | "smollm3").then_some(config.heads.size);
    let checkpoint = tensors::checkpoint(entries, zipped_heads, config.has_qkv_bias)?;
    if checkpoint.0.contains_key(ROTARY_DIVISORS) {
        config.rope.divide(&checkpoint.vector(ROTARY_DIVISORS, config.heads.size / 2)?);
    }
    Ok(Parts { config, vocabulary, chat, end_tokens, checkpoint, settings: [config_text, tokenizer, template.into()] })
}

fn config(metadata: &Metadata, family: &str, entries: &[Entry]) -> Value {
    let own = |key: &str| metadata.get(&format!("{family}.{key}"));
    let mut config: Map<String, Value> = [
        ("hidden_size", "embedding_length"),
        ("intermediate_size", "feed_forward_length"),
        ("num_hidden_layers", "block_count"),
        ("num_attention_heads", "attention.head_count"),
        ("num_key_value_heads", "attention.head_count_kv"),
        ("head_dim", "attention.key_length"),
        ("max_position_embeddings", "context_length"),
        ("rms_norm_eps", "attention.layer_norm_rms_epsilon"),
        ("rope_theta", "rope.freq_base"),
    ]
    .map(|(field, key)| (field.to_owned(), own(key).clone()))
    .into_iter()
    .collect();
    // Older files know only linear scaling, under a key of its own.
    let factor =
        own("rope.scaling.factor").as_f64().or(own("rope.scale_linear").as_f64()).filter(|&factor| factor > 0.0);
    let kind = own("rope.scaling.type").as_str().unwrap_or("linear").to_owned();
    let original = own("rope.scaling.original_context_length");
    let scaling = factor
        .filter(|_| kind != "none")
        .map(|factor| json!({ "rope_type": kind, "factor": factor, "original_max_position_embeddings": original }));
    let entry = |name: &str| entries.iter().find(|entry| entry.name == name);
    let vocab_size = entry("token_embd.weight").and_then(|embedding| embedding.shape.first());
    config.extend([
        ("model_type".into(), json!(family)),
        ("rope_scaling".into(), json!(scaling)),
        ("vocab_size".into(), json!(vocab_size)),
        ("tie_word_embeddings".into(), json!(entry("output.weight").is_none())),
    ]);
    config.into()
}
