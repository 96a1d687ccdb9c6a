//! Where a reply could have gone another way.

use crate::decode::Decoded;
use crate::model::Model;
use crate::trace::Branch;

const COMMENT_OPENERS: [&[u8]; 5] = [b"#", b"//", b"/*", b"\"\"\"", b"'''"];

/// The places to force the runner-up, closest call first.
///
/// `is_comment` is asked about byte offsets in the reply. It is `None` where comments count as code.
pub fn closest_calls(model: &Model, reply: &Decoded, is_comment: Option<&dyn Fn(usize) -> bool>) -> Vec<Branch> {
    let text = model.vocabulary.join(reply.tokens.iter().map(|token| token.id));
    let mut offset = 0;
    let mut calls = Vec::new();
    for (index, prediction) in reply.predictions.iter().enumerate() {
        let chosen = model.vocabulary.bytes(prediction.best.id);
        let rival = model.vocabulary.bytes(prediction.runner_up.id);
        let start = offset;
        offset += chosen.len();

        let is_layout = chosen.trim_ascii() == rival.trim_ascii();
        // The same text, cut into other tokens.
        let is_respelling = text[start..].starts_with(rival);
        let gives_up = model.end_tokens.contains(&prediction.runner_up.id) || rival.trim_ascii().starts_with(b"```");
        let concerns_comment = is_comment.is_some_and(|is_comment| {
            is_comment(offset.saturating_sub(1))
                || COMMENT_OPENERS.iter().any(|opener| rival.trim_ascii().starts_with(opener))
        });
        if !(is_layout || is_respelling || gives_up || concerns_comment) {
            calls.push((index, prediction.best.logprob - prediction.runner_up.logprob));
        }
    }
    calls.sort_by(|a, b| a.1.total_cmp(&b.1));
    (1..).zip(calls).map(|(attempt, (token, margin))| Branch { token, margin, attempt }).collect()
}
