//! Signs that a server did not read the whole prompt, or does not report the model's own probabilities.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::model::Message;
use crate::engine::response::Choice;

/// No server is set up with a context shorter than this, so a smaller count tells nothing.
const SHORTEST_CONTEXT: usize = 250;
/// Contexts come in multiples of this.
const CONTEXT_STEP: usize = 256;
/// A gap between the two likeliest tokens that is narrower than this is mostly rounding.
const TELLING_GAP: f64 = 0.5;

/// Tokenizers cut text at least this finely before they look at their vocabulary.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}+| ?[^\s\p{L}\p{N}]+").expect("the pattern is valid"));

/// Whether the server counted fewer tokens than the prompt can have.
pub fn is_surely_cut(messages: &[Message], counted: usize) -> bool {
    let fewest: usize = messages.iter().map(|message| PIECE.find_iter(message.content).count()).sum();
    counted >= SHORTEST_CONTEXT && 10 * counted < 9 * fewest
}

/// Whether the count is what a full context would give. It may be chance.
pub fn may_be_cut(counted: usize) -> bool {
    counted >= SHORTEST_CONTEXT && (counted + 4) % CONTEXT_STEP <= 4
}

/// Some engines report certainty for every token that they speculated.
pub fn has_lost_probabilities(reply: &Choice) -> bool {
    reply.tokens.len() > 8 && reply.tokens[1..].iter().all(|token| token.logprob == 0.0)
}

/// Whether `sample` reports its probabilities after `temperature`, as SGLang does.
///
/// Until it parts from the greedy reply both have seen the same text, so the gaps between their two likeliest tokens
/// must be the same. Temperature divides them.
pub fn is_tempered(greedy: &Choice, sample: &Choice, temperature: f64) -> bool {
    let shared = greedy.tokens.iter().zip(&sample.tokens).take_while(|(one, other)| one.bytes == other.bytes).count();
    let pairs = greedy.tokens.iter().zip(&sample.tokens).take(shared + 1);
    let gaps = pairs.filter_map(|(one, other)| one.lead.zip(other.lead)).filter(|(plain, _)| *plain >= TELLING_GAP);
    let mut ratios: Vec<f64> = gaps.map(|(plain, sampled)| plain / sampled).collect();
    ratios.sort_by(f64::total_cmp);
    ratios.get(ratios.len() / 2).is_some_and(|ratio| (ratio - temperature).abs() < (temperature - 1.0).abs() / 3.0)
}
