//! The keys and values in a GGUF file's header.

use std::collections::HashMap;

use serde_json::Value;

pub struct Metadata(pub HashMap<String, Value>);

impl Metadata {
    /// Null where it is missing.
    pub fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).as_str()
    }

    pub fn list(&self, key: &str) -> &[Value] {
        self.get(key).as_array().map_or(&[], Vec::as_slice)
    }

    pub fn token_id(&self, role: &str) -> Option<u32> {
        self.get(&format!("tokenizer.ggml.{role}_token_id")).as_u64()?.try_into().ok()
    }

    pub fn token(&self, role: &str) -> Option<&str> {
        self.list("tokenizer.ggml.tokens").get(self.token_id(role)? as usize)?.as_str()
    }
}
