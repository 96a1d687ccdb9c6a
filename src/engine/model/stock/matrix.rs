//! Weights on the device, in the format of their file.

use candle_core::quantized::{GgmlDType, QStorage, QTensor};
use candle_core::{DType, Device, Result, Tensor};

use crate::engine::model::checkpoint::StoredMatrix;
use crate::engine::model::format::Format;
use crate::support::error;

pub fn ggml_type(format: Format) -> Result<GgmlDType> {
    Ok(match format {
        Format::Bf16 => GgmlDType::BF16,
        Format::F16 => GgmlDType::F16,
        Format::F32 => GgmlDType::F32,
        Format::Q3K => GgmlDType::Q3K,
        Format::Q4_0 => GgmlDType::Q4_0,
        Format::Q4_1 => GgmlDType::Q4_1,
        Format::Q4K => GgmlDType::Q4K,
        Format::Q5_0 => GgmlDType::Q5_0,
        Format::Q5_1 => GgmlDType::Q5_1,
        Format::Q5K => GgmlDType::Q5K,
        Format::Q6K => GgmlDType::Q6K,
        Format::Q8_0 => GgmlDType::Q8_0,
        Format::Iq4Nl | Format::Iq4Xs => {
            candle_core::bail!(
                "{} weights are not implemented on a GPU; use `--device cpu`, or a Q4_K_M file",
                format.name()
            )
        }
    })
}

/// Its slices from top to bottom. They may differ in format.
pub struct Matrix(pub Vec<Slice>);

/// Whole rows. candle can widen a quantized tensor only as a whole, so a matrix is cut as it loads.
pub enum Slice {
    /// On CUDA, a `QTensor` of floats would be widened by way of the host.
    Floats(Tensor),
    Quantized(Box<QTensor>),
}

impl Matrix {
    /// The host holds one slice at a time.
    pub fn load(stored: &[StoredMatrix], slice_weights: usize, device: &Device) -> error::Result<Self> {
        let mut slices = Vec::new();
        for segment in stored {
            // A power of two suits the tensor cores.
            let step = 1 << (slice_weights / segment.columns()).max(1).ilog2();
            for first in (0..segment.rows()).step_by(step) {
                let bytes = segment.read_rows(first..segment.rows().min(first + step))?;
                slices.push(Slice::new(segment.format(), &bytes, segment.columns(), device)?);
            }
        }
        Ok(Self(slices))
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(Slice::rows).sum()
    }

    /// The rows with these indices, in f32.
    pub fn select(&self, indices: &[u32], device: &Device) -> Result<Tensor> {
        let mut sorted = indices.to_vec();
        sorted.sort_unstable();
        let place = |index: u32| sorted.partition_point(|&other| other < index);
        let mut found = Vec::new();
        let mut first = 0;
        for slice in &self.0 {
            let end = first + slice.rows() as u32;
            let own = &sorted[place(first)..place(end)];
            if !own.is_empty() {
                found.push(slice.select(&Tensor::from_iter(own.iter().map(|index| index - first), device)?)?);
            }
            first = end;
        }
        // A GPU would find this out by an assertion, which ends its use for the whole process.
        if let Some(beyond) = sorted.get(place(first)) {
            candle_core::bail!("token {beyond} is beyond the model's {first} tokens");
        }
        let places = Tensor::from_iter(indices.iter().map(|&index| place(index) as u32), device)?;
        Tensor::cat(&found, 0)?.index_select(&places, 0)
    }
}

impl Slice {
    pub fn new(format: Format, bytes: &[u8], columns: usize, device: &Device) -> Result<Self> {
        let shape = [bytes.len() / format.bytes(columns), columns];
        let floats = |dtype| Tensor::from_raw_buffer(bytes, dtype, &shape, device).map(Self::Floats);
        match ggml_type(format)? {
            GgmlDType::BF16 => floats(DType::BF16),
            GgmlDType::F16 => floats(DType::F16),
            GgmlDType::F32 => floats(DType::F32),
            blocks => {
                let storage = QStorage::from_data(bytes.into(), device, blocks)?;
                Ok(Self::Quantized(Box::new(QTensor::new(storage, &shape)?)))
            }
        }
    }

    /// In f32, which rounds nothing.
    pub fn widened(&self) -> Result<Tensor> {
        match self {
            Self::Floats(weights) => weights.to_dtype(DType::F32),
            Self::Quantized(weights) => weights.dequantize(&weights.device()),
        }
    }

    /// Quantized weights become f16, and floats stay as they are.
    pub fn as_floats(&self) -> Result<Tensor> {
        match self {
            Self::Floats(weights) => Ok(weights.clone()),
            Self::Quantized(weights) => weights.dequantize_f16(&weights.device()),
        }
    }

    fn rows(&self) -> usize {
        match self {
            Self::Floats(weights) => weights.dims()[0],
            Self::Quantized(weights) => weights.shape().dims()[0],
        }
    }

    fn select(&self, indices: &Tensor) -> Result<Tensor> {
        match self {
            Self::Floats(weights) => weights.index_select(indices, 0)?.to_dtype(DType::F32),
            Self::Quantized(weights) => weights.embedding(indices),
        }
    }
}
