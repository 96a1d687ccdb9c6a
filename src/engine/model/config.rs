//! A checkpoint's `config.json`. Whatever would change the arithmetic and is not implemented is refused.

use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::Value;

use super::rotary::{Rope, Scaling};
use crate::support::files;

const LARGEST_HEAD: usize = 256;
const MOST_LAYERS: u32 = 1024;
const LARGEST_VOCABULARY: u32 = 1 << 21;

#[derive(Debug, Clone)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub vocab_size: usize,
    pub layers: usize,
    pub heads: Heads,
    pub context: usize,
    pub norm_epsilon: f32,
    pub rope: Rope,
    /// These layers see no positions.
    pub unrotated_layers: Vec<usize>,
    pub tied_head: bool,
    pub has_qkv_bias: bool,
    /// Queries and keys are normalised, head by head, before they are rotated.
    pub normalises_heads: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Heads {
    pub query: usize,
    pub key_value: usize,
    pub size: usize,
}

impl Heads {
    pub fn query_width(self) -> usize {
        self.query * self.size
    }

    pub fn qkv_width(self) -> usize {
        (self.query + 2 * self.key_value) * self.size
    }
}

/// Defaults are those of transformers.
#[derive(Deserialize)]
struct Stored {
    hidden_size: u32,
    intermediate_size: u32,
    vocab_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: Option<u32>,
    rms_norm_eps: Option<f32>,
    rope_theta: Option<f32>,
    rope_parameters: Option<Scaling>,
    rope_scaling: Option<Scaling>,
    /// Despite its name, 1 means that the layer rotates.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<NonZeroUsize>,
    tie_word_embeddings: Option<bool>,
    hidden_act: Option<String>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    use_sliding_window: Option<bool>,
    partial_rotary_factor: Option<f32>,
    quantization_config: Option<Value>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        // The family comes first: another family's fields would only give a confusing "missing field".
        let whole: Value = files::parse_json(text)?;
        let family = match whole["model_type"].as_str() {
            Some(family @ ("llama" | "qwen2" | "qwen3" | "smollm3")) => family,
            Some(family) => {
                return Err(format!(
                    "the `{family}` model family is not implemented; `llama`, `qwen2`, `qwen3` and `smollm3` are"
                ));
            }
            None => return Err("`model_type` is missing".into()),
        };
        let stored: Stored = files::parse_json(text)?;
        if let Some(feature) = stored.unimplemented_feature() {
            return Err(format!("{feature} is not implemented"));
        }
        let is_smollm3 = family == "smollm3";
        let unrotated_layers = if is_smollm3 { stored.unrotated_layers()? } else { Vec::new() };
        let query = stored.num_attention_heads as usize;
        let usual_size = if family == "qwen3" { 128 } else { stored.hidden_size as usize / query.max(1) };
        let heads = Heads {
            query,
            key_value: stored.num_key_value_heads.map_or(if is_smollm3 { 4 } else { query }, |heads| heads as usize),
            size: stored.head_dim.map_or(usual_size, |size| size as usize),
        };
        if !heads.size.is_multiple_of(16) || heads.size > LARGEST_HEAD {
            let size = heads.size;
            return Err(format!(
                "a head size of {size} is not implemented; it must be a multiple of 16, up to {LARGEST_HEAD}"
            ));
        }
        let context = stored.max_position_embeddings.unwrap_or(if family == "llama" { 2048 } else { 32_768 }) as usize;
        let nested_theta = stored.rope_parameters.as_ref().and_then(|rope| rope.rope_theta);
        let scaling = stored.rope_scaling.or(stored.rope_parameters).unwrap_or_default();
        let theta =
            scaling.rope_theta.or(nested_theta).or(stored.rope_theta).unwrap_or(if is_smollm3 { 2e6 } else { 1e4 });
        let config = Self {
            hidden_size: stored.hidden_size as usize,
            intermediate_size: stored.intermediate_size as usize,
            vocab_size: stored.vocab_size as usize,
            layers: stored.num_hidden_layers as usize,
            heads,
            context,
            norm_epsilon: stored.rms_norm_eps.unwrap_or(1e-6),
            rope: Rope::new(theta, heads.size, context, &scaling)?,
            unrotated_layers,
            has_qkv_bias: family == "qwen2",
            normalises_heads: family == "qwen3",
            tied_head: stored.tie_word_embeddings.unwrap_or(is_smollm3),
        };
        if [config.hidden_size, config.intermediate_size, config.vocab_size, config.layers, query, heads.size]
            .contains(&0)
        {
            return Err("a size or a count is 0".into());
        }
        if !query.is_multiple_of(heads.key_value) {
            return Err(format!("{query} attention heads cannot share {} key-value heads", heads.key_value));
        }
        Ok(config)
    }
}

impl Stored {
    fn unrotated_layers(&self) -> Result<Vec<usize>, String> {
        let layers = 0..self.num_hidden_layers as usize;
        let interval = self.no_rope_layer_interval.map_or(4, NonZeroUsize::get);
        match &self.no_rope_layers {
            Some(rotates) if rotates.len() < layers.len() => Err("`no_rope_layers` leaves out some layers".into()),
            Some(rotates) => Ok(layers.filter(|&layer| rotates[layer] == 0).collect()),
            None => Ok(layers.filter(|layer| (layer + 1).is_multiple_of(interval)).collect()),
        }
    }

    fn unimplemented_feature(&self) -> Option<String> {
        if self.use_sliding_window == Some(true) {
            Some("a sliding window".into())
        } else if let Some(activation) = self.hidden_act.as_ref().filter(|activation| *activation != "silu") {
            Some(format!("the `{activation}` activation"))
        } else if self.attention_bias == Some(true) || self.mlp_bias == Some(true) {
            Some("a bias in the attention or the MLP".into())
        } else if self.partial_rotary_factor.is_some_and(|share| share != 1.0) {
            Some("rotating only a part of each head".into())
        } else if self.num_hidden_layers > MOST_LAYERS {
            Some(format!("a model of more than {MOST_LAYERS} layers"))
        } else if self.vocab_size > LARGEST_VOCABULARY {
            Some(format!("a vocabulary of more than {LARGEST_VOCABULARY} tokens"))
        } else {
            self.quantization_config.as_ref().map(|_| "a quantized checkpoint".into())
        }
    }
}
