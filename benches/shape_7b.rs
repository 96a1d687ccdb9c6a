//! Peak resident memory for random weights in CodeLlama-7B's shape, at Q4_K_M's mix of formats. Linux only.
//!
//!     cargo bench --bench shape_7b

mod common;

use std::fs::File;

use anyhow::Result;
use calibrev::{Case, Options, Reviser};
use candle_core::quantized::gguf_file::{self, Content, Value};
use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use candle_core::{DType, Device, Tensor};

const LAYERS: usize = 32;
const HIDDEN: usize = 4096;
const INNER: usize = 11008;
const HEADS: usize = 32;
const VOCABULARY: usize = 32016;

/// One random row, repeated: quantizing them all would take minutes, and change no size.
fn matrix(rows: usize, columns: usize, format: GgmlDType) -> Result<QTensor> {
    let row = QTensor::quantize(&Tensor::randn(0.0_f32, 0.02, columns, &Device::Cpu)?, format)?;
    Ok(ggml_file::qtensor_from_ggml(format, &row.data()?.repeat(rows), vec![rows, columns], &Device::Cpu)?)
}

fn write(file: &mut File) -> Result<()> {
    let mut metadata = Content::read(&mut File::open("tests/fixtures/families/codellama.gguf")?)?.metadata;
    metadata.retain(|key, _| !key.starts_with("llama.") || key.contains("epsilon"));
    let sizes = [
        ("block_count", LAYERS),
        ("embedding_length", HIDDEN),
        ("feed_forward_length", INNER),
        ("attention.head_count", HEADS),
        ("context_length", 16384),
    ];
    metadata.extend(sizes.map(|(key, size)| (format!("llama.{key}"), Value::U32(size as u32))));

    let both =
        |rows, columns| anyhow::Ok([matrix(rows, columns, GgmlDType::Q4K)?, matrix(rows, columns, GgmlDType::Q6K)?]);
    let square = both(HIDDEN, HIDDEN)?;
    let up = both(INNER, HIDDEN)?;
    let down = both(HIDDEN, INNER)?;
    let head = both(VOCABULARY, HIDDEN)?;
    let gain = QTensor::quantize(&Tensor::ones(HIDDEN, DType::F32, &Device::Cpu)?, GgmlDType::F32)?;
    let outer = [("token_embd", &head[0]), ("output", &head[1]), ("output_norm", &gain)];
    let mut tensors: Vec<_> = outer.map(|(name, tensor)| (format!("{name}.weight"), tensor)).into();
    for layer in 0..LAYERS {
        // Half of the layers keep two matrices at six bits.
        let finer = layer % 2;
        let attention =
            [("attn_q", &square[0]), ("attn_k", &square[0]), ("attn_v", &square[finer]), ("attn_output", &square[0])];
        let others = [
            ("ffn_gate", &up[0]),
            ("ffn_up", &up[0]),
            ("ffn_down", &down[finer]),
            ("attn_norm", &gain),
            ("ffn_norm", &gain),
        ];
        tensors
            .extend(attention.into_iter().chain(others).map(|(name, own)| (format!("blk.{layer}.{name}.weight"), own)));
    }
    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), *tensor)).collect();
    Ok(gguf_file::write(file, &metadata, &tensors)?)
}

fn main() -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    write(file.as_file_mut())?;
    let mut options = Options::default();
    options.model = file.path().display().to_string();
    options.device = calibrev::Device::Cpu;
    let case = Case::new(common::python_file(10));
    let usage = Reviser::new(options)?.score(&case, case.code.replace("= 1", "= 2"))?.usage;
    let [on_disk, peak] =
        [file.as_file().metadata()?.len() as usize, common::peak_bytes()?].map(|bytes| bytes as f64 / 1e9);
    println!(
        "A file of {on_disk:.2} GB, {} tokens: the peak is {peak:.2} GB",
        usage.prompt_tokens + usage.output_tokens
    );
    Ok(())
}
