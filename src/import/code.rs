//! The part of a reply that is code. As with our own engine, fences, prose and end tokens are not scored.

use std::ops::Range;

use super::reply::Token;

const END_TOKENS: [&str; 7] = ["", "<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|EOT|>", "<end_of_turn>", "</s>"];

/// The code, and the log-probabilities of the tokens that write it.
pub fn extract(mut tokens: &[Token]) -> (String, Vec<f64>) {
    if let [rest @ .., last] = tokens
        && END_TOKENS.iter().any(|end| end.as_bytes() == last.bytes)
    {
        tokens = rest;
    }
    let text: Vec<u8> = tokens.iter().flat_map(|token| token.bytes.iter().copied()).collect();
    let block = first_block(&text);
    let mut end = 0;
    let overlaps = |token: &&Token| {
        let start = end;
        end += token.bytes.len();
        // An empty token is the first part of a character that the next one completes.
        start < block.end && (end > block.start || start == block.start)
    };
    let logprobs = tokens.iter().filter(overlaps).map(|token| token.logprob).collect();
    (String::from_utf8_lossy(&text[block]).into(), logprobs)
}

/// The inside of the first fenced block, or everything if there is no fence.
fn first_block(text: &[u8]) -> Range<usize> {
    let mut offset = 0;
    let mut fences = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let ticks = line.iter().take_while(|&&byte| byte == b'`').count();
        if ticks >= 3 {
            fences.push((offset..offset + line.len(), ticks, line[ticks..].trim_ascii().is_empty()));
        }
        offset += line.len();
    }
    let Some(((first, ticks, is_bare), rest)) = fences.split_first() else { return 0..text.len() };
    // A bare fence after some text, with no partner, closes a block that the prompt opened.
    if *is_bare && rest.len().is_multiple_of(2) && !text[..first.start].trim_ascii().is_empty() {
        return 0..first.start;
    }
    let closing = rest.iter().find(|(_, length, is_bare)| *is_bare && length >= ticks);
    first.end..closing.map_or(text.len(), |(line, ..)| line.start)
}
