//! The softmax at one position, and the ways to pick a token from it.

use std::cell::OnceCell;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::error::{Error, Result};

/// A token and its natural log-probability under the full softmax, whatever the temperature.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Choice {
    pub id: u32,
    pub logprob: f32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    /// Above 0.
    pub temperature: f64,
    pub top_p: f64,
    pub seed: u64,
}

type Fetch = Box<dyn Fn() -> Result<Vec<f32>> + Send>;

/// Over the whole vocabulary.
pub struct Distribution {
    /// `ln Σ e^logit`
    log_total: f64,
    /// The ids with the highest logits, best first. They spare a fetch.
    leaders: Vec<(u32, f32)>,
    logits: OnceCell<Vec<f32>>,
    fetch: Option<Fetch>,
}

impl Distribution {
    pub fn whole(logits: Vec<f32>, log_total: f64) -> Self {
        Self { log_total, leaders: Vec::new(), logits: logits.into(), fetch: None }
    }

    /// For logits that stay on a device until a question cannot be answered without them.
    pub fn reduced(leaders: Vec<(u32, f32)>, log_total: f64, fetch: Fetch) -> Self {
        Self { log_total, leaders, logits: OnceCell::new(), fetch: Some(fetch) }
    }

    pub fn logits(&self) -> Result<&[f32]> {
        let fetched = self.fetch.iter().find(|_| self.logits.get().is_none()).map(|fetch| fetch()).transpose()?;
        Ok(self.logits.get_or_init(|| fetched.unwrap_or_default()))
    }

    pub fn choice(&self, id: u32) -> Result<Choice> {
        let leader = self.leaders.iter().copied().find(|&(own, _)| own == id);
        leader.map_or_else(|| Ok((id, self.logits()?[id as usize])), Ok).map(|token| self.normalised(token))
    }

    fn normalised(&self, (id, logit): (u32, f32)) -> Choice {
        Choice { id, logprob: (f64::from(logit) - self.log_total).min(0.0) as f32 }
    }

    /// The `count` likeliest tokens, best first. On a tie the lower id wins, as in other engines.
    pub fn likeliest(&self, count: usize) -> Result<Vec<Choice>> {
        if !self.log_total.is_finite() {
            return Err(Error::Engine("the logits are not finite, so the weights are probably damaged".into()));
        }
        if let Some(leaders) = self.leaders.get(..count) {
            return Ok(leaders.iter().map(|&token| self.normalised(token)).collect());
        }
        let mut top = Vec::<(u32, f32)>::with_capacity(count + 1);
        let mut floor = f32::NEG_INFINITY;
        for (id, &logit) in (0..).zip(self.logits()?) {
            if logit > floor {
                top.insert(top.partition_point(|&(_, other)| other >= logit), (id, logit));
                top.truncate(count);
                floor = top.get(count - 1).map_or(floor, |&(_, last)| last);
            }
        }
        Ok(top.into_iter().map(|token| self.normalised(token)).collect())
    }

    /// The draw depends only on the seed and on the token's `index` in the reply, so drafts and batches cannot move it.
    pub fn sample(&self, Sampling { temperature, top_p, seed }: Sampling, index: usize) -> Result<u32> {
        let logits = self.logits()?;
        let top = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let weigh = |&logit: &f32| (f64::from(logit - top) / temperature).exp();
        let mut weights: Vec<(u32, f64)> = (0..).zip(logits.iter().map(weigh)).collect();
        let mut total: f64 = weights.iter().map(|(_, weight)| weight).sum();
        if top_p < 1.0 {
            // Tokens this light sum to less than the tail, so they need no sorting. The favourite weighs 1.
            let lightest = ((1.0 - top_p) * total / weights.len() as f64).min(1.0);
            weights.retain(|&(_, weight)| weight >= lightest);
            weights.sort_by(|a, b| b.1.total_cmp(&a.1));
            weights.truncate(1 + reaching(&weights, top_p * total));
            total = weights.iter().map(|(_, weight)| weight).sum();
        }
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(index as u64);
        Ok(weights[reaching(&weights, (1.0 - random.random::<f64>()) * total)].0)
    }
}

/// The index at which the running sum of `weights` reaches `mass`.
fn reaching(weights: &[(u32, f64)], mass: f64) -> usize {
    let mut sum = 0.0;
    let reaches = |(_, weight): &(u32, f64)| {
        sum += weight;
        sum >= mass
    };
    weights.iter().position(reaches).unwrap_or(weights.len() - 1)
}
