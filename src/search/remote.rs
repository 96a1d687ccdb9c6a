//! Replies from an upstream server. It cannot be made to force a token, so its branches are samples.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use super::candidate::Candidate;
use super::choice;
use super::options::Options;
use super::token::Token;
use super::writer::{Breadth, Writer, Written};
use crate::edit::Subject;
use crate::edit::prompt::{excerpt, user_message};
use crate::edit::reply::{Excerpt, Flaw, NoEdit, Reading};
use crate::engine::decode::{Sampling, Usage};
use crate::engine::model::{Manifest, Message};
use crate::engine::response::Choice;
use crate::engine::upstream::{Answer, Client, faithfulness};
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;

/// Its tokenizer is unknown, and code runs to about this.
const BYTES_PER_TOKEN: usize = 3;
/// For a fence and a few words around it.
const SPARE_TOKENS: usize = 256;
const BRANCH_TEMPERATURE: f64 = 0.8;
const BRANCH_TOP_P: f64 = 0.95;
const UNALIGNED: &str = "the upstream's tokens do not add up to its text";
const TEMPERED: &str = "the upstream reports probabilities after temperature; \
                        start SGLang with SGLANG_RETURN_ORIGINAL_LOGPROB=1, or sample at temperature 1";

pub struct RemoteWriter<'a> {
    client: &'a Client,
    subject: &'a Subject<'a>,
    excerpt: Excerpt,
    limit: usize,
    interrupt: Interrupt,
    usage: Usage,
    /// The greedy reply, as it was read and as it came.
    first: Option<(Written, Choice)>,
    branches: u64,
    branch_temperature: f64,
}

impl<'a> RemoteWriter<'a> {
    pub fn new(client: &'a Client, subject: &'a Subject<'a>, options: &Options) -> Result<Self> {
        if subject.case.revision.is_some() {
            return Err(needs_local_engine("scoring a supplied revision"));
        }
        if subject.case.is_afresh {
            return Err(needs_local_engine("writing a function afresh"));
        }
        let excerpt = excerpt(subject, options.context_tokens, |line, _| Ok(line.len() / BYTES_PER_TOKEN))?;
        let limit = options.max_tokens.unwrap_or(2 * excerpt.whole().len() / BYTES_PER_TOKEN + SPARE_TOKENS);
        Ok(Self {
            client,
            subject,
            excerpt,
            limit,
            interrupt: subject.interrupt.clone(),
            usage: Usage::default(),
            first: None,
            branches: 0,
            branch_temperature: BRANCH_TEMPERATURE,
        })
    }

    fn ask(&mut self, sampling: Option<Sampling>) -> Result<Answer> {
        let wording = &Manifest::default_model().prompt;
        let user = user_message(&wording.user, self.subject, &self.excerpt);
        let messages = [Message { role: "system", content: &wording.system }, Message { role: "user", content: &user }];
        let answer = self.client.chat(&messages, sampling, self.limit, &self.interrupt)?;
        self.usage.prompt_tokens += answer.prompt_tokens;
        self.usage.cached_tokens += answer.cached_tokens;
        self.usage.output_tokens += answer.choice.tokens.len();
        Ok(answer)
    }

    fn is_tempered(&self, answer: &Answer, temperature: f64) -> bool {
        self.first.as_ref().is_some_and(|(_, greedy)| faithfulness::is_tempered(greedy, &answer.choice, temperature))
    }

    fn read(&self, answer: &Answer, temperature: Option<f64>, start: Instant) -> Result<Written> {
        let reading = self.subject.read(&self.excerpt, |reader| reader.message(&choice::message(&answer.choice)))?;
        let candidate = (reading.flaw != Some(Flaw::NoEdit(NoEdit::Empty))).then(|| {
            let tokens = match temperature {
                _ if reading.written.is_empty() => Ok(Vec::new()),
                Some(temperature) if self.is_tempered(answer, temperature) => Err(TEMPERED),
                _ => scored_tokens(&answer.choice, &reading).ok_or(UNALIGNED),
            };
            let why_unscored = tokens.as_ref().err().copied();
            let tokens = tokens.unwrap_or_default();
            let pieces: Vec<Vec<u8>> = tokens.iter().map(|token| token.bytes.clone()).collect();
            let input = cut_alike(reading.answered.as_bytes(), &pieces);
            let candidate = Candidate::new(self.subject, reading, tokens, [&input, &pieces]);
            Candidate { temperature, why_unscored, prompt_tokens: answer.prompt_tokens, ..candidate }
        });
        Ok(Written { candidate, time: start.elapsed(), tokens: answer.choice.tokens.len() })
    }
}

