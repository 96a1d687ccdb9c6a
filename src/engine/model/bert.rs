//! BERT's encoder, for one text without padding. Stored embeddings depend on the order of these operations.

use candle_core::{D, Module, Result, Tensor};
use candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm, linear, ops};
use serde::Deserialize;

/// Fields are named as in `config.json`.
#[derive(Deserialize)]
pub struct Config {
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
}

pub struct Bert {
    words: Tensor,
    /// BERT marks the two texts of a pair. A lone text has the mark of the first.
    first_text: Tensor,
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let table =
            |name, rows| weights.get((rows, config.hidden_size), &format!("embeddings.{name}_embeddings.weight"));
        let layer = |index| Layer::load(&weights.pp(format!("encoder.layer.{index}")), config);
        Ok(Self {
            words: table("word", config.vocab_size)?,
            first_text: table("token_type", config.type_vocab_size)?.get(0)?,
            positions: table("position", config.max_position_embeddings)?,
            norm: layer_norm(config.hidden_size, config.layer_norm_eps, weights.pp("embeddings.LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// The last layer's states, as `[tokens, hidden size]`.
    pub fn states(&self, tokens: &[u32]) -> Result<Tensor> {
        let words = self.words.embedding(&Tensor::new(tokens, self.words.device())?)?;
        let input = (words.broadcast_add(&self.first_text)? + self.positions.narrow(0, 0, tokens.len())?)?;
        self.layers.iter().try_fold(self.norm.forward(&input)?, |states, layer| layer.forward(&states))
    }
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let hidden = config.hidden_size;
        let square = |name| linear(hidden, hidden, weights.pp(name));
        let norm = |name| layer_norm(hidden, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            heads: config.num_attention_heads,
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            attention_output: square("attention.output.dense")?,
            attention_norm: norm("attention.output.LayerNorm")?,
            up: linear(hidden, config.intermediate_size, weights.pp("intermediate.dense"))?,
            down: linear(config.intermediate_size, hidden, weights.pp("output.dense"))?,
            output_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let attended = (self.attend(input)?.apply(&self.attention_output)? + input)?.apply(&self.attention_norm)?;
        (attended.apply(&self.up)?.gelu_erf()?.apply(&self.down)? + attended)?.apply(&self.output_norm)
    }

    /// The heads' results side by side.
    fn attend(&self, input: &Tensor) -> Result<Tensor> {
        let tokens = input.dim(0)?;
        let by_head =
            |part: &Linear| input.apply(part)?.reshape((tokens, self.heads, ()))?.transpose(0, 1)?.contiguous();
        let queries = by_head(&self.query)?;
        let head_size = queries.dim(D::Minus1)?;
        let scores = (queries.matmul(&by_head(&self.key)?.t()?)? / (head_size as f64).sqrt())?;
        ops::softmax(&scores, D::Minus1)?.matmul(&by_head(&self.value)?)?.transpose(0, 1)?.flatten_from(1)
    }
}
