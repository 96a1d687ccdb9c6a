//! One prompt and the replies decoded from it, over a cache that rolls back.

use serde::Serialize;

use super::draft::Drafter;
use super::{Choice, Forward, Pass, Prediction, Step, embedding, rollout};
use crate::error::Result;

/// Bounds a pass's working memory. Larger passes are no faster for each row.
const MAX_PASS_ROWS: usize = 96;

/// The model's work for one request, abandoned branches included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    pub prompt_tokens: usize,
    /// Prompt tokens shared with the previous request, and so not computed again.
    pub cached_tokens: usize,
    pub output_tokens: usize,
    pub drafted_tokens: usize,
    pub accepted_tokens: usize,
    /// Forward passes, those over the prompt included.
    pub passes: usize,
}

/// Decides where a reply is over.
pub trait Ending {
    /// If the last token of `reply` ends it, how many tokens are kept.
    fn kept(&self, reply: &[u32]) -> Option<usize>;
}

/// A reply, with one entry for each token in every list but `embedding`.
#[derive(Debug, Clone, PartialEq)]
pub struct Decoded {
    pub tokens: Vec<Choice>,
    /// What the model expected where each token stands.
    pub predictions: Vec<Prediction>,
    pub attention: Vec<f32>,
    pub embedding: Vec<f32>,
    /// The token limit came before the reply's end.
    pub truncated: bool,
}

/// Owns a model and remembers what its cache holds.
pub struct Decoder {
    model: Box<dyn Forward>,
    drafting: bool,
    /// The cached tokens: a prompt, then a reply.
    history: Vec<u32>,
    prompt_length: usize,
    /// One step for the prompt's last token and one for each token of the reply.
    steps: Vec<Step>,
    /// One for each token of the reply.
    logprobs: Vec<f32>,
    usage: Usage,
}

