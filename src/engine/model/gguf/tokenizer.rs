//! The `tokenizer.json` that a GGUF file's tokens and merges stand for.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::metadata::Metadata;

/// GGUF's types of token.
const NORMAL: i64 = 1;
const UNKNOWN: i64 = 2;
const CONTROL: i64 = 3;
const USER_DEFINED: i64 = 4;

/// Llama 3's way to split text, without its start token.
const SMOLLM_3: &str = "smaug-bpe";
const TEKKEN: &str = "tekken";

pub fn describe(metadata: &Metadata) -> Result<Value, String> {
    let texts =
        |key: &str| -> Vec<&str> { metadata.list(key).iter().map(|text| text.as_str().unwrap_or_default()).collect() };
    let tokens = texts("tokenizer.ggml.tokens");
    let types = metadata.list("tokenizer.ggml.token_type");
    let kind = |id: usize| types.get(id).and_then(Value::as_i64).unwrap_or(NORMAL);
    let added = (0..tokens.len()).filter(|&id| [UNKNOWN, CONTROL, USER_DEFINED].contains(&kind(id))).map(|id| {
        json!({
            "id": id, "content": tokens[id], "special": kind(id) != USER_DEFINED,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let vocab: serde_json::Map<_, _> = tokens.iter().zip(0..).map(|(&token, id)| (token.into(), json!(id))).collect();
    let mut tokenizer = json!({ "added_tokens": added.collect::<Value>(), "model": { "type": "BPE", "vocab": vocab } });
    let is_set = |key: &str, default| metadata.get(&format!("tokenizer.ggml.{key}")).as_bool().unwrap_or(default);
    let splitting = metadata.text("tokenizer.ggml.pre").unwrap_or("default");
    let required = |key: &str| {
        Some(metadata.list(key)).filter(|list| !list.is_empty()).ok_or_else(|| format!("its tokenizer lacks `{key}`"))
    };
    let starts_by_default = match metadata.text("tokenizer.ggml.model") {
        Some("gpt2") => {
            let merges = required("tokenizer.ggml.merges").map(|_| texts("tokenizer.ggml.merges"))?;
            tokenizer["model"]["merges"] =
                json!(merges.iter().filter_map(|merge| merge.split_once(' ')).collect::<Vec<_>>());
            tokenizer["model"]["ignore_merges"] =
                (is_llama_3(splitting) || [SMOLLM_3, TEKKEN].contains(&splitting)).into();
            tokenizer["pre_tokenizer"] = json!({ "type": "Sequence", "pretokenizers": splitters(splitting)? });
            tokenizer["decoder"] = byte_level(false);
            is_llama_3(splitting) || splitting == TEKKEN
        }
        Some("llama") => {
            let scores = required("tokenizer.ggml.scores")?.iter().map(|score| score.as_f64().unwrap_or(f64::MIN));
            let scored = scores.zip(&tokens).enumerate().filter(|(id, _)| kind(*id) == NORMAL);
            tokenizer["model"]["merges"] =
                json!(merges_by_score(scored.map(|(_, (score, &token))| (token, score)).collect()));
            tokenizer["model"]["byte_fallback"] = true.into();
            tokenizer["normalizer"] =
                json!(is_set("add_space_prefix", true).then(|| json!({ "type": "Prepend", "prepend": "▁" })));
            tokenizer["decoder"] = json!({ "type": "ByteFallback" });
            true
        }
        other => return Err(format!("its tokenizer, `{}`, is not implemented", other.unwrap_or("none"))),
    };
    if let Some((start, id)) =
        metadata.token("bos").zip(metadata.token_id("bos")).filter(|_| is_set("add_bos_token", starts_by_default))
    {
        let parts =
            json!([{ "SpecialToken": { "id": start, "type_id": 0 } }, { "Sequence": { "id": "A", "type_id": 0 } }]);
        let special = json!({ start: { "id": start, "ids": [id], "tokens": [start] } });
        tokenizer["post_processor"] =
            json!({ "type": "TemplateProcessing", "single": parts, "pair": parts, "special_tokens": special });
    }
    Ok(tokenizer)
}

fn is_llama_3(splitting: &str) -> bool {
    ["llama-bpe", "llama3", "llama-v3"].contains(&splitting)
}

fn byte_level(splits_as_gpt_2: bool) -> Value {
    json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits_as_gpt_2 })
}

/// A file only names the way in which text is split into words. A wrong one would give tokens that the model never saw.
fn splitters(name: &str) -> Result<Vec<Value>, String> {
    let split = |pattern: &str| json!({ "type": "Split", "pattern": { "Regex": pattern }, "behavior": "Isolated", "invert": false });
    let words = |number: &str| {
        split(&format!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        ))
    };
    let digits = json!({ "type": "Digits", "individual_digits": true });
    Ok(match name {
        _ if is_llama_3(name) || name == SMOLLM_3 => vec![words(r"\p{N}{1,3}"), byte_level(false)],
        "qwen2" | "deepseek-r1-qwen" => vec![words(r"\p{N}"), byte_level(false)],
        TEKKEN => {
            let lead = r"[^\r\n\p{L}\p{N}]?";
            let upper = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]";
            let lower = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]";
            let others = r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
            vec![split(&format!("{lead}{upper}*{lower}+|{lead}{upper}+{lower}*|{others}")), byte_level(false)]
        }
        "smollm" => vec![digits, byte_level(true)],
        "deepseek-coder" => {
            let patterns =
                [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u{4e00}-\u{9fa5}\u{800}-\u{4e00}\u{ac00}-\u{d7ff}]+"];
            patterns.map(split).into_iter().chain([digits, byte_level(false)]).collect()
        }
        _ => {
            return Err(format!(
                "its way to split text, `{name}`, is not implemented; convert the model again with a current llama.cpp"
            ));
        }
    })
}

/// SentencePiece joins the two neighbours that make the best-scored token.
fn merges_by_score(mut tokens: Vec<(&str, f64)>) -> Vec<(&str, &str)> {
    let known: HashSet<&str> = tokens.iter().map(|(token, _)| *token).collect();
    tokens.sort_by(|a, b| b.1.total_cmp(&a.1));
    let splits =
        tokens.into_iter().flat_map(|(token, _)| token.char_indices().skip(1).map(|(at, _)| token.split_at(at)));
    splits.filter(|(left, right)| known.contains(left) && known.contains(right)).collect()
}
