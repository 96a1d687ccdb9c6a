//! The backend on candle's own operations, in f32. It serves CUDA, and is tested on the CPU too.

use candle_core::{D, DType, Device, Tensor};

use super::backend::{Backend, Window};
use super::checkpoint::StoredMatrix;
use crate::decode::Distribution;
use crate::error::Result;

pub struct Stock(pub Device);

impl Backend for Stock {
    type Matrix = Tensor;
    /// Keys and values, each `[kv heads, positions, head size]`.
    type Cache = Option<(Tensor, Tensor)>;

    fn device(&self) -> &Device {
        &self.0
    }

    fn load(&self, stored: &[StoredMatrix]) -> Result<Tensor> {
        let (values, columns) =
            (stored.iter().map(StoredMatrix::read_f32).collect::<Result<Vec<_>>>()?.concat(), stored[0].columns());
        Ok(Tensor::from_vec(values, ((), columns), &self.0)?)
    }

    fn embed(&self, table: &Tensor, tokens: &[u32]) -> Result<Tensor> {
        Ok(table.index_select(&Tensor::new(tokens, &self.0)?, 0)?)
    }

    fn project(&self, input: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        Ok(input.matmul(&matrix.t()?)?)
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        Ok((a + b)?)
    }

    fn rms_norm(&self, input: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor> {
        Ok(candle_nn::ops::rms_norm(input, gain, epsilon)?)
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        Ok(candle_nn::ops::swiglu(gate_up)?)
    }

    fn attend(&self, qkv: &Tensor, cache: &mut Self::Cache, window: &Window) -> Result<(Tensor, Vec<Vec<f32>>)> {
        let (heads, rows) = (window.heads, qkv.dim(0)?);
        let visible = window.position + rows;
        let by_head = qkv.reshape((rows, (), heads.size))?.transpose(0, 1)?;
        let table = |angles: &[f32]| Tensor::from_slice(angles, (rows, heads.size / 2), &self.0);
        let unrotated = by_head.narrow(0, 0, heads.query + heads.key_value)?.contiguous()?.unsqueeze(0)?;
        let rotated =
            candle_nn::rotary_emb::rope(&unrotated, &table(&window.rotary.cos)?, &table(&window.rotary.sin)?)?
                .squeeze(0)?;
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
        let weights =
            candle_nn::ops::softmax_last_dim(&scores.broadcast_add(&self.causal_mask(window.position, rows)?)?)?;
        let mixed = grouped(&weights, visible)?.matmul(&values)?.reshape((heads.query, rows, heads.size))?;
        *cache = Some((keys, values));

        let mut on_reply = vec![Vec::new(); rows];
        if visible > window.reply_start {
            on_reply = weights.narrow(2, window.reply_start, visible - window.reply_start)?.mean(0)?.to_vec2()?;
            for (row, weights) in on_reply.iter_mut().enumerate() {
                weights.truncate((window.position + row + 1).saturating_sub(window.reply_start));
            }
        }
        Ok((mixed.transpose(0, 1)?.reshape((rows, heads.query_width()))?, on_reply))
    }

    fn distributions(&self, logits: &Tensor) -> Result<Vec<Distribution>> {
        let log_totals: Vec<f64> = logits.to_dtype(DType::F64)?.log_sum_exp(D::Minus1)?.to_vec1()?;
        let rows = logits.to_vec2()?.into_iter().zip(log_totals);
        Ok(rows.map(|(logits, log_total)| Distribution { logits, log_total }).collect())
    }
}

impl Stock {
    fn causal_mask(&self, position: usize, rows: usize) -> Result<Tensor> {
        let visible = position + rows;
        let row = |own: usize| (0..visible).map(move |other| if other <= own { 0.0 } else { f32::NEG_INFINITY });
        Ok(Tensor::from_vec((position..visible).flat_map(row).collect(), (rows, visible), &self.0)?)
    }
}
