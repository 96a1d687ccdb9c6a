//! The decoding loop: run the last token and a guess at what follows, then keep as much of the guess as holds.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde::Serialize;

use super::batch::Batcher;
use super::draft::{Drafter, Prices};
use super::pace::TILE;
use super::prefixes::{Prefixes, common_prefix};
use super::{Decoded, Distribution, Forward, Interrupt, Pass, Pick, Sampling, Sequence, Step};
use crate::error::Result;

/// Bounds a pass's working memory. Larger passes are no faster for each row.
const MAX_PASS_ROWS: usize = 96;
/// Beside other requests, a long prompt goes in steps this short, since they all wait for each one.
const CROWDED_PASS_ROWS: usize = 24;
/// There, no row is free, so a guess must be this likely.
const CROWDED_ROW_PRICE: f64 = 0.65;
/// Drafts draw on this many tokens of the latest replies.
const REMEMBERED_TOKENS: usize = 8192;
/// A branch may force any of these but the first.
const LIKELIEST: usize = 4;

/// The model's work for one request, abandoned branches included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Usage {
    /// The cached ones included.
    pub prompt_tokens: usize,
    /// Prompt tokens shared with an earlier request, and so not computed again.
    pub cached_tokens: usize,
    /// Written or scored.
    pub output_tokens: usize,
    /// Guessed ahead, to be verified together.
    pub drafted_tokens: usize,
    /// The guesses that were right.
    pub accepted_tokens: usize,
    /// Forward passes, those over the prompt included.
    pub passes: usize,
}

impl Usage {
    /// Adds the work of another reply to the same prompt.
    pub(crate) fn add(&mut self, reply: Self) {
        self.output_tokens += reply.output_tokens;
        self.drafted_tokens += reply.drafted_tokens;
        self.accepted_tokens += reply.accepted_tokens;
        self.passes += reply.passes;
    }

    /// Adds the work for another prompt.
    pub(crate) fn add_request(&mut self, other: Self) {
        self.add(other);
        self.prompt_tokens += other.prompt_tokens;
        self.cached_tokens += other.cached_tokens;
    }
}

/// Decides where a reply is over.
pub trait Ending {
    /// If the last token of `reply` ends it, how many tokens are kept.
    fn kept(&self, reply: &[u32]) -> Option<usize>;
}

pub type Guide<'a> = &'a dyn Fn(&Distribution) -> Result<u32>;

/// How to write one reply.
#[derive(Clone, Copy)]
pub struct Generation<'a> {
    /// The reply starts with these, which keep their true probabilities.
    pub forced: &'a [u32],
    /// The longest reply.
    pub limit: usize,
    pub ending: &'a dyn Ending,
    /// Greedy if `None`.
    pub sampling: Option<Sampling>,
    /// Picks each token that is not forced, in place of that.
    pub guide: Option<Guide<'a>>,
    /// A reply that this one may resemble. It only feeds the drafts.
    pub resembles: &'a [u32],
    /// How many tokens [`Pick::likeliest`] holds.
    pub likeliest: usize,
    /// Sees each token as it is picked, even one that the ending will cut.
    pub watch: Option<&'a dyn Fn(&Pick)>,
}

impl<'a> Generation<'a> {
    pub fn greedy(limit: usize, ending: &'a dyn Ending) -> Self {
        Self {
            forced: &[],
            limit,
            ending,
            sampling: None,
            guide: None,
            resembles: &[],
            likeliest: LIKELIEST,
            watch: None,
        }
    }
}

struct AfterTokens(usize);

impl Ending for AfterTokens {
    fn kept(&self, reply: &[u32]) -> Option<usize> {
        (reply.len() >= self.0).then_some(self.0)
    }
}

