//! A GGUF file's tensors, under the names that transformers gives them.

use std::collections::BTreeMap;

use super::header::Entry;
use crate::engine::model::checkpoint::{self, Checkpoint, StoredTensor};
use crate::engine::model::format::Format;
use crate::support::error::{Error, Result};

/// Llama 3's rotary scaling is stored as a divisor for each frequency.
pub const ROTARY_DIVISORS: &str = "rope_freqs.weight";

const MODULES: [(&str, &str); 14] = [
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];

pub fn checkpoint(entries: Vec<Entry>, zipped_heads: Option<usize>, has_qkv_bias: bool) -> Result<Checkpoint> {
    let mut tensors = BTreeMap::new();
    for Entry { name, shape, kind, shard, start } in entries {
        let refused = |reason: String| Error::file(&shard.path, reason);
        // A tensor that we would ignore, such as an expert's or a bias, would make every probability wrong.
        let is_qkv_bias = ["attn_q.bias", "attn_k.bias", "attn_v.bias"].iter().any(|bias| name.ends_with(bias));
        let is_wanted = |_: &String| name.ends_with(".weight") || (has_qkv_bias && is_qkv_bias);
        let own_name = renamed(&name)
            .filter(is_wanted)
            .ok_or_else(|| refused(format!("its tensor `{name}` is not implemented")))?;
        let format = format(kind).map_err(refused)?;
        let size = shard.file.metadata().map_err(|error| refused(error.to_string()))?.len();
        let weights = shape.iter().try_fold(1_usize, |count, &length| count.checked_mul(length));
        let has_whole_blocks = shape.last().is_some_and(|columns| columns.is_multiple_of(format.block().0));
        // No weight is smaller than a bit, and within that bound the count of bytes cannot overflow.
        let weights = weights.filter(|&count| has_whole_blocks && count as u64 / 8 <= size);
        let end = weights.map(|count| start.saturating_add(format.bytes(count) as u64)).filter(|&end| end <= size);
        let end = end.ok_or_else(|| checkpoint::damaged(&shard.path, format!("`{name}` does not fit in the file")))?;
        let zipped_heads = zipped_heads.filter(|_| name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight"));
        let format = Ok(format);
        tensors.insert(
            own_name,
            StoredTensor { shard, bytes: start..end, shape, format, zipped_heads, is_used: false.into() },
        );
    }
    Ok(Checkpoint(tensors))
}

fn renamed(name: &str) -> Option<String> {
    let known = |module: &str| MODULES.iter().find(|(theirs, _)| *theirs == module).map(|(_, ours)| ours);
    match name.split('.').collect::<Vec<_>>()[..] {
        _ if name == ROTARY_DIVISORS => Some(name.into()),
        ["blk", layer, module, part] => Some(format!("model.layers.{layer}.{}.{part}", known(module)?)),
        [module, part] => Some(format!("{}.{part}", known(module)?)),
        _ => None,
    }
}

/// From GGML's number for it.
fn format(kind: u32) -> Result<Format, String> {
    let refused = |name: &str| {
        Err(format!(
            "{name} weights are not implemented; take a file in Q4_K_M, Q8_0, or another format from Q3_K_S up"
        ))
    };
    match kind {
        0 => Ok(Format::F32),
        1 => Ok(Format::F16),
        2 => Ok(Format::Q4_0),
        3 => Ok(Format::Q4_1),
        6 => Ok(Format::Q5_0),
        7 => Ok(Format::Q5_1),
        8 => Ok(Format::Q8_0),
        11 => Ok(Format::Q3K),
        12 => Ok(Format::Q4K),
        13 => Ok(Format::Q5K),
        14 => Ok(Format::Q6K),
        20 => Ok(Format::Iq4Nl),
        23 => Ok(Format::Iq4Xs),
        30 => Ok(Format::Bf16),
        10 => refused("Q2_K"),
        16 | 17 | 22 => refused("IQ2"),
        18 | 21 => refused("IQ3"),
        19 | 29 => refused("IQ1"),
        31..=33 => refused("interleaved Q4_0"),
        34 | 35 => refused("ternary"),
        39 => refused("MXFP4"),
        40 => refused("NVFP4"),
        _ => refused(&format!("type {kind}")),
    }
}
