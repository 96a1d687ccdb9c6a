//! The fields of a request that only some servers take.
//!
//! Servers that know them would otherwise think aloud, or take a penalty from the model's generation config. Those
//! that do not either ignore them or refuse the request, and are then asked again with fewer.

use serde_json::{Value, json};

/// OpenAI's newer models want this name for `max_tokens`. Ollama does not know it.
const NEWER_LIMIT: &str = "max_completion_tokens";

#[derive(Debug, Clone, PartialEq)]
pub struct Dialect {
    extras: Vec<(&'static str, Value)>,
    limit: &'static str,
}

impl Default for Dialect {
    fn default() -> Self {
        let extras = vec![
            // vLLM, SGLang and llama.cpp.
            ("chat_template_kwargs", json!({ "enable_thinking": false })),
            // Ollama and OpenAI.
            ("reasoning_effort", json!("none")),
            ("top_k", json!(-1)),
            ("min_p", json!(0.0)),
            ("repetition_penalty", json!(1.0)),
            // llama.cpp's name for the same.
            ("repeat_penalty", json!(1.0)),
        ];
        Self { extras, limit: "max_tokens" }
    }
}

impl Dialect {
    pub fn complete(&self, request: &Value, max_tokens: usize) -> Value {
        let mut request = request.clone();
        request[self.limit] = max_tokens.into();
        self.extras.iter().for_each(|(name, value)| request[name] = value.clone());
        request
    }

    /// What to try after a refusal with this message: without the fields that it names, or else without any.
    pub fn after(&self, refusal: &str) -> Option<Self> {
        let mut next = self.clone();
        next.extras.retain(|(name, _)| !refusal.contains(name));
        if refusal.contains(NEWER_LIMIT) {
            next.limit = NEWER_LIMIT;
        }
        if next == *self {
            next.extras.clear();
        }
        Some(next).filter(|next| next != self)
    }
}
