//! A prompt and a reply, with all that the model has computed for them. A clone is a cheap fork.

use std::sync::{Arc, Mutex};

use super::{Cache, Choice, Observation};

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

/// The bulk of a sequence. It follows from the tokens, so it can be dropped when memory is short, and computed again.
#[derive(Clone, Default)]
pub(super) struct Computed {
    /// Holds every token but perhaps the last.
    pub cache: Cache,
    /// One for the prompt's last token, and one for each token of the reply that has been run.
    pub observations: Vec<Observation>,
}

/// Empty once the decoder that filled it has given up its memory.
pub(super) type Slot = Mutex<Option<Computed>>;

#[derive(Clone)]
pub struct Sequence {
    /// The prompt, then the reply.
    pub(super) ids: Vec<u32>,
    pub(super) prompt_length: usize,
    pub(super) picks: Vec<Pick>,
    /// The token that ended the reply, if that is no part of it.
    pub ended_by: Option<Pick>,
    pub(super) slot: Arc<Slot>,
}

impl Sequence {
    pub(super) fn new(prompt: &[u32], slot: Arc<Slot>) -> Self {
        Self { ids: prompt.into(), prompt_length: prompt.len(), picks: Vec::new(), ended_by: None, slot }
    }

    pub(super) fn reply(&self) -> &[u32] {
        &self.ids[self.prompt_length..]
    }

    pub(super) fn cut(&mut self, reply_length: usize) {
        self.ids.truncate(self.prompt_length + reply_length);
        self.picks.truncate(reply_length);
        self.ended_by = None;
    }

    /// Whether a clone keeps what it was forked from.
    pub(super) fn is_fork(&self) -> bool {
        Arc::strong_count(&self.slot) > 1
    }

    pub(super) fn computed(&self) -> Option<Computed> {
        self.slot.lock().expect("no holder panics").clone()
    }

    /// Clones of the sequence keep their computed state.
    pub(super) fn take_computed(&mut self) -> Option<Computed> {
        let computed = self.computed();
        self.slot = Arc::default();
        computed
    }
}
