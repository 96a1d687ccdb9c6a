//! Replies from our own engine. All those to one request share the cache of its prompt and its greedy reply.

use std::time::Instant;

use super::branch::{Fork, Frontier};
use super::ending::ReplyEnd;
use super::prompt::{self, Prompt};
use super::proposal::{Breadth, Proposal, Reply, Writer};
use super::subject::Subject;
use super::{Options, Token};
use crate::edit::reply::{Excerpt, Flaw, NoEdit};
use crate::edit::source::Syntax;
use crate::engine::decode::{Decoded, Decoder, Generation, Interrupt, Pick, Sampling, Sequence, Usage};
use crate::engine::model::Model;
use crate::support::error::Result;

/// A request in tokens. Making one needs no weights, so refusals are quick.
pub struct Plan<'a> {
    model: &'a Model,
    subject: &'a Subject<'a>,
    excerpt: Excerpt,
    prompt: Prompt,
    /// The tokens of a reply that changes nothing.
    input_tokens: Vec<u32>,
    /// Of a supplied revision: the lines that are scored, and the index of their first.
    supplied: Option<(String, usize)>,
    limit: usize,
}

impl<'a> Plan<'a> {
    pub fn new(model: &'a Model, subject: &'a Subject<'a>, options: &Options) -> Result<Self> {
        let count = |line: &str, most: usize| match model.vocabulary.fewest_tokens(line) {
            fewest if fewest >= most => Ok(fewest),
            _ => Ok(model.vocabulary.encode(line)?.len()),
        };
        let excerpt = prompt::excerpt(subject, options.context_tokens, count)?;
        let supplied = subject.case.revision.as_deref().map(|revision| subject.supplied_code(revision)).transpose()?;
        let expected = supplied.as_ref().map_or(&excerpt.code, |(code, _)| code);
        let prompt = Prompt::new(model, subject, &excerpt, expected)?;
        let input_tokens = match supplied {
            None => prompt.expected.clone(),
            Some(_) => model.vocabulary.encode(excerpt.code.strip_prefix(&prompt.lead).unwrap_or(&excerpt.code))?,
        };
        let wanted = options.max_tokens.unwrap_or(2 * input_tokens.len() + 128);
        let limit = wanted.min(model.token_limit(prompt.ids.len()) - prompt.ids.len());
        Ok(Self { model, subject, excerpt, prompt, input_tokens, supplied, limit })
    }

    /// The length of a reply that changes nothing, or of the supplied one.
    pub fn expected_tokens(&self) -> usize {
        self.prompt.expected.len()
    }

    fn ending(&self) -> ReplyEnd<'_> {
        ReplyEnd::new(self.model, &self.excerpt, &self.prompt.lead, self.subject)
    }

    /// `None` if the reply holds no code.
    fn proposal(&self, decoded: &Decoded) -> Result<Option<Proposal>> {
        let ids = decoded.ids();
        let code = self.ending().code(&ids);
        let reading = self.subject.read(&self.excerpt, |reader| {
            match self.subject.case.revision.as_ref().zip(self.supplied.as_ref()) {
                Some((text, (code, first_line))) => reader.supplied(text, code, *first_line),
                None => reader.continuation(&code, decoded.truncated),
            }
        })?;
        if reading.written.is_empty() && (code.is_empty() || reading.flaw == Some(Flaw::NoEdit(NoEdit::Empty))) {
            return Ok(None);
        }
        let mut tokens = Vec::new();
        let mut start = self.prompt.lead.len();
        for (pick, &attention) in decoded.picks.iter().zip(&decoded.attention) {
            let token = Token { line: reading.line_at(start), ..self.token(pick, attention) };
            start += token.bytes.len();
            tokens.push(token);
        }
        // The edit is measured against what the reply answers, so code that was put back does not count as deleted.
        let is_partial = reading.answered != self.excerpt.code;
        let answered = is_partial.then(|| self.model.vocabulary.encode(&reading.answered)).transpose()?;
        let proposal =
            Proposal::new(self.subject, reading, tokens, [answered.as_ref().unwrap_or(&self.input_tokens), &ids]);
        let embedding = Some(decoded.embedding.clone());
        Ok(Some(Proposal { prompt_tokens: self.prompt.ids.len(), embedding, ..proposal }))
    }

    fn token(&self, pick: &Pick, attention: f32) -> Token {
        let vocabulary = &self.model.vocabulary;
        let rival = pick.rivals().next().unwrap_or(pick.token);
        let bytes = vocabulary.bytes(pick.token.id);
        Token {
            id: pick.token.id,
            text: String::from_utf8_lossy(bytes).into(),
            bytes: bytes.into(),
            logprob: as_printed(pick.token.logprob),
            attention: as_printed(attention),
            line: 0,
            rival: String::from_utf8_lossy(vocabulary.bytes(rival.id)).into(),
            rival_logprob: as_printed(rival.logprob),
        }
    }

    fn offer_forks(&self, frontier: &mut Frontier, reply: (&Decoded, Option<&Fork>), breadth: Breadth) {
        let Subject { source, lines, language, .. } = self.subject;
        if !self.subject.ignores_comments() {
            return frontier.extend(self.model, reply, breadth, None);
        }
        let above = source.clean(0..lines.start) + &self.prompt.lead;
        let written = self.model.vocabulary.join(reply.0.ids());
        let below = source.clean(lines.end..source.lines().len());
        let syntax = Syntax::parse(language, &format!("{above}{}{below}", String::from_utf8_lossy(&written)));
        let is_comment = |offset| syntax.as_ref().is_some_and(|syntax| syntax.is_comment(above.len() + offset));
        frontier.extend(self.model, reply, breadth, Some(&is_comment));
    }
}

