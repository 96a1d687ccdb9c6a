//! Where replies could have gone another way, closest call first.

use std::rc::Rc;

use crate::calibration::trace::Branch;
use crate::engine::decode::{Choice, Decoded};
use crate::engine::model::Model;
use crate::search::writer::Breadth;

const COMMENT_OPENERS: [&[u8]; 5] = [b"#", b"//", b"/*", b"\"\"\"", b"'''"];
/// Beyond this the model sees no alternative at all, and a forced token is noise.
const WIDEST_MARGIN: f32 = 25.0;

/// A reply that is yet to be written: its parent up to one token, which is forced.
pub struct Fork {
    pub parent: Rc<[u32]>,
    rival: u32,
    pub branch: Branch,
    /// The margin with its handicaps.
    cost: f64,
}

impl Fork {
    pub fn forced(&self) -> Vec<u32> {
        [&self.parent[..self.branch.token], &[self.rival]].concat()
    }
}

/// Each reply offers forks only after its own, so no sequence of tokens is reached twice.
#[derive(Default)]
pub struct Frontier {
    /// The cheapest last.
    forks: Vec<Fork>,
    taken: usize,
}

impl Frontier {
    /// `is_comment` is asked about byte offsets in the reply. It is `None` where comments count as code.
    pub fn extend(
        &mut self,
        model: &Model,
        (reply, own): (&Decoded, Option<&Fork>),
        breadth: Breadth,
        is_comment: Option<&dyn Fn(usize) -> bool>,
    ) {
        let (first, spent, forks) =
            own.map_or((0, 0.0, 1), |Fork { branch, .. }| (branch.token + 1, branch.margin, branch.forks + 1));
        let inherited = own.map_or(0.0, |own| own.cost + breadth.handicap);
        if forks > breadth.forks {
            return;
        }
        let parent: Rc<[u32]> = reply.ids().into();
        let text = model.vocabulary.join(parent.iter().copied());
        let mut end = 0;
        for (token, pick) in reply.picks.iter().enumerate() {
            let start = end;
            let chosen = model.vocabulary.bytes(pick.token.id);
            end += chosen.len();
            let is_real_choice = |rival: &Choice| {
                let other = model.vocabulary.bytes(rival.id);
                let is_layout = chosen.trim_ascii() == other.trim_ascii();
                // The same text, cut into other tokens.
                let is_respelling = text[start..].starts_with(other);
                let gives_up = model.end_tokens.contains(&rival.id) || other.trim_ascii().starts_with(b"```");
                let concerns_comment = is_comment.is_some_and(|is_comment| {
                    is_comment(end.saturating_sub(1))
                        || COMMENT_OPENERS.iter().any(|opener| other.trim_ascii().starts_with(opener))
                });
                token >= first && !(is_layout || is_respelling || gives_up || concerns_comment)
            };
            let starts_line =
                text[..start].iter().rev().take_while(|&&byte| byte != b'\n').all(u8::is_ascii_whitespace);
            for (order, rival) in pick.rivals().take(breadth.rivals).filter(is_real_choice).enumerate() {
                let margin = pick.token.logprob - rival.logprob;
                let cost = inherited + f64::from(margin) + breadth.handicap * (order + usize::from(starts_line)) as f64;
                let branch = Branch { token, margin: spent + margin, attempt: 0, forks };
                self.forks.push(Fork { parent: parent.clone(), rival: rival.id, branch, cost });
            }
        }
        self.forks.retain(|fork| fork.branch.margin < WIDEST_MARGIN);
        self.forks.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    }

    pub fn take(&mut self) -> Option<Fork> {
        let mut fork = self.forks.pop()?;
        self.taken += 1;
        fork.branch.attempt = self.taken;
        Some(fork)
    }
}
