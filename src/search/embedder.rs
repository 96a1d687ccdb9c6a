//! The engine's sentence embedder, in the form that calibration asks for.

use crate::calibration::Embedder;
use crate::engine::model::TextEmbedder;
use crate::support::error::Result;

/// Loads its model on first use.
#[derive(Debug, Clone, Copy)]
pub struct SentenceEmbedder {
    /// Use the cache alone, and download nothing.
    pub offline: bool,
}

impl Embedder for SentenceEmbedder {
    fn prepare(&self) -> Result<()> {
        TextEmbedder::shared(self.offline).map(drop)
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        TextEmbedder::shared(self.offline)?.embed(texts)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_engine_runs_the_model_that_stored_rows_name() {
        assert_eq!(super::TextEmbedder::NAME, crate::calibration::embedder::SENTENCE_MODEL);
    }
}
