//! The decoding loop: run the last token and a guess at what follows, then keep as much of the guess as holds.

use super::draft::Drafter;
use super::holding::Holding;
use super::prefixes::common_prefix;
use super::sequence::Computed;
use super::{Allowance, Decoded, Ending, Engine, Generation, Pass, Pick, Sequence, Step, Usage};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;

/// What a decoder asks of the budget before its first pass. It changes nothing but the time.
#[derive(Debug, Clone, Copy)]
pub struct Forecast {
    pub reply_tokens: usize,
    /// Whether a second reply will be written while the first is kept.
    pub forks: bool,
}

impl Default for Forecast {
    fn default() -> Self {
        Self { reply_tokens: 256, forks: false }
    }
}

struct AfterTokens(usize);

impl Ending for AfterTokens {
    fn kept(&self, reply: &[u32]) -> Option<usize> {
        (reply.len() >= self.0).then_some(self.0)
    }
}

/// One request's use of an [`Engine`]. It holds memory from its first pass until it is dropped, so whoever has one must
/// not wait for the work of another.
///
/// One that needs more than is free gives up all it has, waits its turn, and computes its sequence again.
pub struct Decoder<'a> {
    engine: &'a Engine,
    holding: Holding<'a>,
    allowance: Allowance,
    forecast: Forecast,
    pub interrupt: Interrupt,
    pub usage: Usage,
}

impl Engine {
    pub fn decoder(&self, interrupt: Interrupt) -> Decoder<'_> {
        let holding = Holding::new(self);
        Decoder {
            engine: self,
            holding,
            allowance: self.allowance,
            forecast: Forecast::default(),
            interrupt,
            usage: Usage::default(),
        }
    }
}

