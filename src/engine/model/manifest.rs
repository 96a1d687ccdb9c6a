//! The manifests in `models/`, compiled in.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Manifest {
    pub name: String,
    /// Only for a model that we have run with its real weights.
    #[serde(flatten)]
    pub pin: Option<Pin>,
    pub prompt: Wording,
}

#[derive(Deserialize)]
pub struct Pin {
    pub revision: String,
    /// Recognises a copy of this model in a folder.
    pub fingerprint: String,
}

/// The two chat messages of a request.
#[derive(Clone, Deserialize)]
pub struct Wording {
    pub system: String,
    /// With `{code}` and `{instruction}` as placeholders.
    pub user: String,
}

/// The default model comes first.
static MANIFESTS: LazyLock<[Manifest; 10]> = LazyLock::new(|| {
    [
        include_str!("../../../models/smollm2-1.7b-instruct.json"),
        include_str!("../../../models/smollm3-3b.json"),
        include_str!("../../../models/smollm2-360m-instruct.json"),
        include_str!("../../../models/smollm2-135m-instruct.json"),
        include_str!("../../../models/llama-3.1-8b-instruct.json"),
        include_str!("../../../models/codellama-7b-instruct-hf.json"),
        include_str!("../../../models/qwen2.5-7b-instruct.json"),
        include_str!("../../../models/qwen2.5-coder-1.5b-instruct.json"),
        include_str!("../../../models/qwen3-8b.json"),
        include_str!("../../../models/deepseek-coder-6.7b-instruct.json"),
    ]
    .map(|text| serde_json::from_str(text).expect("compiled-in manifests are valid"))
});

impl Manifest {
    pub fn default_model() -> &'static Self {
        &MANIFESTS[0]
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        MANIFESTS.iter().find(|manifest| manifest.name.eq_ignore_ascii_case(name))
    }

    pub fn with_fingerprint(fingerprint: &str) -> Option<&'static Self> {
        MANIFESTS.iter().find(|manifest| manifest.pin.as_ref().is_some_and(|pin| pin.fingerprint == fingerprint))
    }
}