impl Decoder {
    pub fn new(model: Box<dyn Forward>, drafting: bool) -> Self {
        let (history, steps, logprobs) = Default::default();
        Self { model, drafting, history, prompt_length: 0, steps, logprobs, usage: Usage::default() }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Starts a request. `prompt` must not be empty.
    pub fn begin(&mut self, prompt: &[u32]) -> Result<()> {
        // The last token always runs: its step predicts the reply's first token.
        let cached = common_prefix(&self.history, &prompt[..prompt.len() - 1]);
        self.history.truncate(cached);
        self.logprobs.clear();
        self.steps.clear();
        self.prompt_length = prompt.len();
        self.usage = Usage { prompt_tokens: prompt.len(), cached_tokens: cached, ..Usage::default() };
        for chunk in prompt[cached..].chunks(MAX_PASS_ROWS) {
            let is_last = self.history.len() + chunk.len() == prompt.len();
            self.steps = self.pass(chunk, usize::from(is_last))?;
            self.history.extend(chunk);
        }
        Ok(())
    }

    /// Measures a reply that is already written.
    pub fn score(&mut self, reply: &[u32]) -> Result<Decoded> {
        self.force(reply)?;
        self.usage.output_tokens += reply.len();
        Ok(self.decoded(false))
    }

    /// Starts the reply with `forced`, then goes on greedily to its end or to `limit` tokens.
    pub fn generate(&mut self, forced: &[u32], limit: usize, ending: &dyn Ending) -> Result<Decoded> {
        // The last forced token shares a pass with the first draft.
        let mut pending = forced.last().copied();
        self.force(&forced[..forced.len().saturating_sub(1)])?;
        let mut drafter = Drafter::default();
        let mut verified = Vec::new().into_iter().peekable();
        let truncated = loop {
            let choice = match pending.take() {
                Some(id) => self.choice_of(id)?,
                None => self.last_step().prediction.best,
            };
            let reply = [self.reply(), &[choice.id]].concat();
            let kept = ending.kept(&reply);
            if let Some(kept) = kept.filter(|&kept| kept < reply.len()) {
                self.roll_back(kept);
                break false;
            }
            if reply.len() > limit {
                break true;
            }
            let step = match verified.next_if(|(id, _)| *id == choice.id) {
                Some((_, step)) => {
                    self.usage.accepted_tokens += 1;
                    step
                }
                None => {
                    let tokens = self.with_draft(choice.id, &mut drafter, limit - reply.len());
                    let mut steps = self.pass(&tokens, tokens.len())?;
                    let step = steps.remove(0);
                    verified = tokens[1..].iter().copied().zip(steps).collect::<Vec<_>>().into_iter().peekable();
                    step
                }
            };
            self.push(choice, step);
            self.usage.output_tokens += 1;
            // A token that ends the reply and is kept still needed its step, for its attention.
            if kept.is_some() {
                break false;
            }
        };
        Ok(self.decoded(truncated))
    }

    /// `id`, followed by at most `room` guessed tokens.
    fn with_draft(&mut self, id: u32, drafter: &mut Drafter, room: usize) -> Vec<u32> {
        let mut tokens = vec![id];
        if self.drafting {
            tokens.extend(drafter.draft(&[&self.history[..], &[id]].concat()).iter().take(room));
            self.usage.drafted_tokens += tokens.len() - 1;
        }
        tokens
    }

    /// Makes `reply` the cached reply, computing only what differs from the present one.
    fn force(&mut self, reply: &[u32]) -> Result<()> {
        let shared = common_prefix(self.reply(), reply);
        self.roll_back(shared);
        for chunk in reply[shared..].chunks(if self.drafting { MAX_PASS_ROWS } else { 1 }) {
            let mut logprob = Some(self.choice_of(chunk[0])?.logprob);
            for (&id, step) in chunk.iter().zip(self.pass(chunk, chunk.len())?) {
                let own = std::mem::replace(&mut logprob, step.follower_logprob);
                self.push(Choice { id, logprob: own.expect("all steps but a pass's last have a follower") }, step);
            }
        }
        Ok(())
    }

    /// `id` as the next token, with its true probability.
    fn choice_of(&mut self, id: u32) -> Result<Choice> {
        let Prediction { best, runner_up } = self.last_step().prediction;
        if let Some(known) = [best, runner_up].into_iter().find(|choice| choice.id == id) {
            return Ok(known);
        }
        // Only two choices are kept for each position, so the last position runs again.
        let position = self.history.len() - 1;
        let tokens = [self.history[position], id];
        self.usage.passes += 1;
        let steps =
            self.model.forward(Pass { tokens: &tokens, position, observed: 2, reply_start: self.prompt_length })?;
        Ok(Choice { id, logprob: steps[0].follower_logprob.expect("a token follows") })
    }

    fn pass(&mut self, tokens: &[u32], observed: usize) -> Result<Vec<Step>> {
        self.usage.passes += 1;
        self.model.forward(Pass { tokens, position: self.history.len(), observed, reply_start: self.prompt_length })
    }

    fn push(&mut self, choice: Choice, step: Step) {
        self.history.push(choice.id);
        self.logprobs.push(choice.logprob);
        self.steps.push(step);
    }

    fn roll_back(&mut self, reply_length: usize) {
        self.history.truncate(self.prompt_length + reply_length);
        self.logprobs.truncate(reply_length);
        self.steps.truncate(1 + reply_length);
    }

    fn reply(&self) -> &[u32] {
        &self.history[self.prompt_length..]
    }

    fn last_step(&self) -> &Step {
        self.steps.last().expect("`begin` leaves the prompt's step")
    }

    fn decoded(&self, truncated: bool) -> Decoded {
        Decoded {
            tokens: self.reply().iter().zip(&self.logprobs).map(|(&id, &logprob)| Choice { id, logprob }).collect(),
            predictions: self.steps[..self.logprobs.len()].iter().map(|step| step.prediction).collect(),
            attention: rollout::attention_mass(&self.steps[1..]),
            embedding: embedding::embed(self.steps.iter().map(|step| step.state.as_slice())),
            truncated,
        }
    }
}

fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
