//! A prompt and a reply, with all that the model has computed for them. A clone is a cheap fork.

use std::sync::Arc;

use super::{Cache, Choice, embedding, rollout};

/// A token of a reply, beside what the model expected there.
#[derive(Debug, Clone, PartialEq)]
pub struct Pick {
    pub token: Choice,
    /// Best first, and at least two.
    pub likeliest: Vec<Choice>,
}

impl Pick {
    /// The likeliest other tokens.
    pub fn rivals(&self) -> impl Iterator<Item = Choice> {
        self.likeliest.iter().copied().filter(|choice| choice.id != self.token.id)
    }
}

/// A finished reply.
#[derive(Debug, Clone, PartialEq)]
pub struct Decoded {
    pub picks: Vec<Pick>,
    /// One mass for each pick.
    pub attention: Vec<f32>,
    pub embedding: Vec<f32>,
    /// The token limit came before the reply's end.
    pub truncated: bool,
}

impl Decoded {
    pub fn ids(&self) -> Vec<u32> {
        self.picks.iter().map(|pick| pick.token.id).collect()
    }
}

/// What stays of a [`super::Step`].
pub(super) struct Observation {
    pub attention: Vec<f32>,
    pub state: Vec<f32>,
}

#[derive(Clone)]
pub struct Sequence {
    /// Holds every token but perhaps the last.
    pub(super) cache: Cache,
    /// The prompt, then the reply.
    pub(super) ids: Vec<u32>,
    pub(super) prompt_length: usize,
    pub(super) picks: Vec<Pick>,
    /// One for the prompt's last token, and one for each token of the reply that has been run.
    pub(super) observations: Vec<Arc<Observation>>,
}

impl Sequence {
    pub(super) fn reply(&self) -> &[u32] {
        &self.ids[self.prompt_length..]
    }

    pub(super) fn cut(&mut self, reply_length: usize) {
        self.ids.truncate(self.prompt_length + reply_length);
        self.picks.truncate(reply_length);
        self.observations.truncate(1 + reply_length);
    }

    pub(super) fn decoded(&self, truncated: bool) -> Decoded {
        let blocks: Vec<&[f32]> = self.observations[1..].iter().map(|seen| seen.attention.as_slice()).collect();
        Decoded {
            picks: self.picks.clone(),
            attention: rollout::attention_mass(&blocks),
            embedding: embedding::embed(self.observations.iter().map(|seen| seen.state.as_slice())),
            truncated,
        }
    }
}
