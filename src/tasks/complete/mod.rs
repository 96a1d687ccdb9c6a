//! Free completions of a conversation or a raw prompt, with stop strings and streaming. It knows no HTTP.

mod prompt;
mod stop;
mod token;

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;

pub use prompt::Prompt;
pub use token::Token;

use crate::calibration::score::Scores;
use crate::calibration::trace::Trace;
use crate::engine::decode::{Baton, Decoder, Engine, Forecast, Generation, Pick, Sampling, Sequence, Usage, relay};
use crate::engine::model::Model;
use crate::search::as_printed;
use crate::support::error::{Error, Result};
use crate::support::hash;
use crate::support::interrupt::Interrupt;
use stop::Stops;

/// Choices written side by side, so that they share passes: one tile of the kernel.
const CHOICES_AT_ONCE: usize = 6;
/// The tokens of one answer, alternatives included. It is held whole until it is sent.
const MOST_LISTED: usize = 500_000;

pub struct Request {
    pub prompts: Vec<Prompt>,
    /// For each prompt.
    pub choices: usize,
    /// By default, all that the context and the memory hold.
    pub max_tokens: Option<usize>,
    pub sampling: Option<Sampling>,
    pub stop: Vec<String>,
    /// A guess at the reply. It changes nothing but the time.
    pub prediction: String,
    /// How many of the likeliest tokens are listed at each place. `None` where no log-probability is wanted.
    pub alternatives: Option<usize>,
    /// Each choice starts with its prompt.
    pub echoes: bool,
}

pub struct Completion<'a> {
    /// If a stop string starts within the last, its bytes end there.
    pub tokens: Vec<Token<'a>>,
    /// How many of them are the reply's text.
    pub written: usize,
    /// How many of them were streamed.
    pub streamed: usize,
    pub truncated: bool,
    /// Of the reply alone.
    pub scores: Scores,
}

/// Takes a choice's index and its next tokens, which end on a whole character and are never taken back.
pub type Stream<'a> = &'a (dyn Fn(usize, &[Token]) + Sync);

/// A request that fits the context and the memory.
pub struct Completer<'a> {
    model: &'a Model,
    request: &'a Request,
    prompts: Vec<Encoded<'a>>,
    prediction: Vec<u32>,
}

struct Encoded<'a> {
    prompt: &'a Prompt,
    ids: Vec<u32>,
    /// The longest reply.
    limit: usize,
    /// Set by the first of its choices.
    echo: OnceLock<Vec<Token<'a>>>,
}

