//! What `revise` and `score` return.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::engine::decode::Usage;
use crate::search::Revision;

/// The answer to one [`Case`](crate::Case).
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// The case's own.
    pub id: Option<String>,
    /// The name of the one that wrote or scored the revisions.
    pub model: String,
    /// The case's own, or `repair`.
    pub task: String,
    /// Best first, and never empty.
    pub revisions: Vec<Revision>,
    /// For all replies together.
    pub usage: Usage,
    /// Reasons to trust a confidence less, or why there is none.
    pub warnings: Vec<String>,
    /// Each revision's `tokens` follow these directly, so that any engine can replay both.
    #[schema(required = false)]
    pub prompt_ids: Vec<u32>,
}

impl Outcome {
    /// As the command line and the server give it: `prompt_ids` and `tokens` only on request.
    pub fn to_json(&self, with_tokens: bool) -> Value {
        let mut value = serde_json::json!(self);
        value.as_object_mut().filter(|_| !with_tokens).map(|fields| fields.shift_remove("prompt_ids"));
        value["revisions"] = self.revisions.iter().map(|revision| revision.to_json(with_tokens)).collect();
        value
    }
}
