//! Activations times weights, under either arithmetic. candle's `QMatMul` is not used, since it rounds to 8 bits.

use candle_core::{DType, Result, Tensor};

use super::matrix::{Matrix, Slice};
use crate::engine::model::arithmetic::Arithmetic;

/// Keeps a row of zeros from being divided by zero.
const LEAST_SCALE: f64 = 1e-30;

/// Activations, which are rounded once for all the slices that they meet.
pub struct Input<'a> {
    exact: &'a Tensor,
    rounded: Option<Rounded>,
}

struct Rounded {
    values: Tensor,
    /// `[rows, 1]`: what each row was divided by.
    scales: Option<Tensor>,
}

impl<'a> Input<'a> {
    pub fn new(exact: &'a Tensor) -> Self {
        Self { exact, rounded: None }
    }

    /// `self · matrixᵀ`, in f32.
    pub fn times(&mut self, matrix: &Matrix, arithmetic: Arithmetic) -> Result<Tensor> {
        let part = |slice: &Slice| match arithmetic {
            Arithmetic::Exact => self.exact.matmul(&slice.widened()?.t()?),
            Arithmetic::Fast => self.rounded_times(&slice.as_floats()?),
        };
        Tensor::cat(&matrix.0.iter().map(part).collect::<Result<Vec<_>>>()?, 1)
    }

    fn rounded_times(&mut self, weights: &Tensor) -> Result<Tensor> {
        let rounded = match self.rounded.take() {
            Some(rounded) if rounded.values.dtype() == weights.dtype() => rounded,
            _ => Rounded::new(self.exact, weights.dtype())?,
        };
        let Rounded { values, scales } = self.rounded.insert(rounded);
        let product = product(values, weights)?.to_dtype(DType::F32)?;
        match scales {
            Some(scales) => product.broadcast_mul(scales),
            None => Ok(product),
        }
    }
}

impl Rounded {
    fn new(exact: &Tensor, dtype: DType) -> Result<Self> {
        if dtype != DType::F16 {
            return Ok(Self { values: exact.to_dtype(dtype)?, scales: None });
        }
        // Real models pass f16's limit of 65,504. With no input above 1, no result exceeds the sum of its weights' sizes.
        let scales = (exact.abs()?.max_keepdim(1)? + LEAST_SCALE)?;
        Ok(Self { values: exact.broadcast_div(&scales)?.to_dtype(dtype)?, scales: Some(scales) })
    }
}

/// `values · weightsᵀ`, in the type of both.
fn product(values: &Tensor, weights: &Tensor) -> Result<Tensor> {
    if weights.dtype() == DType::BF16 && weights.device().is_cpu() {
        // candle has no such product on the CPU. This is what it asks of cuBLAS: sum in f32, and round once.
        return product(&values.to_dtype(DType::F32)?, &weights.to_dtype(DType::F32)?)?.to_dtype(DType::BF16);
    }
    values.matmul(&weights.t()?)
}
