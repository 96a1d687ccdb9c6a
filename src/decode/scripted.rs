//! A stand-in for a model, which writes the replies that a test gives it.

use super::{Choice, Forward, Pass, Prediction, Step};
use crate::error::Result;

pub struct Scripted {
    /// The greedy reply first. Each other one is the runner-up, by its margin, where it leaves the earlier ones.
    replies: Vec<(Vec<u32>, f32)>,
    end: u32,
    cache: Vec<u32>,
}

impl Scripted {
    pub const OFF_SCRIPT_LOGPROB: f32 = -20.0;

    pub fn new(replies: Vec<(Vec<u32>, f32)>, end: u32) -> Self {
        Self { replies, end, cache: Vec::new() }
    }

    fn predict(&self, reply: &[u32]) -> Prediction {
        let matching = self.replies.iter().filter(|(script, _)| script.starts_with(reply));
        let mut options =
            matching.map(|(script, margin)| (script.get(reply.len()).copied().unwrap_or(self.end), *margin));
        let best = options.next().map_or(self.end, |(id, _)| id);
        let (runner_up, margin) = options.find(|(id, _)| *id != best).unwrap_or((self.end, 10.0));
        let logprob = -(-margin).exp().ln_1p();
        Prediction {
            best: Choice { id: best, logprob },
            runner_up: Choice { id: runner_up, logprob: logprob - margin },
        }
    }
}

impl Forward for Scripted {
    fn forward(&mut self, pass: Pass) -> Result<Vec<Step>> {
        assert!(pass.position <= self.cache.len(), "a pass must continue the cache");
        self.cache.truncate(pass.position);
        self.cache.extend(pass.tokens);
        let step = |end: usize| {
            let reply = &self.cache[pass.reply_start..end];
            let prediction = self.predict(reply);
            let known = |id: &u32| [prediction.best, prediction.runner_up].into_iter().find(|choice| choice.id == *id);
            // Both depend on every token before, so a stale cache or a misplaced step shows.
            let total: u32 = self.cache[..end].iter().map(|id| id + 1).sum();
            Step {
                prediction,
                follower_logprob: self
                    .cache
                    .get(end)
                    .map(|id| known(id).map_or(Self::OFF_SCRIPT_LOGPROB, |choice| choice.logprob)),
                attention: reply.iter().map(|id| (id + 1) as f32 / total as f32).collect(),
                state: vec![total as f32, end as f32],
            }
        };
        Ok((self.cache.len() - pass.observed + 1..=self.cache.len()).map(step).collect())
    }
}
