//! The backend on candle's own operations, in f32. It serves CUDA, and is tested on the CPU too.
//!
//! Each copy from a GPU waits for it, so logits, attention and states stay there and are reduced there.

use std::sync::Arc;

use candle_core::{D, DType, Device, Tensor};

use super::backend::{Backend, Window};
use super::checkpoint::StoredMatrix;
use super::rotary::Rotary;
use crate::engine::decode::{self, Distribution, Observation, Summary};
use crate::support::error::Result;

/// The likeliest tokens that are copied back for each row.
const LEADERS: usize = 4;

pub struct Stock(pub Device);

pub struct Tables {
    cos: Tensor,
    sin: Tensor,
    /// 0 where a row may attend, and −∞ elsewhere.
    mask: Tensor,
}

/// The observed rows of one pass.
struct Block {
    /// `[layers, rows, positions of the reply]`, unless the pass ends before the reply.
    attention: Option<Tensor>,
    states: Tensor,
}

/// An [`Observation`].
struct Row {
    block: Arc<Block>,
    index: usize,
}

impl Backend for Stock {
    type Matrix = Tensor;
    /// Keys and values, each `[kv heads, positions, head size]`.
    type Cache = Option<(Tensor, Tensor)>;
    type OnReply = Option<Tensor>;
    type Tables = Tables;

    fn device(&self) -> &Device {
        &self.0
    }

    fn load(&self, stored: &[StoredMatrix]) -> Result<Tensor> {
        let values = stored.iter().map(StoredMatrix::read_f32).collect::<Result<Vec<_>>>()?.concat();
        let columns = stored[0].columns();
        Ok(Tensor::from_vec(values, ((), columns), &self.0)?)
    }

    fn embed(&self, table: &Tensor, tokens: &[u32]) -> Result<Tensor> {
        Ok(table.index_select(&Tensor::new(tokens, &self.0)?, 0)?)
    }

    fn project(&self, input: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        Ok(input.matmul(&matrix.t()?)?)
    }

    fn project_onto(&self, residual: &Tensor, input: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        Ok((residual + self.project(input, matrix)?)?)
    }

    fn project_gated(&self, input: &Tensor, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        Ok((self.project(input, gate)?.silu()? * self.project(input, up)?)?)
    }