/// A model, with what it has read and written lately. Any number of requests can use one.
pub struct Engine {
    model: Arc<dyn Forward>,
    /// Stands in for the model once the engine is shared.
    batcher: OnceLock<Batcher>,
    drafting: bool,
    prefixes: Mutex<Prefixes>,
    replies: Mutex<VecDeque<u32>>,
}

impl Engine {
    pub fn new(model: Box<dyn Forward>, drafting: bool) -> Self {
        let (batcher, replies) = Default::default();
        Self { model: model.into(), batcher, drafting, prefixes: Mutex::new(Prefixes::new(0)), replies }
    }

    /// From now on, the passes of concurrent requests run together.
    pub fn share(&self) -> Result<()> {
        if self.batcher.get().is_none() {
            self.batcher.set(Batcher::new(self.model.clone())?).ok();
        }
        Ok(())
    }

    /// Keeps this many tokens of recent requests. Without it, a request can reuse only the one before.
    pub fn cache_up_to(&self, tokens: usize) {
        *self.prefixes() = Prefixes::new(tokens);
    }

    pub fn decoder(&self, interrupt: Interrupt) -> Decoder<'_> {
        Decoder { engine: self, interrupt, usage: Usage::default() }
    }

    pub fn is_alive(&self) -> bool {
        self.model().is_alive()
    }

    pub fn forget_prompts(&self) {
        self.prefixes().clear();
        self.replies().clear();
    }

    fn model(&self) -> &dyn Forward {
        self.batcher.get().map_or(&*self.model, |batcher| batcher)
    }

    fn prefixes(&self) -> MutexGuard<'_, Prefixes> {
        self.prefixes.lock().expect("no holder panics")
    }

    fn replies(&self) -> MutexGuard<'_, VecDeque<u32>> {
        self.replies.lock().expect("no holder panics")
    }

    fn remember_reply(&self, tokens: &[u32]) {
        let mut replies = self.replies();
        replies.extend(tokens);
        let excess = replies.len().saturating_sub(REMEMBERED_TOKENS);
        replies.drain(..excess);
    }

    fn prices(&self) -> Prices {
        let tile = self.model().tile_cost();
        Prices { tile, row: if self.model().is_crowded() { CROWDED_ROW_PRICE } else { tile / TILE as f64 } }
    }

    fn pass_rows(&self) -> usize {
        if self.model().is_crowded() { CROWDED_PASS_ROWS } else { MAX_PASS_ROWS }
    }
}

/// One request's use of an [`Engine`].
pub struct Decoder<'a> {
    engine: &'a Engine,
    pub interrupt: Interrupt,
    pub usage: Usage,
}

