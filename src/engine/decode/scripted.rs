//! A stand-in for a model, which writes the replies that a test gives it.

use std::sync::Arc;

use super::{Cache, Distribution, Forward, Observation, Pass, Passed, Seen, Step, Summary};
use crate::support::error::Result;

pub struct Scripted {
    /// The greedy reply first. Each other one falls short by its margin where it leaves the earlier ones.
    replies: Vec<(Vec<u32>, f32)>,
    /// The highest id.
    end: u32,
}

impl Scripted {
    pub const OFF_SCRIPT_MARGIN: f32 = 60.0;

    pub fn new(replies: Vec<(Vec<u32>, f32)>, end: u32) -> Self {
        Self { replies, end }
    }

    fn predict(&self, reply: &[u32]) -> Distribution {
        let matching = self.replies.iter().filter(|(script, _)| script.starts_with(reply));
        let options = matching.map(|(script, margin)| (script.get(reply.len()).copied().unwrap_or(self.end), *margin));
        let options: Vec<_> = options.collect();
        let mut logits = vec![-Self::OFF_SCRIPT_MARGIN; self.end as usize + 1];
        options.iter().rev().for_each(|&(id, margin)| logits[id as usize] = -margin);
        logits[options.first().map_or(self.end, |(id, _)| *id) as usize] = 0.0;
        let total: f64 = logits.iter().map(|&logit| f64::from(logit).exp()).sum();
        Distribution::whole(logits, total.ln())
    }

    fn run(&self, pass: Pass) -> Passed {
        let mut cache: Vec<u32> = pass.cache.into_content();
        assert!(pass.position <= cache.len(), "a pass must continue the cache");
        cache.truncate(pass.position);
        cache.extend(pass.tokens);
        let step = |end: usize| {
            let reply = &cache[pass.reply_start.min(end)..end];
            // Both depend on every token before, so a stale cache or a misplaced step shows.
            let total: u32 = cache[..end].iter().map(|id| id + 1).sum();
            let attention = reply.iter().map(|id| (id + 1) as f32 / total as f32).collect();
            let seen = Seen { attention, state: vec![total as f32, end as f32] };
            Step { distribution: self.predict(reply), observation: Arc::new(seen) }
        };
        let steps = (cache.len() + 1 - pass.observed..=cache.len()).map(step).collect();
        Passed { cache: Cache::new(cache), steps }
    }
}

impl Forward for Scripted {
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        Ok(passes.into_iter().map(|pass| self.run(pass)).collect())
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        Ok(Summary::of_seen(observations))
    }
}
