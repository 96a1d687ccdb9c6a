//! Counts of tokens and passes.

use serde::Serialize;

/// The model's work for one request, abandoned branches included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens of the prompt, cached or not.
    pub prompt_tokens: usize,
    /// Prompt tokens shared with an earlier request, and so not computed again.
    pub cached_tokens: usize,
    /// Tokens that were written or scored.
    pub output_tokens: usize,
    /// Tokens that were guessed ahead, to be verified together.
    pub drafted_tokens: usize,
    /// Drafted tokens that were right.
    pub accepted_tokens: usize,
    /// Forward passes, those over the prompt included.
    pub passes: usize,
}

impl Usage {
    /// Adds the work of another reply to the same prompt.
    pub(crate) fn add(&mut self, reply: Self) {
        self.output_tokens += reply.output_tokens;
        self.drafted_tokens += reply.drafted_tokens;
        self.accepted_tokens += reply.accepted_tokens;
        self.passes += reply.passes;
    }

    /// Adds the work for another prompt.
    pub(crate) fn add_request(&mut self, other: Self) {
        self.add(other);
        self.prompt_tokens += other.prompt_tokens;
        self.cached_tokens += other.cached_tokens;
    }
}
