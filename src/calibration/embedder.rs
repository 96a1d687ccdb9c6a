//! What calibration asks of a sentence embedder, which is handed in so that it needs no engine.

use crate::support::error::Result;

/// The model that every [`Embedder`] runs. Stored rows name it, and stored calibrators depend on it.
pub const SENTENCE_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// Serves local calibrators, for rows that carry only text.
pub trait Embedder: Send + Sync {
    /// Loads the model now, so that a fault shows before other work is done.
    fn prepare(&self) -> Result<()>;

    /// One embedding for each text, in order.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>>;
}
