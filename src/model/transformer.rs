//! The Llama-family decoder, written once for every backend.

use candle_core::Tensor;
use rayon::ThreadPool;

use super::backend::{Backend, Window};
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::rotary::Rotary;
use crate::decode::{Forward, Pass, Step};
use crate::error::{Error, Result};

/// Rows projected to the vocabulary at a time, which bounds the memory for logits.
const LOGIT_ROWS: usize = 24;

pub struct Transformer<B: Backend> {
    weights: Weights<B>,
    caches: Vec<B::Cache>,
    pool: ThreadPool,
}

/// Fields are named as in the checkpoint.
struct Weights<B: Backend> {
    backend: B,
    config: Config,
    embed_tokens: B::Matrix,
    layers: Vec<Layer<B>>,
    norm: Tensor,
    /// `None` where the head is tied to `embed_tokens`.
    lm_head: Option<B::Matrix>,
}

struct Layer<B: Backend> {
    input_layernorm: Tensor,
    qkv_proj: B::Matrix,
    o_proj: B::Matrix,
    post_attention_layernorm: Tensor,
    gate_up_proj: B::Matrix,
    down_proj: B::Matrix,
}

impl<B: Backend> Transformer<B> {
    /// With `threads` at 0, one for each core.
    pub fn load(backend: B, config: &Config, checkpoint: &Checkpoint, threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Engine(error.to_string()))?;
        let weights = pool.install(|| Weights::load(backend, config, checkpoint))?;
        let caches = weights.layers.iter().map(|_| B::Cache::default()).collect();
        Ok(Self { weights, caches, pool })
    }
}

impl<B: Backend> Forward for Transformer<B> {
    fn forward(&mut self, pass: Pass) -> Result<Vec<Step>> {
        self.pool.install(|| self.weights.forward(&mut self.caches, pass))
    }
}

impl<B: Backend> Weights<B> {
    fn load(backend: B, config: &Config, checkpoint: &Checkpoint) -> Result<Self> {
        let Config { hidden_size: hidden, intermediate_size: inner, vocab_size: vocab, heads, .. } = *config;
        let (query, key_value) = (heads.query_width(), heads.key_value * heads.size);
        let matrix =
            |prefix: &str, parts: &[(&str, usize)], columns| backend.load(&checkpoint.matrix(prefix, parts, columns)?);
        let gain =
            |name: String| -> Result<Tensor> { Ok(Tensor::new(checkpoint.vector(&name, hidden)?, backend.device())?) };
        let layer = |index: usize| {
            let at = |module: &str| format!("model.layers.{index}.{module}");
            Ok(Layer {
                input_layernorm: gain(at("input_layernorm"))?,
                qkv_proj: matrix(
                    &at("self_attn."),
                    &[("q_proj", query), ("k_proj", key_value), ("v_proj", key_value)],
                    hidden,
                )?,
                o_proj: matrix(&at("self_attn."), &[("o_proj", hidden)], query)?,
                post_attention_layernorm: gain(at("post_attention_layernorm"))?,
                gate_up_proj: matrix(&at("mlp."), &[("gate_proj", inner), ("up_proj", inner)], hidden)?,
                down_proj: matrix(&at("mlp."), &[("down_proj", hidden)], inner)?,
            })
        };
        Ok(Self {
            embed_tokens: matrix("model.", &[("embed_tokens", vocab)], hidden)?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            norm: gain("model.norm".into())?,
            lm_head: (!config.tied_head).then(|| matrix("", &[("lm_head", vocab)], hidden)).transpose()?,
            config: config.clone(),
            backend,
        })
    }

    fn forward(&self, caches: &mut [B::Cache], pass: Pass) -> Result<Vec<Step>> {
        let (ops, config, rows) = (&self.backend, &self.config, pass.tokens.len());
        let rotary = Rotary::new(config.rope_theta, config.heads.size, pass.position..pass.position + rows);
        let window = Window { heads: config.heads, position: pass.position, reply_start: pass.reply_start, rotary };
        let unobserved = rows - pass.observed;
        let mut attention: Vec<Vec<f32>> = vec![Vec::new(); pass.observed];

        let mut x = ops.embed(&self.embed_tokens, pass.tokens)?;
        for (index, (layer, cache)) in self.layers.iter().zip(caches).enumerate() {
            let qkv = ops.project(&ops.rms_norm(&x, &layer.input_layernorm, config.norm_epsilon)?, &layer.qkv_proj)?;
            let (mut mixed, on_reply) = ops.attend(&qkv, cache, &window)?;
            for (all_layers, weights) in attention.iter_mut().zip(&on_reply[unobserved..]) {
                all_layers.reserve_exact((config.layers - index) * weights.len());
                all_layers.extend(weights);
            }
            // Once the last layer's keys and values are cached, only observed rows matter.
            if index + 1 == config.layers {
                if pass.observed == 0 {
                    return Ok(Vec::new());
                }
                x = x.narrow(0, unobserved, pass.observed)?;
                mixed = mixed.narrow(0, unobserved, pass.observed)?;
            }
            x = ops.add(&x, &ops.project(&mixed, &layer.o_proj)?)?;
            let normed = ops.rms_norm(&x, &layer.post_attention_layernorm, config.norm_epsilon)?;
            let gated = ops.swiglu(&ops.project(&normed, &layer.gate_up_proj)?)?;
            x = ops.add(&x, &ops.project(&gated, &layer.down_proj)?)?;
        }
        self.steps(&ops.rms_norm(&x, &self.norm, config.norm_epsilon)?, &pass.tokens[unobserved..], attention)
    }

    /// Turns the final `states` of `tokens` into predictions.
    fn steps(&self, states: &Tensor, tokens: &[u32], attention: Vec<Vec<f32>>) -> Result<Vec<Step>> {
        let head = self.lm_head.as_ref().unwrap_or(&self.embed_tokens);
        let mut rows = states.to_vec2()?.into_iter().zip(attention);
        let mut steps = Vec::with_capacity(tokens.len());
        for first in (0..tokens.len()).step_by(LOGIT_ROWS) {
            let logits = self.backend.project(&states.narrow(0, first, LOGIT_ROWS.min(tokens.len() - first))?, head)?;
            for (distribution, (state, attention)) in self.backend.distributions(&logits)?.into_iter().zip(&mut rows) {
                let follower_logprob = tokens.get(steps.len() + 1).map(|&id| distribution.logprob(id));
                steps.push(Step { prediction: distribution.prediction()?, follower_logprob, attention, state });
            }
        }
        Ok(steps)
    }
}
