//! A case laid out in tokens, and what a reply in tokens means for it.

use super::branch::{Fork, Frontier};
use super::ending::ReplyEnd;
use super::prompt::Prompt;
use crate::edit::Subject;
use crate::edit::prompt::excerpt;
use crate::edit::reply::{Excerpt, Flaw, NoEdit};
use crate::edit::source::Syntax;
use crate::engine::decode::{Decoded, Pick};
use crate::engine::model::Model;
use crate::search::candidate::Candidate;
use crate::search::options::Options;
use crate::search::token::{Token, as_printed};
use crate::search::writer::Breadth;
use crate::support::error::Result;

/// Making one needs no weights, so refusals are quick.
pub struct Layout<'a> {
    model: &'a Model,
    pub subject: &'a Subject<'a>,
    excerpt: Excerpt,
    pub prompt: Prompt,
    /// The tokens of a reply that changes nothing.
    input_tokens: Vec<u32>,
    /// Of a supplied revision: the lines that are scored, and the index of their first.
    supplied: Option<(String, usize)>,
    pub limit: usize,
}

impl<'a> Layout<'a> {
    pub fn new(model: &'a Model, subject: &'a Subject<'a>, options: &Options) -> Result<Self> {
        let count = |line: &str, most: usize| match model.vocabulary.fewest_tokens(line) {
            fewest if fewest >= most => Ok(fewest),
            _ => Ok(model.vocabulary.encode(line)?.len()),
        };
        let excerpt = excerpt(subject, options.context_tokens, count)?;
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

    pub fn ending(&self) -> ReplyEnd<'_> {
        ReplyEnd::new(self.model, &self.excerpt, &self.prompt.lead, self.subject)
    }

    /// `None` if the reply holds no code.
    pub fn candidate(&self, decoded: &Decoded) -> Result<Option<Candidate>> {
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
        let candidate =
            Candidate::new(self.subject, reading, tokens, [answered.as_ref().unwrap_or(&self.input_tokens), &ids]);
        let embedding = Some(decoded.embedding.clone());
        Ok(Some(Candidate { prompt_tokens: self.prompt.ids.len(), embedding, ..candidate }))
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

    pub fn offer_forks(&self, frontier: &mut Frontier, reply: (&Decoded, Option<&Fork>), breadth: Breadth) {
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
