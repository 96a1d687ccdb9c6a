//! OpenAI's requests. A parameter that would change the answer and that we lack is refused, never ignored.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::engine::decode::Sampling;
use crate::server::body::Body;
use crate::server::failure::Failure;
use crate::tasks::complete::{Prompt, Request};

/// For one prompt.
const MOST_CHOICES: usize = 16;
const MOST_PROMPTS: usize = 1024;
const MOST_ALTERNATIVES: usize = 20;
const MOST_STOPS: usize = 16;
const LONGEST_STOP: usize = 256;
/// OpenAI's own default for `/v1/completions`.
const COMPLETION_TOKENS: usize = 16;

const SHARED: &[&str] =
    &["model", "max_tokens", "temperature", "top_p", "n", "seed", "stop", "stream", "stream_options", "prediction"];
const HARMLESS: &[&str] = &[
    "user",
    "metadata",
    "store",
    "service_tier",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_retention",
    "parallel_tool_calls",
    "cache_prompt",
];

#[derive(Deserialize, ToSchema)]
pub struct Shared {
    /// Any name will do: there is one model, and the answer names it.
    #[allow(dead_code, reason = "for the schema")]
    model: Option<String>,
    /// It may be 0 for a raw prompt.
    max_tokens: Option<usize>,
    /// It shapes the draw, never the log-probabilities.
    #[schema(minimum = 0, maximum = 2, default = 1)]
    temperature: Option<f64>,
    #[schema(minimum = 0, maximum = 1, default = 1)]
    top_p: Option<f64>,
    #[schema(minimum = 1, maximum = 16)]
    n: Option<usize>,
    seed: Option<i64>,
    stop: Option<Stop>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    /// A source of drafts. It changes nothing but the time.
    prediction: Option<Prediction>,
}