impl<'a> Completer<'a> {
    pub fn new(model: &'a Model, request: &'a Request) -> Result<Self> {
        let listed_for_each_token = request.choices * (1 + request.alternatives.unwrap_or(0));
        let most_tokens = MOST_LISTED / listed_for_each_token;
        let prepare = |prompt: &'a Prompt| {
            let ids = prompt.encode(model)?;
            let room = model.room(ids.len(), request.max_tokens.unwrap_or(1))?;
            let limit = request.max_tokens.unwrap_or(room.min(most_tokens / request.prompts.len()));
            Ok(Encoded { prompt, ids, limit, echo: OnceLock::new() })
        };
        let prompts: Vec<Encoded> = request.prompts.iter().map(prepare).collect::<Result<_>>()?;
        let tokens: usize = prompts.iter().map(|own| own.limit + if request.echoes { own.ids.len() } else { 0 }).sum();
        if tokens > most_tokens {
            return Err(Error::Input(format!(
                "the answer could list {} tokens and alternatives, and the limit is {MOST_LISTED}; \
                 send fewer prompts, or lower `n`, `max_tokens` or the number of log-probabilities",
                tokens * listed_for_each_token
            )));
        }
        let needed = model.vocabulary.fewest_tokens(&request.prediction);
        let limit = model.token_limit(0);
        if needed > limit {
            return Err(Error::TooLong { needed, limit });
        }
        let mut prediction = model.vocabulary.encode(&request.prediction)?;
        // Each failed draft searches all of it.
        prediction.truncate(limit);
        Ok(Self { model, request, prompts, prediction })
    }

    /// Each prompt's choices in turn.
    pub fn run(
        &self,
        engine: &Engine,
        interrupt: &Interrupt,
        stream: Option<Stream>,
    ) -> Result<(Vec<Completion<'a>>, Usage)> {
        let indices: Vec<usize> = (0..self.prompts.len() * self.request.choices).collect();
        let mut completions = Vec::new();
        let mut usage = Usage::default();
        for wave in indices.chunks(CHOICES_AT_ONCE) {
            // Each choice has a decoder to itself, so none holds memory for another that waits.
            let complete = |&index, baton| self.complete(engine.decoder(interrupt.clone()), index, baton, stream);
            for (index, result) in wave.iter().zip(relay(wave.iter(), complete)) {
                let (completion, own) = result?;
                if index % self.request.choices == 0 {
                    usage.add_request(own)
                } else {
                    usage.add(own)
                }
                completions.push(completion);
            }
        }
        Ok((completions, usage))
    }

    fn complete(
        &self,
        decoder: Decoder,
        index: usize,
        baton: Baton,
        stream: Option<Stream>,
    ) -> Result<(Completion<'a>, Usage)> {
        let prompt = &self.prompts[index / self.request.choices];
        let usual = Forecast::default();
        let mut decoder = decoder.expecting(Forecast { reply_tokens: usual.reply_tokens.min(prompt.limit), ..usual });
        let sequence = self.read(&mut decoder, prompt)?;
        drop(baton);
        let echo = prompt.echo.get().map_or(&[][..], Vec::as_slice);
        if let Some(stream) = stream.filter(|_| !echo.is_empty()) {
            stream(index, echo);
        }
        let mut completion = self.write(&mut decoder, sequence, prompt.limit, index, stream)?;
        completion.tokens.splice(..0, echo.iter().cloned());
        completion.streamed += stream.map_or(0, |_| echo.len());
        Ok((completion, decoder.usage))
    }

    fn read(&self, decoder: &mut Decoder, Encoded { prompt, ids, echo, .. }: &Encoded<'a>) -> Result<Sequence> {
        let needs_echo = self.request.echoes && echo.get().is_none();
        let (picks, sequence) = match self.request.alternatives {
            Some(alternatives) if needs_echo => decoder.measure(ids, alternatives)?,
            _ => (Vec::new(), decoder.read(ids)?),
        };
        if needs_echo {
            echo.get_or_init(|| prompt.echo(&self.model.vocabulary, ids, &picks, self.alternatives()));
        }
        Ok(sequence)
    }

    fn write(
        &self,
        decoder: &mut Decoder,
        prompt: Sequence,
        limit: usize,
        index: usize,
        stream: Option<Stream>,
    ) -> Result<Completion<'a>> {
        let stops = Stops::new(self.model, &self.request.stop, limit);
        let reply = RefCell::new(Vec::new());
        let held = RefCell::new(Vec::new());
        let streamed = Cell::new(0);
        let watch = |pick: &Pick| {
            let Some(stream) = stream else { return };
            reply.borrow_mut().push(pick.token.id);
            held.borrow_mut().push(self.token(pick));
            if stops.is_settled(&reply.borrow()) {
                stream(index, &held.take());
                streamed.set(reply.borrow().len());
            }
        };
        let seeded = |sampling: Sampling| {
            let choice = (index % self.request.choices) as u64;
            Sampling { seed: hash::seed([sampling.seed, choice].map(u64::to_le_bytes)), ..sampling }
        };
        let how = Generation {
            sampling: self.request.sampling.map(seeded),
            resembles: &self.prediction,
            likeliest: self.alternatives(),
            watch: Some(&watch),
            ..Generation::greedy(limit, &stops)
        };
        let (decoded, sequence) = decoder.generate(prompt, how)?;
        if index == 0 {
            decoder.remember(&sequence);
        }

        let mut tokens: Vec<Token> = decoded.picks.iter().map(|pick| self.token(pick)).collect();
        if let Some(last) = tokens.last_mut() {
            last.bytes = &last.bytes[..last.bytes.len() - stops.overhang.get()];
        }
        let logprobs = tokens.iter().map(|token| token.logprob).collect();
        let attention = Some(decoded.attention.into_iter().map(as_printed).collect());
        let scores = Scores::of(&Trace { logprobs, attention, ..Trace::default() });
        let written = tokens.len();
        // Clients that score a prompt ask for one token and drop the last. Without this they would drop the prompt's own.
        let ending = sequence.ended_by.filter(|_| self.request.echoes);
        tokens.extend(ending.map(|pick| Token { is_silent: true, ..self.token(&pick) }));
        Ok(Completion { tokens, written, streamed: streamed.get(), truncated: decoded.truncated, scores })
    }

    fn token(&self, pick: &Pick) -> Token<'a> {
        Token::new(&self.model.vocabulary, pick, self.alternatives())
    }

    fn alternatives(&self) -> usize {
        self.request.alternatives.unwrap_or(0)
    }
}
