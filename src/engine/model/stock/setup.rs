//! What is settled about the backend before a model is known.

use candle_core::Device;

use crate::engine::model::arithmetic::Arithmetic;

/// Each further page costs five kernels in every layer, and a fork copies the page in which it parts.
const PAGE_POSITIONS: usize = 512;
/// Each slice costs kernels of its own. This is enough for most matrices of a 7B model, but not for its head.
const SLICE_WEIGHTS: usize = 1 << 26;

#[derive(Debug, Clone)]
pub struct Setup {
    pub device: Device,
    pub arithmetic: Arithmetic,
    /// The cache grows by this many positions at a time.
    pub page_positions: usize,
    /// The most weights that are read or widened at a time.
    pub slice_weights: usize,
}

impl Setup {
    pub fn new(device: Device, arithmetic: Arithmetic) -> Self {
        Self { device, arithmetic, page_positions: PAGE_POSITIONS, slice_weights: SLICE_WEIGHTS }
    }
}