impl Decoder<'_> {
    pub fn expecting(self, forecast: Forecast) -> Self {
        Self { forecast, ..self }
    }

    /// From its first pass on, it holds `bytes` more for its caller's own work.
    pub fn beside(self, bytes: usize) -> Self {
        Self { allowance: self.allowance.beside(bytes), ..self }
    }

    /// A sequence with no reply yet. `prompt` must not be empty.
    pub fn read(&mut self, prompt: &[u32]) -> Result<Sequence> {
        self.await_turn(prompt.len())?;
        let (computed, cached_tokens) = self.compute_prompt(prompt)?;
        self.usage.cached_tokens += cached_tokens;
        Ok(self.finish_reading(prompt, computed))
    }

    /// Reads `prompt`, and tells what the model made of each token after the first, so no cached prompt can help.
    pub fn measure(&mut self, prompt: &[u32], likeliest: usize) -> Result<(Vec<Pick>, Sequence)> {
        self.await_turn(prompt.len())?;
        let known = &prompt[..prompt.len() - 1];
        let mut computed = Computed::default();
        let mut picks = Vec::with_capacity(known.len());
        while picks.len() < known.len() {
            let chunk = self.chunk(known, picks.len());
            for Step { distribution, .. } in self.pass(&mut computed, prompt.len(), picks.len(), chunk, chunk.len())? {
                let likeliest = distribution.likeliest(likeliest.max(2))?;
                picks.push(Pick { token: distribution.choice(prompt[picks.len() + 1])?, likeliest });
            }
        }
        self.engine.remember_prompt(known, &computed.cache);
        Ok((picks, self.finish_reading(prompt, computed)))
    }

    /// Keeps a finished reply cached too, for a conversation that may go on from it.
    pub fn remember(&self, sequence: &Sequence) {
        if let Some(computed) = sequence.computed() {
            self.engine.remember_prompt(&sequence.ids, &computed.cache);
        }
    }

    /// Measures a reply that is already written.
    pub fn score(&mut self, sequence: Sequence, reply: &[u32]) -> Result<(Decoded, Sequence)> {
        let ending = AfterTokens(reply.len());
        self.generate(sequence, Generation { forced: reply, ..Generation::greedy(reply.len(), &ending) })
    }

    /// Writes a reply in place of the sequence's own, of which it keeps what `forced` repeats.
    pub fn generate(&mut self, mut sequence: Sequence, how: Generation) -> Result<(Decoded, Sequence)> {
        let allowance = self.allowance;
        let prompt_length = sequence.prompt_length;
        let longest = allowance.longest_reply(prompt_length, how.limit);
        let shared = common_prefix(sequence.reply(), &how.forced[..how.forced.len().saturating_sub(1)]);
        sequence.cut(shared);
        let mut borrowed = if sequence.is_fork() { allowance.footprint.shared(prompt_length) } else { 0 };
        let mut kept = sequence.take_computed();
        // No distribution is kept, so the last token runs again. One more row costs next to nothing.
        kept.iter_mut().for_each(|computed| computed.observations.truncate(shared));
        let mut drafter = Drafter::new(self.engine.earlier_replies(), how.resembles, how.forced.len());
        let mut is_over = false;
        let (mut computed, truncated) = 'reply: loop {
            // Cutting the reply here would make a result depend on the machine.
            allowance.require(prompt_length, sequence.picks.len())?;
            let guess = if is_over { Vec::new() } else { self.guess(&sequence, &how, longest, &mut drafter) };
            let length = sequence.picks.len() + guess.len();
            let needed = allowance.footprint.working(prompt_length, length);
            kept = kept.filter(|_| self.holding.grow(needed - borrowed));
            let mut computed = match kept {
                Some(computed) => computed,
                None => {
                    borrowed = 0;
                    // Doubling keeps the work that is done twice in proportion to the reply.
                    let ahead = (2 * length).max(how.forced.len()).max(self.forecast.reply_tokens).min(longest);
                    self.compute_again(&sequence, ahead)?
                }
            };
            let position = sequence.ids.len() - 1;
            let tokens = [&sequence.ids[position..], &guess].concat();
            let steps = self.pass(&mut computed, prompt_length, position, &tokens, tokens.len())?;
            for (row, Step { distribution, observation }) in steps.into_iter().enumerate() {
                computed.observations.push(observation);
                // A token that ends the reply and is kept still needed its step, for its attention.
                if is_over {
                    break 'reply (computed, false);
                }
                let index = sequence.picks.len();
                let likeliest = distribution.likeliest(how.likeliest.max(2))?;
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
                        sequence.ended_by = Some(Pick { token: distribution.choice(id)?, likeliest });
                        break 'reply (computed, false);
                    }
                    _ if index == how.limit => {
                        sequence.cut(index);
                        break 'reply (computed, true);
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
            kept = Some(computed);
        };
        let picks = sequence.picks.clone();
        self.engine.remember_reply(&sequence.reply()[shared.min(picks.len())..]);
        computed.observations.truncate(1 + picks.len());
        let summary = self.engine.model().summarise(&computed.observations)?;
        sequence.slot = self.holding.rest(computed, allowance.footprint.resting(prompt_length, picks.len()));
        Ok((Decoded { picks, attention: summary.attention(), embedding: summary.embedding(), truncated }, sequence))
    }

    /// What may follow the sequence, in a reply of up to `longest` tokens: those that are still to be forced, then a draft.
    fn guess(&mut self, sequence: &Sequence, how: &Generation, longest: usize, drafter: &mut Drafter) -> Vec<u32> {
        if !self.engine.drafting {
            return Vec::new();
        }
        let forced = how.forced.get(sequence.picks.len()..).unwrap_or_default();
        let room = (self.engine.pass_rows() - 1).min(longest - sequence.picks.len());
        if forced.len() >= room {
            return forced[..room].into();
        }
        let mut draft = drafter.draft(&[&sequence.ids, forced].concat(), forced.len(), self.engine.prices());
        draft.truncate(room - forced.len());
        self.usage.drafted_tokens += draft.len();
        [forced, &draft].concat()
    }

    /// Returns once there is memory for a prompt of this length, and for the replies that are forecast.
    fn await_turn(&mut self, prompt_length: usize) -> Result<()> {
        self.allowance.require(prompt_length, 0)?;
        let Forecast { reply_tokens, forks } = self.forecast;
        let footprint = self.allowance.footprint;
        let parent = footprint.resting(prompt_length, reply_tokens) - footprint.shared(prompt_length);
        let bytes = footprint.working(prompt_length, reply_tokens) + if forks { parent } else { 0 };
        if self.holding.grow(bytes) { Ok(()) } else { self.holding.start_over(bytes, &self.interrupt) }
    }

    /// The prompt's computed state, and the number of its tokens that were found cached.
    fn compute_prompt(&mut self, prompt: &[u32]) -> Result<(Computed, usize)> {
        // The last token runs with the first draft, since its step predicts the reply's first token.
        let known = &prompt[..prompt.len() - 1];
        let (cache, cached_tokens) = self.engine.recall(known);
        let mut computed = Computed { cache, observations: Vec::new() };
        let mut position = cached_tokens;
        while position < known.len() {
            let chunk = self.chunk(known, position);
            self.pass(&mut computed, prompt.len(), position, chunk, 0)?;
            position += chunk.len();
        }
        self.engine.remember_prompt(known, &computed.cache);
        Ok((computed, cached_tokens))
    }

    fn finish_reading(&mut self, prompt: &[u32], computed: Computed) -> Sequence {
        self.usage.prompt_tokens += prompt.len();
        Sequence::new(prompt, self.holding.rest(computed, self.allowance.footprint.resting(prompt.len(), 0)))
    }

    /// Waits for the memory of a reply of `reply_tokens`, and runs all of the sequence but its last token.
    fn compute_again(&mut self, sequence: &Sequence, reply_tokens: usize) -> Result<Computed> {
        let Sequence { ids, prompt_length, .. } = sequence;
        let bytes = self.allowance.footprint.working(*prompt_length, reply_tokens);
        self.holding.start_over(bytes, &self.interrupt)?;
        let (mut computed, _) = self.compute_prompt(&ids[..*prompt_length])?;
        while computed.observations.len() < sequence.picks.len() {
            let position = prompt_length - 1 + computed.observations.len();
            let chunk = self.chunk(&ids[..ids.len() - 1], position);
            let steps = self.pass(&mut computed, *prompt_length, position, chunk, chunk.len())?;
            computed.observations.extend(steps.into_iter().map(|step| step.observation));
        }
        Ok(computed)
    }

    /// As many of the tokens from `position` on as one pass takes.
    fn chunk<'t>(&self, tokens: &'t [u32], position: usize) -> &'t [u32] {
        &tokens[position..tokens.len().min(position + self.engine.pass_rows())]
    }

    fn pass(
        &mut self,
        computed: &mut Computed,
        reply_start: usize,
        position: usize,
        tokens: &[u32],
        observed: usize,
    ) -> Result<Vec<Step>> {
        self.interrupt.check()?;
        self.engine.evict_prompts();
        self.usage.passes += 1;
        let cache = std::mem::take(&mut computed.cache);
        let pass = Pass { cache, tokens: tokens.into(), position, observed, reply_start };
        let passed = self.engine.model().forward(vec![pass])?.remove(0);
        computed.cache = passed.cache;
        Ok(passed.steps)
    }
}
