//! A prompt and a reply, with all that the model has computed for them. A clone is a cheap fork.

use super::{Cache, Choice, Forward, Observation};
use crate::error::Result;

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

#[derive(Clone)]
pub struct Sequence {
    /// Holds every token but perhaps the last.
    pub(super) cache: Cache,
    /// The prompt, then the reply.
    pub(super) ids: Vec<u32>,
    pub(super) prompt_length: usize,
    pub(super) picks: Vec<Pick>,
    /// One for the prompt's last token, and one for each token of the reply that has been run.
    pub(super) observations: Vec<Observation>,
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

    pub(super) fn decoded(&self, model: &dyn Forward, truncated: bool) -> Result<Decoded> {
        let summary = model.summarise(&self.observations)?;
        Ok(Decoded {
            picks: self.picks.clone(),
            attention: summary.attention(),
            embedding: summary.embedding(),
            truncated,
        })
    }
}