impl Writer for RemoteWriter<'_> {
    fn first(&mut self) -> Result<Written> {
        self.branches = 0;
        if let Some((reply, _)) = &self.first {
            return Ok(reply.clone());
        }
        let start = Instant::now();
        let answer = self.ask(None)?;
        let reply = self.read(&answer, None, start)?;
        self.first = Some((reply.clone(), answer.choice));
        Ok(reply)
    }

    fn sample(&mut self, sampling: Sampling) -> Result<Written> {
        let start = Instant::now();
        let answer = self.ask(Some(sampling))?;
        self.read(&answer, Some(sampling.temperature), start)
    }

    fn branch(&mut self, _: Breadth, _: bool) -> Result<Option<Written>> {
        let start = Instant::now();
        self.branches += 1;
        let mut sampling = Sampling { temperature: self.branch_temperature, top_p: BRANCH_TOP_P, seed: self.branches };
        let mut answer = self.ask(Some(sampling))?;
        // At temperature 1, such a server's probabilities are the model's own too.
        if self.is_tempered(&answer, sampling.temperature) {
            self.branch_temperature = 1.0;
            sampling.temperature = 1.0;
            answer = self.ask(Some(sampling))?;
        }
        self.read(&answer, Some(sampling.temperature), start).map(Some)
    }

    fn patience(&self) -> usize {
        3
    }

    fn set_interrupt(&mut self, interrupt: Interrupt) {
        self.interrupt = interrupt;
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn prompt_ids(&self) -> &[u32] {
        &[]
    }
}

pub fn needs_local_engine(feature: &str) -> Error {
    Error::Input(format!("{feature} needs the local engine, and cannot be done with --upstream"))
}

fn scored_tokens(choice: &Choice, reading: &Reading) -> Option<Vec<Token>> {
    let tokens = choice::tokens_of(choice, &reading.written)?.into_iter().map(|(reported, place)| {
        let bytes = &choice.text.as_bytes()[place.clone()];
        let (rival, rival_logprob) = reported.rival.clone().unwrap_or((String::new(), f64::NAN));
        Token {
            id: Token::UNKNOWN_ID,
            text: String::from_utf8_lossy(bytes).into(),
            bytes: bytes.into(),
            logprob: reported.logprob,
            attention: f64::NAN,
            line: reading.line_at(place.start),
            rival,
            rival_logprob,
        }
    });
    Some(tokens.collect())
}

/// `input` in the reply's own tokens wherever the two agree, and in words elsewhere. Its tokenizer is out of reach.
fn cut_alike(input: &[u8], pieces: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let mut places: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for (index, piece) in pieces.iter().enumerate().filter(|(_, piece)| !piece.is_empty()) {
        places.entry(piece).or_default().push(index);
    }
    let lengths: BTreeSet<usize> = places.keys().map(|piece| piece.len()).collect();
    let mut cut = Vec::new();
    let mut rest = input;
    let mut next = 0;
    while !rest.is_empty() {
        let goes_on = pieces.get(next).is_some_and(|piece| !piece.is_empty() && rest.starts_with(piece));
        let longest = || {
            let indices = lengths.iter().rev().find_map(|&length| places.get(rest.get(..length)?))?;
            indices.get(indices.partition_point(|&index| index < next)).or(indices.first()).copied()
        };
        let found = goes_on.then_some(next).or_else(longest);
        let word = || 1 + rest[1..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let (piece, after) = rest.split_at(found.map_or_else(word, |index| pieces[index].len()));
        cut.push(piece.to_vec());
        rest = after;
        next = found.unwrap_or(next) + 1;
    }
    cut
}
