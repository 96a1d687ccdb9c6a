//! A chat model's whole reply, of which we wrote no part.

use std::ops::Range;

use super::fences::{self, Block};
use super::{NoEdit, choice, thought, tokens};

/// Some servers leave these in the text.
const END_TOKENS: [&str; 8] =
    ["<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|EOT|>", "<end_of_turn>", "</s>", "<|return|>", "<|end|>"];

pub struct Message<'a> {
    pub text: &'a str,
    /// It hit the token limit.
    pub is_cut_off: bool,
    /// The server took a thought out of it, so what is left is the answer.
    pub is_parted_from_thought: bool,
}

/// The code of a reply whose request is not known.
pub struct Code {
    pub bytes: Range<usize>,
    pub is_cut_off: bool,
    pub is_fenced: bool,
    /// It is one of several blocks.
    pub is_guess: bool,
}

impl Message<'_> {
    /// Without an original there is nothing to apply a patch to, and nothing can be seen to be missing.
    pub fn code(&self) -> Result<Code, NoEdit> {
        let answer = self.answer("")?;
        let text = &self.text[answer.clone()];
        let blocks = fences::blocks(text);
        let is_guess = blocks.len() > 1;
        let block = choice::guess(text, blocks).unwrap_or(Block::unfenced(0..text.len()));
        if text[block.body.clone()].trim().is_empty() {
            return Err(NoEdit::Empty);
        }
        let bytes = answer.start + block.body.start..answer.start + block.body.end;
        Ok(Code { bytes, is_cut_off: self.may_lack_code(&answer, &block), is_fenced: block.is_fenced, is_guess })
    }

    /// The indices of the `tokens` that write these `lines` of the text, each with its bytes. `None` if they do not spell it.
    pub fn tokens_of(&self, tokens: &[&[u8]], lines: &[Range<usize>]) -> Option<Vec<(usize, Range<usize>)>> {
        // Ollama drops the tokens of a thought's tags, so only what follows a thought can be aligned.
        let start = thought::answer(self.text, "").start.min(lines.first()?.start);
        let mut placed = tokens::align(tokens, self.text, start..self.end().max(lines.last()?.end))?;
        // A token that ends a line and opens a fence belongs to the fence.
        placed.retain(|(_, bytes)| {
            let last = bytes.start + self.text.as_bytes()[bytes.clone()].trim_ascii_end().len().saturating_sub(1);
            lines.get(lines.partition_point(|line| line.end <= last)).is_some_and(|line| line.contains(&last))
        });
        Some(placed).filter(|placed| !placed.is_empty())
    }

    /// The bytes that are no thought.
    pub(super) fn answer(&self, original: &str) -> Result<Range<usize>, NoEdit> {
        let is_own_ending = END_TOKENS.iter().any(|token| original.trim_end().ends_with(token));
        let text = if is_own_ending { self.text } else { &self.text[..self.end()] };
        let answer = thought::answer(text, original);
        match text[answer.clone()].trim().is_empty() {
            true if self.is_parted_from_thought || answer.len() < text.len() => Err(NoEdit::OnlyThought),
            true => Err(NoEdit::Empty),
            false => Ok(answer),
        }
    }

    /// The limit does no harm where it only cuts off the talk after the code. But a reply that starts with talk may be
    /// a thought that the template opened, and its block a draft.
    pub(super) fn may_lack_code(&self, answer: &Range<usize>, block: &Block) -> bool {
        let before = &self.text[answer.start..answer.start + block.body.start];
        let is_no_thought = self.is_parted_from_thought
            || answer.start > 0
            || before.trim().lines().count() <= 1 && fences::is_fence(before.trim());
        let has_open_block = fences::blocks(&self.text[answer.clone()]).last().is_some_and(|last| !last.is_closed);
        self.is_cut_off && !(block.is_plainly_closed && is_no_thought && !has_open_block)
    }

    fn end(&self) -> usize {
        END_TOKENS.iter().find_map(|token| self.text.trim_end().strip_suffix(token)).map_or(self.text.len(), str::len)
    }
}
