//! A model in one GGUF file, as llama.cpp reads it. It is translated into what transformers would have saved.

mod metadata;
mod tokenizer;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Content;
use serde_json::{Map, Value, json};

use super::chat::Chat;
use super::checkpoint::{self, Checkpoint, Shard, StoredTensor};
use super::config::Config;
use super::format::Format;
use super::parts::Parts;
use super::vocabulary::Vocabulary;
use crate::support::error::{Error, Result};
use metadata::Metadata;

const IMPLEMENTED: &str = "BF16, F16, F32, Q8_0, Q6_K, Q5_0, Q4_K and Q4_0";
const EMBEDDING: &str = "token_embd.weight";
/// Llama 3's rotary scaling is stored as a divisor for each frequency.
const ROTARY_DIVISORS: &str = "rope_freqs.weight";
/// A file may name only the end of a text, though a turn ends with one of these.
const TURN_ENDS: [&str; 5] = ["<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|EOT|>", "<|endoftext|>"];

const MODULES: [(&str, &str); 14] = [
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];

/// candle divides by the alignment, which writers put among the first keys.
const NO_ALIGNMENT: &[u8] = b"general.alignment\x04\0\0\0\0\0\0\0";
const OPENING_BYTES: u64 = 1 << 16;

pub fn open(path: &Path) -> Result<Parts> {
    let refused = |reason: String| Error::file(path, reason);
    let mut file = File::open(path).map_err(|error| Error::file(path, error))?;
    let mut opening = Vec::new();
    (&mut file).take(OPENING_BYTES).read_to_end(&mut opening).map_err(|error| Error::file(path, error))?;
    if !opening.starts_with(b"GGUF") {
        return Err(refused("this is not a GGUF file; for safetensors weights, name their folder".into()));
    }
    if opening.windows(NO_ALIGNMENT.len()).any(|bytes| bytes == NO_ALIGNMENT) {
        return Err(checkpoint::damaged(path, "its alignment is 0"));
    }
    let header = File::open(path).map_err(Into::into).and_then(|file| Content::read(&mut BufReader::new(file)));
    let mut content = header.map_err(|error| match error.to_string().lines().next().unwrap_or_default() {
        cause if cause.contains("unknown dtype") => refused(format!("only {IMPLEMENTED} weights are implemented")),
        cause if cause.contains("version") => refused("its version of GGUF is not implemented; 1 to 3 are".into()),
        cause => checkpoint::damaged(path, cause),
    })?;
    let metadata = Metadata(std::mem::take(&mut content.metadata));
    if metadata.get("split.count").as_u64() > Some(1) {
        return Err(refused("it is one part of several; join them with `llama-gguf-split --merge`".into()));
    }
    let family = metadata.text("general.architecture").unwrap_or_default();
    let config_text = config(&metadata, family, &content).to_string();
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
    let template = metadata.text("tokenizer.chat_template").ok_or_else(|| refused(Chat::MISSING.into()))?;
    let [start, end] = ["bos", "eos"].map(|role| metadata.token(role).unwrap_or_default());
    let chat = Chat::new(template, start, end).map_err(refused)?;
    let named_ends =
        ["eos", "eot", "eom"].map(|role| metadata.token_id(role).filter(|_| metadata.token(role).is_some()));
    let end_tokens =
        named_ends.into_iter().chain(TURN_ENDS.map(|end| vocabulary.control_token(end))).flatten().collect();

    let zipped_heads = matches!(family, "llama" | "smollm3").then_some(config.heads.size);
    let checkpoint = tensors(Shard { path: path.into(), file }, &content, zipped_heads, config.has_qkv_bias)?;
    if checkpoint.0.contains_key(ROTARY_DIVISORS) {
        config.rope.divide(&checkpoint.vector(ROTARY_DIVISORS, config.heads.size / 2)?);
    }
    Ok(Parts { config, vocabulary, chat, end_tokens, checkpoint, settings: [config_text, tokenizer, template.into()] })
}