impl Decoder<'_> {
    /// A sequence with no reply yet. `prompt` must not be empty.
    pub fn read(&mut self, prompt: &[u32]) -> Result<Sequence> {
        // The last token runs with the first draft, since its step predicts the reply's first token.
        let known = &prompt[..prompt.len() - 1];
        let (cache, mut position) = self.engine.prefixes().longest(known);
        self.usage.prompt_tokens += prompt.len();
        self.usage.cached_tokens += position;
        let (picks, observations) = Default::default();
        let mut sequence = Sequence { cache, ids: prompt.into(), prompt_length: prompt.len(), picks, observations };
        while position < known.len() {
            let chunk = &known[position..known.len().min(position + self.engine.pass_rows())];
            self.pass(&mut sequence, position, chunk, 0)?;
            position += chunk.len();
        }
        self.engine.prefixes().remember(known, &sequence.cache);
        Ok(sequence)
    }

    /// Keeps a finished reply cached too, for a conversation that may go on from it.
    pub fn remember(&self, sequence: &Sequence) {
        self.engine.prefixes().remember(&sequence.ids, &sequence.cache);
    }

    /// Measures a reply that is already written.
    pub fn score(&mut self, sequence: Sequence, reply: &[u32]) -> Result<(Decoded, Sequence)> {
        let ending = AfterTokens(reply.len());
        self.generate(sequence, Generation { forced: reply, ..Generation::greedy(reply.len(), &ending) })
    }

    /// Writes a reply in place of the sequence's own, of which it keeps what `forced` repeats.
    pub fn generate(&mut self, mut sequence: Sequence, how: Generation) -> Result<(Decoded, Sequence)> {
        let shared = common_prefix(sequence.reply(), &how.forced[..how.forced.len().saturating_sub(1)]);
        sequence.cut(shared);
        // No distribution is kept, so the last token runs again. One more row costs next to nothing.
        sequence.observations.truncate(shared);
        let earlier = self.engine.replies().iter().copied().collect();
        let mut drafter = Drafter::new(earlier, how.resembles, how.forced.len());
        let mut is_over = false;
        let truncated = 'reply: loop {
            let guess = if is_over { Vec::new() } else { self.guess(&sequence, &how, &mut drafter) };
            let position = sequence.ids.len() - 1;
            let tokens = [&sequence.ids[position..], &guess].concat();
            let steps = self.pass(&mut sequence, position, &tokens, tokens.len())?;
            for (row, Step { distribution, observation }) in steps.into_iter().enumerate() {
                sequence.observations.push(observation);
                // A token that ends the reply and is kept still needed its step, for its attention.
                if is_over {
                    break 'reply false;
                }
                let (index, likeliest) = (sequence.picks.len(), distribution.likeliest(how.likeliest.max(2))?);
                let forced = how.forced.get(index).copied();
                let id = match (forced, how.guide, how.sampling) {
                    (Some(id), ..) => id,
                    (_, Some(guide), _) => guide(&distribution)?,
                    (.., Some(sampling)) => distribution.sample(sampling, index)?,
                    _ => likeliest[0].id,
                };
                sequence.ids.push(id);
                match how.ending.kept(sequence.reply()) {
                    Some(kept) if kept <= index => {
                        sequence.cut(kept);
                        break 'reply false;
                    }
                    _ if index == how.limit => {
                        sequence.cut(index);
                        break 'reply true;
                    }
                    kept => is_over = kept.is_some(),
                }
                let pick = Pick { token: distribution.choice(id)?, likeliest };
                how.watch.inspect(|watch| watch(&pick));
                sequence.picks.push(pick);
                self.usage.output_tokens += 1;
                if guess.get(row) != Some(&id) {
                    break;
                }
                self.usage.accepted_tokens += usize::from(forced.is_none());
            }
        };
        self.engine.remember_reply(&sequence.reply()[shared.min(sequence.picks.len())..]);
        Ok((sequence.decoded(self.engine.model(), truncated)?, sequence))
    }

    /// What may follow the sequence: the tokens that are still to be forced, then a draft.
    fn guess(&mut self, sequence: &Sequence, how: &Generation, drafter: &mut Drafter) -> Vec<u32> {
        if !self.engine.drafting {
            return Vec::new();
        }
        let forced = how.forced.get(sequence.picks.len()..).unwrap_or_default();
        let room = (self.engine.pass_rows() - 1).min(how.limit - sequence.picks.len());
        if forced.len() >= room {
            return forced[..room].into();
        }
        let mut draft = drafter.draft(&[&sequence.ids, forced].concat(), forced.len(), self.engine.prices());
        draft.truncate(room - forced.len());
        self.usage.drafted_tokens += draft.len();
        [forced, &draft].concat()
    }

    fn pass(&mut self, sequence: &mut Sequence, position: usize, tokens: &[u32], observed: usize) -> Result<Vec<Step>> {
        self.interrupt.check()?;
        self.usage.passes += 1;
        let cache = std::mem::take(&mut sequence.cache);
        let pass = Pass { cache, tokens: tokens.into(), position, observed, reply_start: sequence.prompt_length };
        let passed = self.engine.model().forward(vec![pass])?.remove(0);
        sequence.cache = passed.cache;
        Ok(passed.steps)
    }
}
