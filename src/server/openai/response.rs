//! OpenAI's answers. One shape serves both routes, whole or in chunks, with the fields that do not apply left out.

use std::collections::BTreeMap;

use std::time::UNIX_EPOCH;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::request::Order;
use crate::calibration::score::Scores;
use crate::engine::decode::Usage;
use crate::tasks::complete::{Completion, Token};

#[derive(Clone, Serialize, ToSchema)]
pub struct Answer {
    id: String,
    object: &'static str,
    created: u64,
    model: String,
    // Each is kept as its JSON, which is the smallest form.
    #[schema(value_type = Vec<Choice>)]
    choices: Vec<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Counts>,
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Choice {
    index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Said>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delta: Option<Said>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    logprobs: Option<Logprobs>,
    finish_reason: Option<&'static str>,
    /// Raw scores over all of the reply's tokens, in its last chunk. They are no confidences.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, f64>>)]
    scores: Option<Scores>,
}

#[derive(Clone, Serialize, ToSchema)]
struct Said {
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'static str>,
    content: String,
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(untagged)]
enum Logprobs {
    Chat {
        content: Vec<Listed>,
    },
    Completion {
        tokens: Vec<String>,
        /// Null for the first token of an echoed prompt, as is the next.
        token_logprobs: Vec<Option<f64>>,
        #[schema(value_type = Vec<Option<BTreeMap<String, f64>>>)]
        top_logprobs: Vec<Option<Map<String, Value>>>,
        /// In characters of the choice's text.
        text_offset: Vec<usize>,
    },
}

#[derive(Clone, Serialize, ToSchema)]
struct Listed {
    #[serde(flatten)]
    own: Spelled,
    top_logprobs: Vec<Spelled>,
}

#[derive(Clone, Serialize, ToSchema)]
struct Spelled {
    token: String,
    logprob: f64,
    #[schema(value_type = Vec<u32>)]
    bytes: Vec<u8>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Counts {
    prompt_tokens: usize,
    completion_tokens: usize,
    total_tokens: usize,
    /// `cached_tokens`
    prompt_tokens_details: BTreeMap<&'static str, usize>,
    /// `accepted_prediction_tokens` and `rejected_prediction_tokens`. With a prediction, they count all drafts.
    completion_tokens_details: BTreeMap<&'static str, usize>,
}

impl Answer {
    pub fn new(order: &Order, model: &str) -> Self {
        let (prefix, object) = match (order.is_chat, order.streams) {
            (true, false) => ("chatcmpl", "chat.completion"),
            (true, true) => ("chatcmpl", "chat.completion.chunk"),
            (false, _) => ("cmpl", "text_completion"),
        };
        let id = format!("{prefix}-{}", uuid::Uuid::new_v4().simple());
        Self { id, object, created: now(), model: model.into(), choices: Vec::new(), usage: None }
    }

    pub fn with(&self, choices: impl IntoIterator<Item = Choice>, usage: Option<Counts>) -> Self {
        let json = |choice: Choice| to_raw_value(&choice).expect("what we send is plain data");
        Self { choices: choices.into_iter().map(json).collect(), usage, ..self.clone() }
    }
}

impl Choice {
    /// What starts a choice's stream.
    pub fn opening(order: &Order, index: usize) -> Self {
        let mut choice = Self { logprobs: None, ..Self::part(order, index, &[], 0) };
        choice.delta.iter_mut().for_each(|delta| delta.role = Some("assistant"));
        choice
    }

    /// The tokens that follow the first `offset` characters.
    pub fn part(order: &Order, index: usize, tokens: &[Token], offset: usize) -> Self {
        let content = text(tokens);
        let logprobs = order.request.alternatives.map(|_| Logprobs::new(order, tokens, offset));
        let choice = Self { index, logprobs, ..Self::default() };
        match (order.is_chat, order.streams) {
            (true, false) => Self { message: Some(Said { role: Some("assistant"), content }), ..choice },
            (true, true) => Self { delta: Some(Said { role: None, content }), ..choice },
            (false, _) => Self { text: Some(content), ..choice },
        }
    }

    /// All that was not streamed, and how the choice ended.
    pub fn rest(order: &Order, index: usize, completion: &Completion) -> Self {
        let (sent, rest) = completion.tokens.split_at(completion.streamed);
        Self {
            finish_reason: Some(if completion.truncated { "length" } else { "stop" }),
            scores: Some(completion.scores.clone()),
            ..Self::part(order, index, rest, text(sent).chars().count())
        }
    }
}

pub fn text(tokens: &[Token]) -> String {
    String::from_utf8_lossy(&tokens.iter().flat_map(Token::text).copied().collect::<Vec<_>>()).into()
}

impl Logprobs {
    fn new(order: &Order, tokens: &[Token], offset: usize) -> Self {
        if order.is_chat {
            let spelled = |bytes: &[u8], logprob| Spelled { token: name(bytes), logprob, bytes: bytes.into() };
            let listed = |token: &Token| {
                let top_logprobs = token.alternatives.iter().map(|&(bytes, logprob)| spelled(bytes, logprob)).collect();
                Some(Listed { own: spelled(token.bytes, token.logprob?), top_logprobs })
            };
            return Self::Chat { content: tokens.iter().filter_map(listed).collect() };
        }
        let likeliest = |token: &Token| {
            let mut listed = Map::new();
            for &(bytes, logprob) in token.alternatives.iter().chain([&(token.bytes, token.logprob?)]) {
                // Two tokens may be spelled alike, and clients take the highest number here for the greedy choice.
                listed.entry(name(bytes)).or_insert(logprob.into());
            }
            Some(listed)
        };
        let starts = tokens.iter().scan(offset, |end, token| {
            let characters = token.text().iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
            Some(std::mem::replace(end, *end + characters))
        });
        Self::Completion {
            tokens: tokens.iter().map(|token| name(token.bytes)).collect(),
            token_logprobs: tokens.iter().map(|token| token.logprob).collect(),
            top_logprobs: tokens.iter().map(likeliest).collect(),
            text_offset: starts.collect(),
        }
    }
}

/// Part of a character is spelled as OpenAI does, so that two such tokens differ.
fn name(bytes: &[u8]) -> String {
    let escaped = |_| bytes.iter().fold("bytes:".to_owned(), |name, byte| format!("{name}\\x{byte:02x}"));
    String::from_utf8(bytes.into()).unwrap_or_else(escaped)
}

impl Counts {
    pub fn new(order: &Order, usage: Usage, completions: &[Completion]) -> Self {
        let completion_tokens = completions.iter().map(|completion| completion.written).sum();
        let drafts = if order.request.prediction.is_empty() { Usage::default() } else { usage };
        let rejected = drafts.drafted_tokens - drafts.accepted_tokens;
        Self {
            prompt_tokens: usage.prompt_tokens,
            completion_tokens,
            total_tokens: usage.prompt_tokens + completion_tokens,
            prompt_tokens_details: [("cached_tokens", usage.cached_tokens)].into(),
            completion_tokens_details: [
                ("accepted_prediction_tokens", drafts.accepted_tokens),
                ("rejected_prediction_tokens", rejected),
            ]
            .into(),
        }
    }
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}