fn config(metadata: &Metadata, family: &str, content: &Content) -> Value {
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
    .map(|(field, key)| (field.to_owned(), own(key)))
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
    let vocab_size = content.tensor_infos.get(EMBEDDING).and_then(|tensor| tensor.shape.dims().first());
    config.extend([
        ("model_type".into(), json!(family)),
        ("rope_scaling".into(), json!(scaling)),
        ("vocab_size".into(), json!(vocab_size)),
        ("tie_word_embeddings".into(), json!(!content.tensor_infos.contains_key("output.weight"))),
    ]);
    config.into()
}

fn tensors(shard: Shard, content: &Content, zipped_heads: Option<usize>, has_qkv_bias: bool) -> Result<Checkpoint> {
    let shard = Arc::new(shard);
    let mut tensors = BTreeMap::new();
    let refused = |reason: String| Error::file(&shard.path, reason);
    let size = shard.file.metadata().map_err(|error| refused(error.to_string()))?.len();
    for (name, info) in &content.tensor_infos {
        // A tensor that we would ignore, such as an expert's or a bias, would make every probability wrong.
        let is_qkv_bias = ["attn_q.bias", "attn_k.bias", "attn_v.bias"].iter().any(|bias| name.ends_with(bias));
        let is_wanted = |_: &String| name.ends_with(".weight") || (has_qkv_bias && is_qkv_bias);
        let own_name = renamed(name)
            .filter(is_wanted)
            .ok_or_else(|| refused(format!("its tensor `{name}` is not implemented")))?;
        let format = format(info.ggml_dtype).ok_or_else(|| {
            refused(format!("it has {:?} weights, and only {IMPLEMENTED} are implemented", info.ggml_dtype))
        })?;
        let shape = info.shape.dims().to_vec();
        let weights = shape.iter().try_fold(1_usize, |count, &length| count.checked_mul(length));
        let has_whole_blocks = shape.last().is_some_and(|columns| columns.is_multiple_of(format.block().0));
        let start = content.tensor_data_offset.saturating_add(info.offset);
        let weights = weights.filter(|&count| has_whole_blocks && count as u64 / 2 <= size);
        let end = weights.map(|count| start.saturating_add(format.bytes(count) as u64)).filter(|&end| end <= size);
        let end = end.ok_or_else(|| checkpoint::damaged(&shard.path, format!("`{name}` does not fit in the file")))?;
        let zipped_heads = zipped_heads.filter(|_| name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight"));
        tensors.insert(
            own_name,
            StoredTensor {
                shard: shard.clone(),
                bytes: start..end,
                shape,
                format: Ok(format),
                zipped_heads,
                is_used: false.into(),
            },
        );
    }
    Ok(Checkpoint(tensors))
}

fn renamed(name: &str) -> Option<String> {
    let known = |module: &str| MODULES.iter().find(|(theirs, _)| *theirs == module).map(|(_, ours)| ours);
    match name.split('.').collect::<Vec<_>>()[..] {
        _ if name == ROTARY_DIVISORS => Some(name.into()),
        ["blk", layer, module, part] => Some(format!("model.layers.{layer}.{}.{part}", known(module)?)),
        [module, part] => Some(format!("{}.{part}", known(module)?)),
        _ => None,
    }
}

fn format(kind: GgmlDType) -> Option<Format> {
    Some(match kind {
        GgmlDType::BF16 => Format::Bf16,
        GgmlDType::F16 => Format::F16,
        GgmlDType::F32 => Format::F32,
        GgmlDType::Q4_0 => Format::Q4_0,
        GgmlDType::Q4K => Format::Q4K,
        GgmlDType::Q5_0 => Format::Q5_0,
        GgmlDType::Q6K => Format::Q6K,
        GgmlDType::Q8_0 => Format::Q8_0,
        _ => return None,
    })
}