    fn rms_norm(&self, input: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor> {
        Ok(candle_nn::ops::rms_norm(input, gain, epsilon)?)
    }

    fn tables(&self, window: &Window, Rotary { cos, sin }: Rotary) -> Result<Tables> {
        let table = |angles| Tensor::from_vec(angles, ((), window.heads.size / 2), &self.0);
        let cos = table(cos)?;
        let sin = table(sin)?;
        let first = window.position as u32;
        let visible = (window.position + cos.dim(0)?) as u32;
        let own = Tensor::arange(first, visible, &self.0)?.unsqueeze(1)?;
        let is_seen = own.broadcast_ge(&Tensor::arange(0, visible, &self.0)?)?;
        Ok(Tables { cos, sin, mask: is_seen.to_dtype(DType::F32)?.log()? })
    }

    fn attend(
        &self,
        qkv: &Tensor,
        cache: &mut Self::Cache,
        window: &Window,
        tables: &Tables,
    ) -> Result<(Tensor, Self::OnReply)> {
        let heads = window.heads;
        let rows = qkv.dim(0)?;
        let visible = window.position + rows;
        let by_head = qkv.reshape((rows, (), heads.size))?.transpose(0, 1)?;
        let unrotated = by_head.narrow(0, 0, heads.query + heads.key_value)?.contiguous()?.unsqueeze(0)?;
        let Tables { cos, sin, mask } = tables;
        let rotated = candle_nn::rotary_emb::rope(&unrotated, cos, sin)?.squeeze(0)?;
        let mut keys = rotated.narrow(0, heads.query, heads.key_value)?;
        let mut values = by_head.narrow(0, heads.query + heads.key_value, heads.key_value)?.contiguous()?;
        if let Some((past_keys, past_values)) = cache.as_ref().filter(|_| window.position > 0) {
            keys = Tensor::cat(&[&past_keys.narrow(1, 0, window.position)?, &keys], 1)?.contiguous()?;
            values = Tensor::cat(&[&past_values.narrow(1, 0, window.position)?, &values], 1)?.contiguous()?;
        }

        // The query heads that share a key-value head become extra rows, so the cache is not repeated.
        let grouped = |tensor: &Tensor, width: usize| tensor.reshape((heads.key_value, (), width));
        let queries = grouped(&rotated.narrow(0, 0, heads.query)?, heads.size)?;
        let scores =
            (queries.matmul(&keys.t()?)? / (heads.size as f64).sqrt())?.reshape((heads.query, rows, visible))?;
        let weights = candle_nn::ops::softmax_last_dim(&scores.broadcast_add(mask)?)?;
        let mixed = grouped(&weights, visible)?.matmul(&values)?.reshape((heads.query, rows, heads.size))?;
        *cache = Some((keys, values));

        let mut on_reply = None;
        if visible > window.reply_start && window.observed > 0 {
            let observed = weights.narrow(1, rows - window.observed, window.observed)?;
            on_reply = Some(observed.narrow(2, window.reply_start, visible - window.reply_start)?.mean(0)?);
        }
        Ok((mixed.transpose(0, 1)?.reshape((rows, heads.query_width()))?, on_reply))
    }

    fn distributions(&self, logits: &Tensor) -> Result<Vec<Distribution>> {
        let mut columns = vec![logits.to_dtype(DType::F64)?.log_sum_exp(D::Minus1)?.unsqueeze(1)?];
        let mut rest = logits.clone();
        let struck = Tensor::full(f32::MIN, (logits.dim(0)?, 1), &self.0)?.contiguous()?;
        for _ in 0..LEADERS {
            let ids = rest.argmax_keepdim(1)?;
            columns.extend([ids.to_dtype(DType::F64)?, logits.gather(&ids, 1)?.to_dtype(DType::F64)?]);
            rest = rest.scatter(&ids, &struck, 1)?;
        }
        let distribution = |(index, numbers): (usize, Vec<f64>)| {
            let leaders = numbers[1..].as_chunks().0.iter().map(|&[id, logit]| (id as u32, logit as f32));
            let mut leaders: Vec<_> = leaders.collect();
            leaders.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            let row = logits.get(index)?;
            // A view would bring the whole pass with it.
            let fetch = move || Ok(row.affine(1.0, 0.0)?.to_vec1()?);
            Ok(Distribution::reduced(leaders, numbers[0], Box::new(fetch)))
        };
        Tensor::cat(&columns, 1)?.to_vec2()?.into_iter().enumerate().map(distribution).collect()
    }

    fn observe(&self, layers: Vec<Self::OnReply>, states: &Tensor) -> Result<Vec<Observation>> {
        let layers: Option<Vec<Tensor>> = layers.into_iter().collect();
        let attention = layers.map(|layers| Tensor::stack(&layers, 0)).transpose()?;
        let block = Arc::new(Block { attention, states: states.clone() });
        Ok((0..states.dim(0)?).map(|index| Arc::new(Row { block: block.clone(), index }) as Observation).collect())
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        let rows: Vec<&Row> = decode::observed(observations);
        let states = runs(&rows).map(|(block, first, count)| block.states.narrow(0, first, count));
        let states = Tensor::cat(&states.collect::<candle_core::Result<Vec<_>>>()?, 0)?;
        Ok(Summary { mass: self.roll_out(&rows[1..])?, pooled: states.to_dtype(DType::F64)?.sum(0)?.to_vec1()? })
    }
}

impl Stock {
    fn roll_out(&self, reply: &[&Row]) -> Result<Vec<f64>> {
        let mut whole = None;
        let mut end = 0;
        for (block, first, count) in runs(reply) {
            let attention = block.attention.as_ref().expect("the row is in the reply");
            end += count;
            let own = attention.narrow(1, first, count)?.narrow(2, 0, end)?.pad_with_zeros(2, 0, reply.len() - end)?;
            let zeros = || Tensor::zeros((own.dim(0)?, reply.len(), reply.len()), DType::F32, &self.0);
            let layers = whole.map_or_else(zeros, Ok)?;
            layers.slice_set(&own.contiguous()?, 1, end - count)?;
            whole = Some(layers);
        }
        let Some(layers) = whole else { return Ok(Vec::new()) };
        let mut mass = Tensor::ones((1, reply.len()), DType::F64, &self.0)?;
        for layer in (0..layers.dim(0)?).rev() {
            mass = ((mass.matmul(&layers.get(layer)?.to_dtype(DType::F64)?)? + mass)? / 2.0)?;
        }
        Ok(mass.squeeze(0)?.to_vec1()?)
    }
}

/// Neighbours from one pass: their block, their first row in it, and their number.
fn runs<'a>(rows: &'a [&Row]) -> impl Iterator<Item = (&'a Block, usize, usize)> {
    rows.chunk_by(|a, b| Arc::ptr_eq(&a.block, &b.block)).map(|run| (&*run[0].block, run[0].index, run.len()))
}
