//! Causal attention on the cache's pages where they lie, in f32 under either arithmetic.

use candle_core::{DType, Device, Result, Tensor};

use super::cache::{Cache, Page};
use crate::engine::model::backend::Window;
use crate::engine::model::config::Heads;
use crate::engine::model::rotary::Rotary;

pub struct Tables {
    cos: Tensor,
    sin: Tensor,
    /// 0 where a row may attend, and −∞ elsewhere. A single row needs none.
    mask: Option<Tensor>,
}

impl Tables {
    pub fn new(window: &Window, Rotary { cos, sin }: Rotary, device: &Device) -> Result<Self> {
        let pairs = window.heads.size / 2;
        let rows = cos.len() / pairs;
        // Queries and keys each take half of the scores' scale as they turn, which saves a kernel in every layer.
        let scale = (window.heads.size as f32).powf(-0.25);
        let table = |values: Vec<f32>| {
            Tensor::from_iter(values.into_iter().map(|value| value * scale), device)?.reshape((rows, pairs))
        };
        let mask = || {
            let visible = (window.position + rows) as u32;
            let own = Tensor::arange(window.position as u32, visible, device)?.unsqueeze(1)?;
            own.broadcast_ge(&Tensor::arange(0, visible, device)?)?.to_dtype(DType::F32)?.log()
        };
        Ok(Self { cos: table(cos)?, sin: table(sin)?, mask: (rows > 1).then(mask).transpose()? })
    }

    /// The rotated queries and keys, and the values, each `[heads, rows, head size]`.
    pub fn split(&self, qkv: &Tensor, Heads { query, key_value, size }: Heads) -> Result<[Tensor; 3]> {
        let by_head = qkv.reshape((qkv.dim(0)?, (), size))?.transpose(0, 1)?.contiguous()?;
        let unrotated = by_head.narrow(0, 0, query + key_value)?.unsqueeze(0)?;
        let rotated = candle_nn::rotary_emb::rope(&unrotated, &self.cos, &self.sin)?.squeeze(0)?;
        let values = by_head.narrow(0, query + key_value, key_value)?;
        Ok([rotated.narrow(0, 0, query)?, rotated.narrow(0, query, key_value)?, values])
    }

    /// The heads' results side by side, and the sum of their weights on the reply. `cache` must end with these rows.
    pub fn attend(&self, queries: &Tensor, cache: &Cache, window: &Window) -> Result<(Tensor, Option<Tensor>)> {
        let Window { heads, position, reply_start, observed } = *window;
        let rows = queries.dim(1)?;
        let visible = position + rows;
        let pages = cache.read(visible)?;
        // The query heads that share a key-value head become extra rows, so the cache is not repeated.
        let queries = queries.reshape((heads.key_value, (), heads.size))?;
        let mut scores = score(&queries, &pages)?.reshape((heads.query, rows, visible))?;
        if let Some(mask) = &self.mask {
            scores = scores.broadcast_add(mask)?;
        }
        let weights = candle_nn::ops::softmax_last_dim(&scores)?;
        drop(scores);
        let mixed = mix(&weights.reshape((heads.key_value, (), visible))?, &pages)?;
        let mixed = mixed.reshape((heads.query, rows, heads.size))?.transpose(0, 1)?;

        let mut on_reply = None;
        if visible > reply_start && observed > 0 {
            let own = weights.narrow(1, rows - observed, observed)?;
            on_reply = Some(own.narrow(2, reply_start, visible - reply_start)?.sum(0)?);
        }
        Ok((mixed.reshape((rows, heads.query_width()))?, on_reply))
    }
}

fn score(queries: &Tensor, pages: &[Page]) -> Result<Tensor> {
    let parts = pages.iter().map(|page| queries.matmul(&page.keys.t()?));
    Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 2)
}

fn mix(weights: &Tensor, pages: &[Page]) -> Result<Tensor> {
    let mut first = 0;
    let parts = pages.iter().map(|Page { values, .. }| {
        let count = values.dim(1)?;
        // On CUDA, candle takes gaps between the matrices of a batch, but none between a matrix's rows.
        let own = weights.narrow(2, first, count)?.contiguous()?;
        first += count;
        own.matmul(values)
    });
    parts.reduce(|sum, part| sum? + part?).expect("a pass has a row")
}
