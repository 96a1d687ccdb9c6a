//! The part of a reply that is code. As with our own engine, fences, prose and end tokens are not scored.

use std::ops::Range;

use super::reply::Token;

const END_TOKENS: [&str; 7] = ["", "<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|EOT|>", "<end_of_turn>", "</s>"];

const END_OF_THOUGHT: &[u8] = b"</think>";

/// The code, and the tokens that write it.
pub struct Code<'a> {
    pub text: String,
    pub tokens: Vec<&'a Token>,
    pub layout: Layout,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Unfenced,
    OneBlock,
    /// Several blocks, or fences that do not start their lines. The first block is a guess.
    Unclear,
}

pub fn extract(mut tokens: &[Token]) -> Code<'_> {
    if let [rest @ .., last] = tokens
        && END_TOKENS.iter().any(|end| end.as_bytes() == last.bytes)
    {
        tokens = rest;
    }
    let text: Vec<u8> = tokens.iter().flat_map(|token| token.bytes.iter().copied()).collect();
    // A reasoning model may quote the faulty code while it thinks.
    let thought = text.windows(END_OF_THOUGHT.len()).position(|window| window == END_OF_THOUGHT);
    let answer = thought
        .filter(|_| text.trim_ascii_start().starts_with(b"<think>"))
        .map_or(0, |start| start + END_OF_THOUGHT.len());
    let (block, layout) = first_block(&text[answer..]);
    let block = answer + block.start..answer + block.end;
    let mut end = 0;
    let overlaps = |token: &&Token| {
        let start = end;
        end += token.bytes.len();
        // An empty token is the first part of a character that the next one completes.
        start < block.end && (end > block.start || start == block.start)
    };
    let tokens = tokens.iter().filter(overlaps).collect();
    Code { text: String::from_utf8_lossy(&text[block]).into(), tokens, layout }
}

struct Fence {
    line: Range<usize>,
    /// How far into its line it starts.
    column: usize,
    ticks: usize,
    /// It names no language.
    is_bare: bool,
}

/// Lines that end in a run of backticks, and perhaps a language's name.
fn fences(text: &[u8]) -> Vec<Fence> {
    let mut end = 0;
    let fence = |line: &[u8]| {
        end += line.len();
        let column = line.windows(3).position(|window| window == b"```")?;
        let ticks = line[column..].iter().take_while(|&&byte| byte == b'`').count();
        let name = line[column + ticks..].trim_ascii();
        let is_fence = column == 0 || name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+#".contains(byte));
        is_fence.then_some(Fence { line: end - line.len()..end, column, ticks, is_bare: name.is_empty() })
    };
    text.split_inclusive(|&byte| byte == b'\n').filter_map(fence).collect()
}

/// The inside of the first fenced block, or everything if there is no fence.
fn first_block(text: &[u8]) -> (Range<usize>, Layout) {
    let mut fences = fences(text);
    // Beside proper fences, indented ones are part of the code. A lone one may close a block that opened after prose.
    let proper = fences.iter().filter(|fence| fence.column == 0).count();
    if proper > 1 || fences.len() != 2 && proper == 1 {
        fences.retain(|fence| fence.column == 0);
    }
    let Some((first, rest)) = fences.split_first() else { return (0..text.len(), Layout::Unfenced) };
    let layout = if rest.len() > 1 || first.column > 0 { Layout::Unclear } else { Layout::OneBlock };
    // A bare fence after some text, with no partner, closes a block that the prompt opened.
    if first.is_bare && rest.len().is_multiple_of(2) && !text[..first.line.start].trim_ascii().is_empty() {
        return (0..first.line.start + first.column, layout);
    }
    let closing = rest.iter().find(|fence| fence.is_bare && fence.ticks >= first.ticks);
    let end = |fence: &Fence| fence.line.start + text[fence.line.start..][..fence.column].trim_ascii_end().len();
    (first.line.end..closing.map_or(text.len(), end), layout)
}
