//! What a pass hands to the decoder. Each copy from a GPU waits for it, so a pass makes three, whatever its rows.

use std::sync::Arc;

use candle_core::{DType, Tensor};

use crate::engine::decode::{Distribution, Observation, Seen};
use crate::support::error::Result;

/// The likeliest tokens that are copied back for each row.
const LEADERS: usize = 4;

/// The logits stay on the device, until a question cannot be answered without them.
pub fn distributions(logits: &Tensor) -> Result<Vec<Distribution>> {
    let mut columns = vec![log_totals(logits)?];
    let mut rest = logits.clone();
    let struck = Tensor::full(f32::MIN, (logits.dim(0)?, 1), logits.device())?.contiguous()?;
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

/// `ln Σ e^logit` for each row. In f32, the sum would lose the many tokens that are far behind.
fn log_totals(logits: &Tensor) -> Result<Tensor> {
    let top = logits.max_keepdim(1)?;
    let terms = logits.broadcast_sub(&top)?.exp()?;
    Ok((terms.to_dtype(DType::F64)?.sum_keepdim(1)?.log()? + top.to_dtype(DType::F64)?)?)
}

/// One for each row of `states`, in main memory. On the device, a kept row would hold the failed draft after it too.
///
/// Each of `layers` is `[rows, positions of the reply]`, summed over `heads`.
pub fn observations(layers: Option<Vec<Tensor>>, states: &Tensor, heads: usize) -> Result<Vec<Observation>> {
    let rows = states.dim(0)?;
    let mut sums = Vec::<f32>::new();
    let mut positions = 0;
    if let Some(stacked) = layers.map(|layers| Tensor::stack(&layers, 0)).transpose()? {
        positions = stacked.dim(2)?;
        sums = stacked.flatten_all()?.to_vec1()?;
    }
    let layers = sums.chunks(1.max(rows * positions));
    let seen = |(row, state): (usize, Vec<f32>)| {
        let visible = (positions + row + 1).saturating_sub(rows);
        let mut attention = Vec::with_capacity(layers.len() * visible);
        for layer in layers.clone() {
            attention.extend(layer[row * positions..][..visible].iter().map(|sum| sum / heads as f32));
        }
        Arc::new(Seen { attention, state }) as Observation
    };
    Ok(states.to_vec2()?.into_iter().enumerate().map(seen).collect())
}
