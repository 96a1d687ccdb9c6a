//! The decoder of the Llama, Qwen and SmolLM families, written once for every backend.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use candle_core::Tensor;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::backend::{Backend, Window};
use super::checkpoint::Checkpoint;
use super::config::{Config, Heads};
use super::rotary::Rotary;
use crate::engine::decode::{Cache, Forward, Observation, Pace, Pass, PassCost, Passed, Step, Summary};
use crate::support::error::{Error, Result};

pub struct Transformer<B: Backend> {
    weights: Weights<B>,
    pool: ThreadPool,
    pace: Mutex<Pace>,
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
    qkv_bias: Option<Tensor>,
    /// `q_norm` and `k_norm`.
    head_norms: Option<[Tensor; 2]>,
    o_proj: B::Matrix,
    post_attention_layernorm: Tensor,
    gate_proj: B::Matrix,
    up_proj: B::Matrix,
    down_proj: B::Matrix,
}

impl<B: Backend> Transformer<B> {
    /// With `threads` at 0, one for each core.
    pub fn load(backend: B, config: &Config, checkpoint: &Checkpoint, threads: usize) -> Result<Self> {
        // On a GPU, more would only contend for its one stream, and widen more slices at once than there is room for.
        let threads = if backend.device().is_cpu() { threads } else { 1 };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Engine(error.to_string()))?;
        let weights = pool.install(|| Weights::load(backend, config, checkpoint))?;
        checkpoint.require_all_used()?;
        Ok(Self { weights, pool, pace: Mutex::default() })
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().expect("no holder panics")
    }
}

impl<B: Backend> Forward for Transformer<B> {
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        let start = Instant::now();
        let rows = passes.iter().map(|pass| pass.tokens.len()).sum();
        let passed = self.pool.install(|| self.weights.forward(passes))?;
        self.pace().note(rows, start.elapsed());
        Ok(passed)
    }

    fn shorten(&self, cache: Cache, length: usize) -> Cache {
        let mut layers: Vec<B::Cache> = cache.into_content();
        layers.iter_mut().for_each(|layer| self.weights.backend.shorten(layer, length));
        Cache::new(layers)
    }

    fn release_memory(&self) {
        self.weights.backend.release_memory();
    }

    fn pass_cost(&self) -> PassCost {
        if self.is_on_gpu() { PassCost::OF_GPU } else { self.pace().pass_cost() }
    }

    fn is_on_gpu(&self) -> bool {
        self.weights.backend.device().is_cuda()
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        self.weights.backend.summarise(observations)
    }
}

/// One sequence's share of a batch. Only attention treats it apart from the others.
struct Share<B: Backend> {
    rows: Range<usize>,
    window: Window,
    tables: B::Tables,
    /// Only if some layers do not rotate.
    unrotated_tables: Option<B::Tables>,
    /// One for each layer.
    caches: Vec<B::Cache>,
    /// One for each layer so far.
    attention: Vec<B::OnReply>,
}

impl<B: Backend> Share<B> {
    fn new(backend: &B, config: &Config, pass: Pass, first_row: usize) -> Result<Self> {
        let Pass { cache, tokens, position, observed, reply_start } = pass;
        let window = Window { heads: config.heads, position, reply_start, observed };
        let tables = backend.tables(&window, config.rope.at(position..position + tokens.len()))?;
        let unrotated = || backend.tables(&window, Rotary::identity(tokens.len(), config.heads.size));
        let unrotated_tables = (!config.unrotated_layers.is_empty()).then(unrotated).transpose()?;
        let mut caches: Vec<B::Cache> = cache.into_content();
        caches.resize_with(config.layers, Default::default);
        let rows = first_row..first_row + tokens.len();
        Ok(Self { rows, window, tables, unrotated_tables, caches, attention: Vec::new() })
    }

    fn attend(&mut self, backend: &B, config: &Config, qkv: &Tensor, layer: usize) -> Result<Tensor> {
        let own = qkv.narrow(0, self.rows.start, self.rows.len())?;
        let unrotated = self.unrotated_tables.as_ref().filter(|_| config.unrotated_layers.contains(&layer));
        let tables = unrotated.unwrap_or(&self.tables);
        let (mixed, on_reply) = backend.attend(&own, &mut self.caches[layer], &self.window, tables)?;
        self.attention.push(on_reply);
        Ok(mixed)
    }

    fn observed_rows(&self) -> Range<u32> {
        (self.rows.end - self.window.observed) as u32..self.rows.end as u32
    }
}

