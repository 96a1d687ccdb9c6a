//! The keys and values in a GGUF file's header.

use std::collections::HashMap;

use candle_core::quantized::gguf_file::Value as Field;
use serde_json::{Value, json};

pub struct Metadata(pub HashMap<String, Field>);

impl Metadata {
    /// Null where it is missing.
    pub fn get(&self, key: &str) -> Value {
        self.0.get(key).map_or(Value::Null, to_json)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        Some(self.0.get(key)?.to_string().ok()?)
    }

    pub fn list(&self, key: &str) -> &[Field] {
        self.0.get(key).and_then(|field| field.to_vec().ok()).map_or(&[], Vec::as_slice)
    }

    pub fn token_id(&self, role: &str) -> Option<u32> {
        self.get(&format!("tokenizer.ggml.{role}_token_id")).as_u64()?.try_into().ok()
    }

    pub fn token(&self, role: &str) -> Option<&str> {
        Some(self.list("tokenizer.ggml.tokens").get(self.token_id(role)? as usize)?.to_string().ok()?)
    }
}

fn to_json(field: &Field) -> Value {
    match field {
        Field::I32(number) => json!(number),
        Field::F32(number) => json!(number),
        Field::Bool(flag) => json!(flag),
        Field::String(text) => json!(text),
        Field::Array(items) => items.iter().map(to_json).collect(),
        unsigned => json!(unsigned.to_u64().ok()),
    }
}
