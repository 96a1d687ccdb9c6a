//! A checkpoint's `config.json`. Whatever would change the arithmetic and is not implemented is refused.

use serde::Deserialize;
use serde_json::Value;

use crate::files;

#[derive(Debug, Clone)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub vocab_size: usize,
    pub layers: usize,
    pub heads: Heads,
    pub context: usize,
    pub norm_epsilon: f32,
    pub rope_theta: f32,
    pub tied_head: bool,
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

/// Defaults are those of transformers' `LlamaConfig`.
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
    rope_parameters: Option<Rope>,
    rope_scaling: Option<Rope>,
    tie_word_embeddings: Option<bool>,
    hidden_act: Option<String>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    quantization_config: Option<Value>,
}

#[derive(Deserialize)]
struct Rope {
    rope_theta: Option<f32>,
    rope_type: Option<String>,
    r#type: Option<String>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        // The family comes first: another family's fields would only give a confusing "missing field".
        match files::parse_json::<Value>(text)?["model_type"].as_str() {
            Some("llama") => {}
            Some(family) => return Err(format!("the `{family}` model family is not implemented; only `llama` is")),
            None => return Err("`model_type` is missing".into()),
        }
        let stored: Stored = files::parse_json(text)?;
        if let Some(feature) = stored.unimplemented_feature() {
            return Err(format!("{feature} is not implemented"));
        }
        let query = stored.num_attention_heads as usize;
        let heads = Heads {
            query,
            key_value: stored.num_key_value_heads.map_or(query, |heads| heads as usize),
            size: stored.head_dim.map_or(stored.hidden_size as usize / query.max(1), |size| size as usize),
        };
        let nested_theta = stored.rope_parameters.as_ref().and_then(|rope| rope.rope_theta);
        let config = Self {
            hidden_size: stored.hidden_size as usize,
            intermediate_size: stored.intermediate_size as usize,
            vocab_size: stored.vocab_size as usize,
            layers: stored.num_hidden_layers as usize,
            heads,
            context: stored.max_position_embeddings.unwrap_or(2048) as usize,
            norm_epsilon: stored.rms_norm_eps.unwrap_or(1e-6),
            rope_theta: nested_theta.or(stored.rope_theta).unwrap_or(10_000.0),
            tied_head: stored.tie_word_embeddings.unwrap_or(false),
        };
        if [config.hidden_size, config.intermediate_size, config.vocab_size, config.layers, query, heads.size]
            .contains(&0)
        {
            return Err("a size or a count is 0".into());
        }
        if !query.is_multiple_of(heads.key_value) {
            return Err(format!("{query} attention heads cannot share {} key-value heads", heads.key_value));
        }
        if !heads.size.is_multiple_of(16) {
            return Err(format!("a head size of {} is not implemented; it must be a multiple of 16", heads.size));
        }
        Ok(config)
    }
}

impl Stored {
    fn unimplemented_feature(&self) -> Option<String> {
        let ropes = [&self.rope_parameters, &self.rope_scaling].into_iter().flatten();
        let mut scalings = ropes.filter_map(|rope| rope.rope_type.as_ref().or(rope.r#type.as_ref()));
        if let Some(scaling) = scalings.find(|scaling| *scaling != "default") {
            Some(format!("`{scaling}` rotary scaling"))
        } else if let Some(activation) = self.hidden_act.as_ref().filter(|activation| *activation != "silu") {
            Some(format!("the `{activation}` activation"))
        } else if self.attention_bias == Some(true) || self.mlp_bias == Some(true) {
            Some("a bias in the attention or the MLP".into())
        } else {
            self.quantization_config.as_ref().map(|_| "a quantized checkpoint".into())
        }
    }
}
