//! The manifests in `models/`, compiled in.

use std::sync::LazyLock;

use serde::Deserialize;

/// A model that we have tested, at a pinned revision.
#[derive(Deserialize)]
pub struct Manifest {
    pub name: String,
    pub revision: String,
    /// Recognises a copy of this model in a folder.
    pub fingerprint: String,
    pub prompt: Wording,
}

/// The two chat messages of a request.
#[derive(Clone, Deserialize)]
pub struct Wording {
    pub system: String,
    /// With `{code}` and `{instruction}` as placeholders.
    pub user: String,
}

/// The default model comes first.
static MANIFESTS: LazyLock<[Manifest; 3]> = LazyLock::new(|| {
    [
        include_str!("../../models/smollm2-1.7b-instruct.json"),
        include_str!("../../models/smollm2-360m-instruct.json"),
        include_str!("../../models/smollm2-135m-instruct.json"),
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
        MANIFESTS.iter().find(|manifest| manifest.fingerprint == fingerprint)
    }
}
