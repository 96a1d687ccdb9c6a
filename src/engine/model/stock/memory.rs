//! The memory that this backend takes, and what there is for it.

use candle_core::Device;

use super::setup::Setup;
use crate::engine::decode::Footprint;
use crate::engine::model::checkpoint::Checkpoint;
use crate::engine::model::config::Config;
use crate::engine::model::memory::Headroom;
use crate::support::error::Result;

const FLOAT: usize = size_of::<f32>();
/// Whole blocks of any format.
const WHOLE_BLOCKS: usize = 256;
/// At worst a weight is there in f32 and in f16 at once.
const WIDENED_BYTES: usize = 6;
/// For the kernels that the driver loads on first use, cuBLAS's workspace and the allocator's pool.
const DRIVER_BYTES: u64 = 256 << 20;

impl Setup {
    /// The bytes that a loaded model takes before any request: its weights, and room to widen a slice of them.
    pub fn model_bytes(&self, checkpoint: &Checkpoint) -> Result<u64> {
        // A weight may take a fraction of a bit.
        let weights = checkpoint.memory(|format| (8 * format.bytes(WHOLE_BLOCKS)) as f64 / WHOLE_BLOCKS as f64)?;
        Ok(weights + (WIDENED_BYTES * self.slice_weights) as u64)
    }

    /// What is left for a model of `model_bytes` and its requests. `chosen` is the user's own limit.
    pub fn headroom(&self, model_bytes: u64, chosen: Option<u64>) -> Option<Headroom> {
        if self.device.is_cpu() {
            return Headroom::of_process(chosen);
        }
        let free = free_bytes(&self.device).map(|bytes| bytes.saturating_sub(DRIVER_BYTES));
        let free = free.map(|bytes| Headroom { bytes, limit: "the GPU's free memory" });
        // A request's attention is kept on the host, so requests must fit there too, though the model need not.
        let host = Headroom::of_process(None).map(|host| Headroom { bytes: host.bytes + model_bytes, ..host });
        let chosen = chosen.map(|bytes| Headroom { bytes, limit: "--max-memory" });
        [free, host, chosen].into_iter().flatten().min()
    }

    /// On the device and the host together. `reply_token` does not depend on the backend.
    pub fn footprint(&self, config: &Config, reply_token: usize) -> Footprint {
        let Config { layers, heads, hidden_size, intermediate_size, vocab_size, .. } = *config;
        // Each operation makes a new tensor, and a product in 16 bits has four forms on its way.
        let in_layer = 5 * heads.qkv_width() + 4 * intermediate_size;
        // The logits, and their powers in f32 and in f64.
        let in_head = 4 * vocab_size;
        Footprint {
            position: 2 * FLOAT * layers * heads.key_value * heads.size,
            page: self.page_positions,
            reply_token,
            pair: FLOAT * layers,
            row: FLOAT * (8 * hidden_size + in_layer.max(in_head)),
            // Two forms of one layer's scores, the masks, and the copy of every layer's attention for the host.
            row_position: FLOAT * (2 * heads.query + 4 + layers),
            forks_share: true,
            other: 0,
        }
    }
}

fn free_bytes(device: &Device) -> Option<u64> {
    match device {
        #[cfg(feature = "cuda")]
        Device::Cuda(gpu) => gpu.cuda_stream().context().mem_get_info().ok().map(|(free, _)| free as u64),
        _ => None,
    }
}
