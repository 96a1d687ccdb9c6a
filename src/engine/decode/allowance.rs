//! The memory that sequences may take together, and what one of them takes.

use super::forward::MAX_PASS_ROWS;
use crate::support::error::{Error, Result};

/// A cache also holds the rest of its last page, and the rows of a draft that failed.
const SPARE_POSITIONS: usize = 128;
/// Each request has a thread, with its stack.
const THREAD_BYTES: usize = 2 << 20;

/// A model's bytes for each part of a sequence.
#[derive(Debug, Clone, Copy, Default)]
pub struct Footprint {
    /// The keys and values of one token.
    pub position: usize,
    /// The positions in a page of the cache, where pages are too large for the spare positions. Otherwise 0.
    pub page: usize,
    /// What is kept of one token of a reply, apart from its attention.
    pub reply_token: usize,
    /// The attention of one token of a reply on another, with what the rollout adds.
    pub pair: usize,
    /// One row of a pass: its logits and activations.
    pub row: usize,
    /// What a row adds for each position that it attends to.
    pub row_position: usize,
    /// Whether a fork shares its parent's cache of the prompt.
    pub forks_share: bool,
    /// What the request needs for its work without the model.
    pub other: usize,
}

impl Footprint {
    pub(super) fn cache(&self, tokens: usize) -> usize {
        self.position * (tokens + SPARE_POSITIONS + self.page)
    }

    /// A sequence between two calls of its decoder.
    pub(super) fn resting(&self, prompt: usize, reply: usize) -> usize {
        self.cache(prompt + reply) + self.reply_token * reply + self.pair * (reply * (reply + 1) / 2)
    }

    /// A sequence during a pass, with the pass's working memory.
    pub fn working(&self, prompt: usize, reply: usize) -> usize {
        let row = self.row + self.row_position * (prompt + reply) + self.pair * reply;
        self.resting(prompt, reply) + MAX_PASS_ROWS * row + THREAD_BYTES + self.other
    }

    /// The part of a fork that its parent pays for. The page in which they part is copied.
    pub(super) fn shared(&self, prompt: usize) -> usize {
        if self.forks_share { self.position * prompt.saturating_sub(self.page) } else { 0 }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    /// For all sequences and cached prompts together.
    pub bytes: usize,
    /// What limits the memory, in words for an error.
    pub limit: &'static str,
    pub footprint: Footprint,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { bytes: usize::MAX, limit: "the address space", footprint: Footprint::default() }
    }
}

impl Allowance {
    /// For a request that needs `other` bytes beside its sequences.
    pub fn beside(self, other: usize) -> Self {
        Self { footprint: Footprint { other, ..self.footprint }, ..self }
    }

    /// Fails for a sequence that would not fit even alone.
    pub fn require(&self, prompt: usize, reply: usize) -> Result<()> {
        let needed = self.footprint.working(prompt, reply);
        if needed <= self.bytes {
            return Ok(());
        }
        let for_file = match self.footprint.other >> 20 {
            0 => String::new(),
            mebibytes => format!(" ({mebibytes} to parse the whole file)"),
        };
        Err(Error::Input(format!(
            "a prompt of {prompt} tokens with a reply of {reply} needs {} MiB of memory{for_file}, and {} leaves {} MiB beside \
             the weights; send less, such as a part of the file with --lines A:B or --function, or allow more memory",
            needed.div_ceil(1 << 20),
            self.limit,
            self.bytes >> 20,
        )))
    }

    /// The longest reply that fits alone after this prompt, up to `most`.
    pub fn longest_reply(&self, prompt: usize, most: usize) -> usize {
        let mut range = 0..most;
        while !range.is_empty() {
            let middle = range.start + range.len().div_ceil(2);
            let fits = self.footprint.working(prompt, middle) <= self.bytes;
            range = if fits { middle..range.end } else { range.start..middle - 1 };
        }
        range.start
    }
}
