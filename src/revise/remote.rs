//! Replies from an upstream server. It cannot be made to force a token, so its branches are samples.

use std::time::Instant;

use super::prompt::{Excerpt, user_message};
use super::proposal::{Breadth, Proposal, Reply, Writer, number_lines};
use super::rewrite::{answering_lines, lost_margin};
use super::subject::{Ask, Subject};
use super::{Options, Token};
use crate::decode::{Interrupt, Sampling, Usage};
use crate::error::{Error, Result};
use crate::import::code::{self, Code};
use crate::import::reply;
use crate::model::{Manifest, Message};
use crate::upstream::Client;

/// Its tokenizer is unknown, and code runs to about this.
const BYTES_PER_TOKEN: usize = 3;
/// For a fence and a few words around it.
const SPARE_TOKENS: usize = 256;
const BRANCH_TEMPERATURE: f64 = 0.8;
const BRANCH_TOP_P: f64 = 0.95;

pub struct RemoteWriter<'a> {
    client: &'a Client,
    subject: &'a Subject<'a>,
    excerpt: Excerpt,
    limit: usize,
    interrupt: Interrupt,
    usage: Usage,
    first: Option<Reply>,
    branches: u64,
}

impl<'a> RemoteWriter<'a> {
    pub fn new(client: &'a Client, subject: &'a Subject<'a>, options: &Options, interrupt: Interrupt) -> Result<Self> {
        if subject.case.revision.is_some() {
            return Err(needs_local_engine("scoring a supplied revision"));
        }
        if subject.ask == Ask::Afresh {
            return Err(needs_local_engine("writing a function afresh"));
        }
        let excerpt = Excerpt::around(subject, options.context_tokens, |line, _| Ok(line.len() / BYTES_PER_TOKEN))?;
        let limit = options.max_tokens.unwrap_or(2 * excerpt.whole().len() / BYTES_PER_TOKEN + SPARE_TOKENS);
        Ok(Self { client, subject, excerpt, limit, interrupt, usage: Usage::default(), first: None, branches: 0 })
    }

    fn ask(&mut self, sampling: Option<Sampling>) -> Result<Reply> {
        let (start, wording) = (Instant::now(), &Manifest::default_model().prompt);
        let user = user_message(wording, self.subject, &self.excerpt);
        let messages = [Message { role: "system", content: &wording.system }, Message { role: "user", content: &user }];
        let answer = self.client.chat(&messages, sampling, self.limit, &self.interrupt)?;
        let tokens = &answer.completion.tokens;
        self.usage.prompt_tokens += answer.prompt_tokens;
        self.usage.cached_tokens += answer.cached_tokens;
        self.usage.output_tokens += tokens.len();
        if tokens.len() > 8 && tokens[1..].iter().all(|token| token.logprob == 0.0) {
            let reason = "every log-probability after the first is 0; turn off its speculative decoding";
            return Err(self.client.error(reason.into()));
        }
        let temperature = sampling.map(|sampling| sampling.temperature);
        let code = code::extract(tokens);
        // The limit does no harm where it only cuts off the talk after the closing fence.
        let runs_to_the_end = code.tokens.last().zip(tokens.last()).is_none_or(|(own, last)| std::ptr::eq(*own, last));
        let proposal = self.proposal(&code, answer.completion.truncated && runs_to_the_end);
        let proposal =
            proposal.map(|proposal| Proposal { temperature, prompt_tokens: answer.prompt_tokens, ..proposal });
        Ok(Reply { proposal, time: start.elapsed(), tokens: tokens.len() })
    }

    /// The model rewrites the whole excerpt, and only what answers the lines to revise is kept and scored.
    fn proposal(&self, reply: &Code, truncated: bool) -> Option<Proposal> {
        let margin = lost_margin(&self.excerpt, &reply.text);
        let restored = |line: &str| if line.trim().is_empty() { line.into() } else { format!("{margin}{line}") };
        let written: Vec<String> = reply.text.lines().map(restored).collect();
        let kept = answering_lines(&self.excerpt, &written)?;
        let mut tokens: Vec<Token> = reply.tokens.iter().copied().map(token).collect();
        // The first token may begin on the fence's line.
        let spelled: Vec<u8> = tokens.iter().flat_map(|token| token.bytes.clone()).collect();
        let fence_lines =
            String::from_utf8_lossy(&spelled).split_once(&reply.text).map(|(lead, _)| lead.matches('\n').count());
        let skipped = kept.start + fence_lines.unwrap_or(0);
        number_lines(&mut tokens, 0);
        tokens.retain(|token| {
            let last_line = token.line + token.bytes.trim_ascii_end().iter().filter(|&&byte| byte == b'\n').count();
            (skipped..skipped + kept.len()).contains(&last_line)
        });
        let lead = tokens.first()?.line;
        number_lines(&mut tokens, (1 + self.subject.lines.start + lead).saturating_sub(skipped).max(1));

        let text = self.subject.source.splice(self.subject.lines.clone(), &written[kept].join("\n"));
        let pieces: Vec<Vec<u8>> = tokens.iter().map(|token| token.bytes.clone()).collect();
        // A lost margin is no edit.
        let input = self.excerpt.code.split_inclusive('\n').map(|line| line.strip_prefix(&margin).unwrap_or(line));
        let input = cut_alike(input.collect::<String>().as_bytes(), &pieces);
        Some(Proposal::new(self.subject, text, truncated, tokens, [&input, &pieces]))
    }
}

impl Writer for RemoteWriter<'_> {
    fn first(&mut self) -> Result<Reply> {
        self.branches = 0;
        let first = self.first.take().map_or_else(|| self.ask(None), Ok)?;
        Ok(self.first.insert(first).clone())
    }

    fn sample(&mut self, sampling: Sampling) -> Result<Reply> {
        self.ask(Some(sampling))
    }

    fn branch(&mut self, _: Breadth, _: bool) -> Result<Option<Reply>> {
        self.branches += 1;
        self.sample(Sampling { temperature: BRANCH_TEMPERATURE, top_p: BRANCH_TOP_P, seed: self.branches }).map(Some)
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

fn token(reported: &reply::Token) -> Token {
    let (rival, rival_logprob) = reported.rival.clone().unwrap_or((String::new(), f64::NAN));
    Token {
        id: Token::UNKNOWN_ID,
        text: String::from_utf8_lossy(&reported.bytes).into(),
        bytes: reported.bytes.clone(),
        logprob: reported.logprob,
        attention: f64::NAN,
        line: 0,
        rival,
        rival_logprob,
    }
}

/// `input` in the reply's own tokens wherever the two agree, and in words elsewhere. Its tokenizer is out of reach.
fn cut_alike(input: &[u8], pieces: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let (mut cut, mut rest, mut next) = (Vec::new(), input, 0);
    while !rest.is_empty() {
        let fits = |index: &usize| !pieces[*index].is_empty() && rest.starts_with(&pieces[*index]);
        let longest =
            || (0..pieces.len()).filter(fits).max_by_key(|&index| (pieces[index].len(), index >= next, !index));
        let found = Some(next).filter(|next| *next < pieces.len()).filter(fits).or_else(longest);
        let word = || 1 + rest[1..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let (piece, after) = rest.split_at(found.map_or_else(word, |index| pieces[index].len()));
        cut.push(piece.to_vec());
        (rest, next) = (after, found.unwrap_or(next) + 1);
    }
    cut
}