#[derive(Deserialize, ToSchema)]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Stop {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize, ToSchema)]
struct Prediction {
    content: Content,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a string or a list of parts of the type `text`")]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize, ToSchema)]
struct Part {
    text: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Role {
    System,
    Developer,
    User,
    Assistant,
}

#[derive(Deserialize, ToSchema)]
struct Message {
    role: Role,
    content: Content,
}

/// What a conversation may hold, and we refuse.
#[derive(Deserialize)]
struct Calls {
    messages: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    tool_calls: Option<Vec<IgnoredAny>>,
    function_call: Option<IgnoredAny>,
}

#[derive(Deserialize, ToSchema)]
struct Chat {
    #[schema(min_items = 1)]
    messages: Vec<Message>,
    #[schema(minimum = 1)]
    max_completion_tokens: Option<usize>,
    logprobs: Option<bool>,
    #[schema(maximum = 20)]
    top_logprobs: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a string, a list of token ids, or a list of either")]
enum Prompts {
    Text(String),
    Texts(Vec<String>),
    Tokens(Vec<u32>),
    TokenLists(Vec<Vec<u32>>),
}

#[derive(Deserialize, ToSchema)]
struct Raw {
    /// Control tokens in it are parsed.
    prompt: Prompts,
    #[schema(maximum = 20)]
    logprobs: Option<usize>,
    /// Start each choice with its prompt. `logprobs` then covers the prompt too, and the token that ended the reply.
    echo: Option<bool>,
}

#[derive(ToSchema)]
pub struct ChatRequest {
    #[serde(flatten)]
    own: Chat,
    #[serde(flatten)]
    shared: Shared,
}

#[derive(ToSchema)]
pub struct CompletionRequest {
    #[serde(flatten)]
    own: Raw,
    #[serde(flatten)]
    shared: Shared,
}

/// A request that has passed its checks.
pub struct Order {
    pub request: Request,
    pub is_chat: bool,
    pub streams: bool,
    pub streams_usage: bool,
}

impl ChatRequest {
    pub fn read(body: &Body) -> Result<Order, Failure> {
        refuse_others(body, &["messages", "max_completion_tokens", "logprobs", "top_logprobs"])?;
        let Self { own, mut shared } = Self { own: body.parse()?, shared: body.parse()? };
        let is_call =
            |call: &Call| call.function_call.is_some() || call.tool_calls.as_ref().is_some_and(|all| !all.is_empty());
        if body.parse::<Calls>()?.messages.iter().any(is_call) {
            return Err(Failure::parameter("messages", "holds a tool call, and tools are not supported"));
        }
        if own.messages.is_empty() {
            return Err(Failure::parameter("messages", "is empty"));
        }
        let logprobs = own.logprobs == Some(true);
        let alternatives = own.top_logprobs.unwrap_or(0);
        if alternatives > 0 && !logprobs {
            return Err(Failure::parameter("top_logprobs", "needs `logprobs` to be true"));
        }
        within("top_logprobs", alternatives, 0..=MOST_ALTERNATIVES)?;
        let message = |Message { role, content }| match role {
            Role::System | Role::Developer => ("system", content.text()),
            Role::User => ("user", content.text()),
            Role::Assistant => ("assistant", content.text()),
        };
        shared.max_tokens = own.max_completion_tokens.or(shared.max_tokens);
        if shared.max_tokens == Some(0) {
            return Err(Failure::parameter("max_tokens", "must be at least 1"));
        }
        let prompt = Prompt::Chat(own.messages.into_iter().map(message).collect());
        Ok(Order { is_chat: true, ..shared.order(vec![prompt], logprobs.then_some(alternatives))? })
    }
}

impl CompletionRequest {
    pub fn read(body: &Body) -> Result<Order, Failure> {
        refuse_others(body, &["prompt", "logprobs", "echo"])?;
        let Self { own, mut shared } = Self { own: body.parse()?, shared: body.parse()? };
        within("logprobs", own.logprobs.unwrap_or(0), 0..=MOST_ALTERNATIVES)?;
        let prompts = match own.prompt {
            Prompts::Text(text) => vec![Prompt::Raw(text)],
            Prompts::Texts(texts) => texts.into_iter().map(Prompt::Raw).collect(),
            Prompts::Tokens(ids) => vec![Prompt::Tokens(ids)],
            Prompts::TokenLists(lists) => lists.into_iter().map(Prompt::Tokens).collect(),
        };
        shared.max_tokens = shared.max_tokens.or(Some(COMPLETION_TOKENS));
        let mut order = shared.order(prompts, own.logprobs)?;
        order.request.echoes = own.echo == Some(true);
        Ok(order)
    }
}

impl Shared {
    fn order(self, prompts: Vec<Prompt>, alternatives: Option<usize>) -> Result<Order, Failure> {
        let temperature = within("temperature", self.temperature.unwrap_or(1.0), 0.0..=2.0)?;
        let top_p = within("top_p", self.top_p.unwrap_or(1.0), 0.0..=1.0)?;
        let choices = within("n", self.n.unwrap_or(1), 1..=MOST_CHOICES)?;
        if !(1..=MOST_PROMPTS).contains(&prompts.len()) {
            return Err(Failure::parameter("prompt", format!("must hold from 1 to {MOST_PROMPTS} prompts")));
        }
        let mut stop = match self.stop {
            Some(Stop::One(only)) => vec![only],
            Some(Stop::Several(all)) => all,
            None => Vec::new(),
        };
        stop.retain(|one| !one.is_empty());
        if stop.len() > MOST_STOPS || stop.iter().any(|one| one.len() > LONGEST_STOP) {
            return Err(Failure::parameter(
                "stop",
                format!("takes up to {MOST_STOPS} strings of up to {LONGEST_STOP} bytes"),
            ));
        }
        let seed = self.seed.map_or_else(rand::random, |seed| seed as u64);
        let request = Request {
            prompts,
            choices,
            max_tokens: self.max_tokens,
            sampling: (temperature > 0.0).then_some(Sampling { temperature, top_p, seed }),
            stop,
            prediction: self.prediction.map_or(String::new(), |prediction| prediction.content.text()),
            alternatives,
            echoes: false,
        };
        let streams_usage = self.stream_options.is_some_and(|options| options.include_usage == Some(true));
        Ok(Order { request, is_chat: false, streams: self.stream == Some(true), streams_usage })
    }
}

impl Content {
    fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Parts(parts) => parts.into_iter().map(|part| part.text).collect(),
        }
    }
}

fn within<T: PartialOrd + std::fmt::Display>(name: &str, value: T, range: RangeInclusive<T>) -> Result<T, Failure> {
    let outside = || Failure::parameter(name, format!("must be from {} to {}", range.start(), range.end()));
    Some(value).filter(|value| range.contains(value)).ok_or_else(outside)
}

/// Clients often spell out a parameter's neutral value.
fn refuse_others(body: &Body, own: &[&str]) -> Result<(), Failure> {
    let is_neutral = |name: &str, value: &Value| match name {
        "frequency_penalty" | "presence_penalty" | "min_p" => value.as_f64() == Some(0.0),
        "repetition_penalty" | "repeat_penalty" | "best_of" => value.as_f64() == Some(1.0),
        "top_k" => value.as_i64().is_some_and(|count| count <= 0),
        "logit_bias" => *value == json!({}),
        "tools" | "functions" => *value == json!([]),
        "tool_choice" | "function_call" => *value == "none" || *value == "auto",
        "response_format" => value["type"] == "text",
        "modalities" => *value == json!(["text"]),
        "echo" => *value == false,
        // The chat template is always told not to think.
        "reasoning_effort" => *value == "none",
        "enable_thinking" => *value == false,
        "chat_template_kwargs" => *value == json!({}) || *value == json!({ "enable_thinking": false }),
        "suffix" => *value == "",
        _ => false,
    };
    let known = [own, SHARED, HARMLESS];
    let unsupported = body
        .others(&known)
        .find(|(name, json)| !serde_json::from_str(json).is_ok_and(|value| is_neutral(name, &value)));
    unsupported.map_or(Ok(()), |(name, _)| {
        Err(Failure::parameter(name, "is not supported, and ignoring it could change the answer"))
    })
}