/// The greedy reply, from which all others fork.
struct Trunk {
    reply: Reply,
    decoded: Decoded,
    sequence: Sequence,
}

pub struct LocalWriter<'a> {
    plan: Plan<'a>,
    decoder: Decoder<'a>,
    trunk: Option<Trunk>,
    /// `None` until the first branch is asked for.
    frontier: Option<Frontier>,
    last_branch: Option<(Decoded, Fork)>,
}

impl<'a> LocalWriter<'a> {
    pub fn new(plan: Plan<'a>, decoder: Decoder<'a>) -> Self {
        Self { plan, decoder, trunk: None, frontier: None, last_branch: None }
    }

    fn grow_trunk(&mut self) -> Result<Trunk> {
        let start = Instant::now();
        let ending = self.plan.ending();
        let prompt = self.decoder.read(&self.plan.prompt.ids)?;
        let (decoded, sequence) = match self.plan.subject.case.revision {
            Some(_) => self.decoder.score(prompt, &self.plan.prompt.expected)?,
            None => self.decoder.generate(prompt, Generation::greedy(self.plan.limit, &ending))?,
        };
        let proposal = self.plan.proposal(&decoded)?;
        let tokens = self.decoder.usage.output_tokens;
        Ok(Trunk { reply: Reply { proposal, time: start.elapsed(), tokens }, decoded, sequence })
    }

    /// `resembles` is the trunk by default.
    fn fork(
        &mut self,
        forced: &[u32],
        resembles: Option<&[u32]>,
        sampling: Option<Sampling>,
    ) -> Result<(Reply, Decoded)> {
        let trunk = self.trunk.as_ref().expect("the first reply comes first");
        let start = Instant::now();
        let tokens_before = self.decoder.usage.output_tokens;
        let ending = self.plan.ending();
        let trunk_ids = trunk.decoded.ids();
        let resembles = resembles.unwrap_or(&trunk_ids);
        let how = Generation { forced, resembles, sampling, ..Generation::greedy(self.plan.limit, &ending) };
        let (decoded, _) = self.decoder.generate(trunk.sequence.clone(), how)?;
        let temperature = sampling.map(|sampling| sampling.temperature);
        let proposal = self.plan.proposal(&decoded)?.map(|proposal| Proposal { temperature, ..proposal });
        let tokens = self.decoder.usage.output_tokens - tokens_before;
        Ok((Reply { proposal, time: start.elapsed(), tokens }, decoded))
    }
}

impl Writer for LocalWriter<'_> {
    fn first(&mut self) -> Result<Reply> {
        self.frontier = None;
        self.last_branch = None;
        let trunk = self.trunk.take().map_or_else(|| self.grow_trunk(), Ok)?;
        Ok(self.trunk.insert(trunk).reply.clone())
    }

    fn sample(&mut self, sampling: Sampling) -> Result<Reply> {
        Ok(self.fork(&[], None, Some(sampling))?.0)
    }

    fn branch(&mut self, breadth: Breadth, follow: bool) -> Result<Option<Reply>> {
        let start = Instant::now();
        let trunk = self.trunk.as_ref().expect("the first reply comes first");
        let frontier = self.frontier.get_or_insert_with(|| {
            let mut frontier = Frontier::default();
            self.plan.offer_forks(&mut frontier, (&trunk.decoded, None), breadth);
            frontier
        });
        if let Some((decoded, fork)) = self.last_branch.take().filter(|_| follow) {
            self.plan.offer_forks(frontier, (&decoded, Some(&fork)), breadth);
        }
        let Some(fork) = frontier.take() else { return Ok(None) };
        let (reply, decoded) = self.fork(&fork.forced(), Some(&fork.parent), None)?;
        // A forced token that ends the reply is cut, and is then no part of it.
        let branch = Some(fork.branch).filter(|branch| branch.token < decoded.picks.len());
        self.last_branch = branch.map(|_| (decoded, fork));
        let proposal = reply.proposal.filter(|_| branch.is_some()).map(|proposal| Proposal { branch, ..proposal });
        Ok(Some(Reply { proposal, time: start.elapsed(), ..reply }))
    }

    fn patience(&self) -> usize {
        12
    }

    fn set_interrupt(&mut self, interrupt: Interrupt) {
        self.decoder.interrupt = interrupt;
    }

    fn usage(&self) -> Usage {
        self.decoder.usage
    }

    fn prompt_ids(&self) -> &[u32] {
        &self.plan.prompt.ids
    }
}

/// The f64 that an f32 prints as. It reads back as the same f32, keeps files short, and makes a score
/// computed now equal to one computed from the saved trace.
pub fn as_printed(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}
