//! Free completions of a conversation or a raw prompt, with stop strings and streaming. It knows no HTTP.

mod stop;

use std::cell::RefCell;
use std::thread;

use crate::decode::{Decoder, Engine, Generation, Interrupt, Pick, Sampling, Sequence, Usage};
use crate::error::{Error, Result};
use crate::hash;
use crate::model::{Message, Model};
use crate::revise::as_printed;
use crate::score::Scores;
use crate::trace::Trace;
use stop::Stops;

/// Choices written side by side, so that they share passes: one tile of the kernel.
const CHOICES_AT_ONCE: usize = 6;

pub enum Prompt {
    /// Roles and contents. Control tokens in them stay text.
    Chat(Vec<(&'static str, String)>),
    /// Control tokens in it are parsed.
    Raw(String),
    Tokens(Vec<u32>),
}

pub struct Request {
    pub prompts: Vec<Prompt>,
    /// For each prompt.
    pub choices: usize,
    /// By default, all that the context holds.
    pub max_tokens: Option<usize>,
    pub sampling: Option<Sampling>,
    pub stop: Vec<String>,
    /// A guess at the reply. It changes nothing but the time.
    pub prediction: String,
    /// How many of the likeliest tokens are listed at each place.
    pub alternatives: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub bytes: Vec<u8>,
    pub logprob: f64,
    pub alternatives: Vec<(Vec<u8>, f64)>,
}

pub struct Completion {
    /// Their bytes join into the text. If a stop string starts within the last, its bytes end there.
    pub tokens: Vec<Token>,
    /// How many of them were streamed.
    pub streamed: usize,
    pub truncated: bool,
    pub scores: Scores,
}

/// Takes a choice's index and its next tokens, which end on a whole character and are never taken back.
pub type Stream<'a> = &'a (dyn Fn(usize, &[Token]) + Sync);

/// A request that fits the context.
pub struct Completer<'a> {
    model: &'a Model,
    request: &'a Request,
    /// Each with the limit on its replies.
    prompts: Vec<(Vec<u32>, usize)>,
    prediction: Vec<u32>,
}

impl<'a> Completer<'a> {
    pub fn new(model: &'a Model, request: &'a Request) -> Result<Self> {
        let prepare = |prompt: &Prompt| {
            let ids = encode(model, prompt)?;
            let room = model.room(ids.len(), request.max_tokens.unwrap_or(1))?;
            Ok((ids, request.max_tokens.unwrap_or(room)))
        };
        let prompts = request.prompts.iter().map(prepare).collect::<Result<_>>()?;
        model.room(0, model.vocabulary.fewest_tokens(&request.prediction))?;
        Ok(Self { model, request, prompts, prediction: model.vocabulary.encode(&request.prediction)? })
    }

    /// Each prompt's choices in turn.
    pub fn run(
        &self,
        engine: &Engine,
        interrupt: &Interrupt,
        stream: Option<Stream>,
    ) -> Result<(Vec<Completion>, Usage)> {
        let (mut reader, mut completions) = (engine.decoder(interrupt.clone()), Vec::new());
        for (ids, limit) in &self.prompts {
            let (prompt, end) = (reader.read(ids)?, completions.len() + self.request.choices);
            while completions.len() < end {
                let write =
                    |index| self.write(engine.decoder(interrupt.clone()), prompt.clone(), *limit, index, stream);
                let indices = completions.len()..end.min(completions.len() + CHOICES_AT_ONCE);
                let written: Vec<_> = thread::scope(|scope| {
                    let threads: Vec<_> = indices.map(|index| scope.spawn(move || write(index))).collect();
                    threads.into_iter().map(|thread| thread.join().expect("decoding does not panic")).collect()
                });
                for result in written {
                    let (completion, usage) = result?;
                    reader.usage.add(usage);
                    completions.push(completion);
                }
            }
        }
        Ok((completions, reader.usage))
    }

    fn write(
        &self,
        mut decoder: Decoder,
        prompt: Sequence,
        limit: usize,
        index: usize,
        stream: Option<Stream>,
    ) -> Result<(Completion, Usage)> {
        let stops = Stops { model: self.model, strings: &self.request.stop, limit, overhang: 0.into() };
        let (text, held, streamed) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()), RefCell::new(0));
        let watch = |pick: &Pick| {
            let (mut text, mut held, token) = (text.borrow_mut(), held.borrow_mut(), self.token(pick));
            text.extend(&token.bytes);
            held.push(token);
            if let Some(stream) = stream.filter(|_| stops.find(&text).is_none() && !stops.is_undecided(&text)) {
                stream(index, &held);
                *streamed.borrow_mut() += held.drain(..).len();
            }
        };
        let seeded = |sampling: Sampling| {
            let choice = (index % self.request.choices) as u64;
            Sampling { seed: hash::seed([sampling.seed, choice].map(u64::to_le_bytes)), ..sampling }
        };
        let how = Generation {
            sampling: self.request.sampling.map(seeded),
            resembles: &self.prediction,
            likeliest: self.request.alternatives,
            watch: Some(&watch),
            ..Generation::greedy(limit, &stops)
        };
        let (decoded, sequence) = decoder.generate(prompt, how)?;
        if index == 0 {
            decoder.remember(&sequence);
        }

        let mut tokens: Vec<Token> = decoded.picks.iter().map(|pick| self.token(pick)).collect();
        if let Some(last) = tokens.last_mut() {
            last.bytes.truncate(last.bytes.len() - stops.overhang.get());
        }
        let logprobs = Some(tokens.iter().map(|token| token.logprob).collect());
        let attention = Some(decoded.attention.into_iter().map(as_printed).collect());
        let scores = Scores::of(&Trace { logprobs, attention, ..Trace::default() });
        Ok((
            Completion { tokens, streamed: streamed.into_inner(), truncated: decoded.truncated, scores },
            decoder.usage,
        ))
    }

    fn token(&self, pick: &Pick) -> Token {
        let spelled = |choice: &crate::decode::Choice| {
            (self.model.vocabulary.bytes(choice.id).into(), as_printed(choice.logprob))
        };
        let (bytes, logprob) = spelled(&pick.token);
        Token {
            bytes,
            logprob,
            alternatives: pick.likeliest.iter().take(self.request.alternatives).map(spelled).collect(),
        }
    }
}

fn encode(model: &Model, prompt: &Prompt) -> Result<Vec<u32>> {
    let vocabulary = &model.vocabulary;
    let ids = match prompt {
        Prompt::Chat(messages) => {
            model.room(messages.iter().map(|(_, content)| 1 + vocabulary.fewest_tokens(content)).sum(), 1)?;
            let messages: Vec<_> = messages.iter().map(|(role, content)| Message { role, content }).collect();
            model.encode_chat(&messages, "")?
        }
        Prompt::Raw(text) => model.room(vocabulary.fewest_tokens(text), 1).and_then(|_| vocabulary.encode_raw(text))?,
        Prompt::Tokens(ids) => ids.clone(),
    };
    match ids.iter().max() {
        None => Err(Error::Input("the prompt is empty".into())),
        Some(&id) if id as usize >= vocabulary.size() => {
            Err(Error::Input(format!("token {id} is beyond the model's {} tokens", vocabulary.size())))
        }
        Some(_) => Ok(ids),
    }
}