impl<B: Backend> Weights<B> {
    fn load(backend: B, config: &Config, checkpoint: &Checkpoint) -> Result<Self> {
        let Config { hidden_size: hidden, intermediate_size: inner, vocab_size: vocab, heads, .. } = *config;
        let query = heads.query_width();
        let key_value = heads.key_value * heads.size;
        let matrix =
            |prefix: &str, parts: &[(&str, usize)], columns| backend.load(&checkpoint.matrix(prefix, parts, columns)?);
        let qkv = [("q_proj", query), ("k_proj", key_value), ("v_proj", key_value)];
        let tensor = |values: Vec<f32>| -> Result<Tensor> { Ok(Tensor::new(values, backend.device())?) };
        let gain = |module: String, length| tensor(checkpoint.vector(&format!("{module}.weight"), length)?);
        let layer = |index: usize| {
            let at = |module: &str| format!("model.layers.{index}.{module}");
            let bias = |(name, length)| checkpoint.vector(&at(&format!("self_attn.{name}.bias")), length);
            let qkv_bias = || tensor(qkv.map(bias).into_iter().collect::<Result<Vec<_>>>()?.concat());
            let head_norms = || -> Result<_> {
                Ok([gain(at("self_attn.q_norm"), heads.size)?, gain(at("self_attn.k_norm"), heads.size)?])
            };
            Ok(Layer {
                input_layernorm: gain(at("input_layernorm"), hidden)?,
                qkv_proj: matrix(&at("self_attn."), &qkv, hidden)?,
                qkv_bias: config.has_qkv_bias.then(qkv_bias).transpose()?,
                head_norms: config.normalises_heads.then(head_norms).transpose()?,
                o_proj: matrix(&at("self_attn."), &[("o_proj", hidden)], query)?,
                post_attention_layernorm: gain(at("post_attention_layernorm"), hidden)?,
                gate_proj: matrix(&at("mlp."), &[("gate_proj", inner)], hidden)?,
                up_proj: matrix(&at("mlp."), &[("up_proj", inner)], hidden)?,
                down_proj: matrix(&at("mlp."), &[("down_proj", hidden)], inner)?,
            })
        };
        Ok(Self {
            embed_tokens: matrix("model.", &[("embed_tokens", vocab)], hidden)?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            norm: gain("model.norm".into(), hidden)?,
            lm_head: (!config.tied_head).then(|| matrix("", &[("lm_head", vocab)], hidden)).transpose()?,
            config: config.clone(),
            backend,
        })
    }

    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        let mut tokens = Vec::new();
        let mut shares = Vec::<Share<B>>::new();
        for pass in passes {
            let first_row = tokens.len();
            tokens.extend(&pass.tokens);
            shares.push(Share::new(&self.backend, &self.config, pass, first_row)?);
        }
        let states = self.final_states(&tokens, &mut shares)?;
        let mut distributions = Vec::new();
        if let Some(states) = &states {
            let logits = self.backend.project(states, self.lm_head.as_ref().unwrap_or(&self.embed_tokens))?;
            distributions = self.backend.distributions(&logits)?;
        }
        let mut distributions = distributions.into_iter();
        let mut first = 0;
        let passed = |Share { window: Window { observed, .. }, caches, attention, .. }: Share<B>| {
            let observations = match states.as_ref().filter(|_| observed > 0) {
                Some(states) => self.backend.observe(attention, &states.narrow(0, first, observed)?)?,
                None => Vec::new(),
            };
            first += observed;
            let steps = observations.into_iter().zip(&mut distributions);
            let steps = steps.map(|(observation, distribution)| Step { distribution, observation });
            Ok(Passed { cache: Cache::new(caches), steps: steps.collect() })
        };
        shares.into_iter().map(passed).collect()
    }

    /// Each row's queries, keys and values, side by side and not yet rotated.
    fn qkv(&self, x: &Tensor, layer: &Layer<B>) -> Result<Tensor> {
        let ops = &self.backend;
        let epsilon = self.config.norm_epsilon;
        let Heads { query, key_value, size } = self.config.heads;
        let normed = ops.rms_norm(x, &layer.input_layernorm, epsilon)?;
        let qkv = match &layer.qkv_bias {
            Some(bias) => ops.project_onto(&bias.broadcast_left(x.dim(0)?)?.contiguous()?, &normed, &layer.qkv_proj)?,
            None => ops.project(&normed, &layer.qkv_proj)?,
        };
        let Some([q_norm, k_norm]) = &layer.head_norms else { return Ok(qkv) };
        let part = |first: usize, heads: usize| qkv.narrow(1, first * size, heads * size)?.contiguous();
        let normed = |part: Tensor, gain| -> Result<Tensor> {
            Ok(ops.rms_norm(&part.reshape(((), size))?, gain, epsilon)?.reshape(part.shape())?)
        };
        let queries = normed(part(0, query)?, q_norm)?;
        let keys = normed(part(query, key_value)?, k_norm)?;
        Ok(Tensor::cat(&[queries, keys, part(query + key_value, key_value)?], 1)?.contiguous()?)
    }

    /// The normalised states of the observed rows, if there are any.
    fn final_states(&self, tokens: &[u32], shares: &mut [Share<B>]) -> Result<Option<Tensor>> {
        let ops = &self.backend;
        let epsilon = self.config.norm_epsilon;
        let observed: Vec<u32> = shares.iter().flat_map(Share::observed_rows).collect();
        let mut x = ops.embed(&self.embed_tokens, tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let qkv = self.qkv(&x, layer)?;
            let mixed: Vec<Tensor> = shares
                .par_iter_mut()
                .map(|share| share.attend(ops, &self.config, &qkv, index))
                .collect::<Result<_>>()?;
            let mut mixed = Tensor::cat(&mixed, 0)?;
            // Once the last layer's keys and values are cached, only observed rows matter.
            if index + 1 == self.layers.len() && observed.len() < tokens.len() {
                if observed.is_empty() {
                    return Ok(None);
                }
                let rows = Tensor::new(observed.as_slice(), ops.device())?;
                (x, mixed) = (x.index_select(&rows, 0)?, mixed.index_select(&rows, 0)?);
            }
            x = ops.project_onto(&x, &mixed, &layer.o_proj)?;
            let normed = ops.rms_norm(&x, &layer.post_attention_layernorm, epsilon)?;
            let gated = ops.project_gated(&normed, &layer.gate_proj, &layer.up_proj)?;
            x = ops.project_onto(&x, &gated, &layer.down_proj)?;
        }
        ops.rms_norm(&x, &self.norm, epsilon).map(Some)
    }
}
