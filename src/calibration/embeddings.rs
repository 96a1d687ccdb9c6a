//! Where rows' embeddings come from.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::embedder::{Embedder, SENTENCE_MODEL};
use super::sample::{Evidence, Sample};
use crate::calibration::trace::{Trace, Traces};
use crate::support::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    /// The rows' own `embedding`: the generator's states in our traces, or whatever the user supplied.
    Own,
    /// The sentence embedder's view of `text`.
    Text,
}

impl Space {
    /// A space that holds every sample, or the reason that there is none.
    pub fn shared_by(samples: &[&Sample]) -> Result<Self> {
        let stranger = |space: Self| samples.iter().find(|sample| !space.holds(sample.evidence.trace));
        let (Some(first), Some(_)) = (stranger(Self::Own), stranger(Self::Text)) else {
            return if stranger(Self::Own).is_some() {
                Ok(Self::Text)
            } else {
                same_length(samples).map(|()| Self::Own)
            };
        };
        let any_own = samples.iter().any(|sample| Self::Own.holds(sample.evidence.trace));
        let culprit = if any_own { first } else { stranger(Self::Text).unwrap_or(first) };
        Err(culprit.row.error("a local calibrator needs `embedding` on every row, or `text` on every row"))
    }

    /// Gives an embedding to each row that can have one in this space.
    pub fn fill(self, mut rows: Vec<&mut Evidence>, embedder: &dyn Embedder) -> Result<()> {
        for evidence in &mut rows {
            evidence.embedding = self.stored(evidence.trace).map(Cow::Borrowed);
        }
        rows.retain(|evidence| evidence.embedding.is_none() && self.holds(evidence.trace));
        if !rows.is_empty() {
            let texts: Vec<&str> = rows.iter().filter_map(|evidence| evidence.trace.text.as_deref()).collect();
            let embeddings = embedder.embed(&texts)?;
            rows.into_iter()
                .zip(embeddings)
                .for_each(|(evidence, embedding)| evidence.embedding = Some(embedding.into()));
        }
        Ok(())
    }

    fn holds(self, trace: &Trace) -> bool {
        self.stored(trace).is_some() || (self == Self::Text && trace.text.is_some())
    }

    fn stored(self, trace: &Trace) -> Option<&[f32]> {
        let is_of_text = trace.embedder.as_deref() == Some(SENTENCE_MODEL);
        trace.embedding.as_deref().filter(|_| is_of_text == (self == Self::Text))
    }
}

fn same_length(samples: &[&Sample]) -> Result<()> {
    let length = |sample: &Sample| sample.evidence.trace.embedding.as_ref().map_or(0, Vec::len);
    match samples.iter().find(|sample| length(sample) != length(samples[0])) {
        Some(odd) => Err(odd.row.error(format!(
            "field `embedding`: {} numbers, and the first row has {}",
            length(odd),
            length(samples[0])
        ))),
        None => Ok(()),
    }
}

/// Stores the embedding of `text` in each row that has no embedding, so that later fits need not compute it.
pub fn embed_texts(traces: &mut Traces, embedder: &dyn Embedder) -> Result<()> {
    let mut rows: Vec<&mut Trace> = traces.rows.iter_mut().map(|row| &mut row.trace).collect();
    rows.retain(|trace| trace.embedding.is_none() && trace.text.is_some());
    let texts: Vec<&str> = rows.iter().filter_map(|trace| trace.text.as_deref()).collect();
    let embeddings = embedder.embed(&texts)?;
    for (trace, embedding) in rows.into_iter().zip(embeddings) {
        trace.embedding = Some(embedding);
        trace.embedder = Some(SENTENCE_MODEL.into());
    }
    Ok(())
}
