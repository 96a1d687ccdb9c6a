//! Other engines' responses, told apart by their structure.

use serde_json::Value;

use crate::support::names;

/// Engines write −9999 or −3.4e38 for "too small to report". Taken literally, one such token would swamp a mean.
const TOO_SMALL_TO_REPORT: f64 = -9999.0;
const FLOOR: f64 = -30.0;
/// A certain token may come out a rounding error above 0.
const ROUNDING: f64 = 1e-4;
pub const UNKNOWN_SHAPE: &str = "this reply has a shape that is not supported; those of OpenAI's chat and completions \
                                 routes (as vLLM and SGLang give too), llama.cpp and Ollama are";

pub struct ReportedToken {
    pub bytes: Vec<u8>,
    pub logprob: f64,
    /// The likeliest other token, where the response lists one.
    pub rival: Option<(String, f64)>,
    /// By how much the likeliest token's log-probability leads the next one's, whichever was taken.
    pub lead: Option<f64>,
}

/// One of a response's replies.
pub struct Choice {
    /// The reply itself. The tokens only carry its probabilities.
    pub text: String,
    pub tokens: Vec<ReportedToken>,
    pub is_cut_off: bool,
    /// The response has a thought in a field of its own.
    pub has_thought: bool,
    /// The tokens include an echoed prompt whose length is not known.
    pub holds_prompt: bool,
}

pub struct Response {
    pub id: Option<String>,
    pub model: Option<String>,
    /// Or the reason that the request failed, whose second line is the engine's own.
    pub choices: Result<Vec<Choice>, String>,
}

impl Choice {
    /// `part` is a choice, or the whole body where the engine has no choices.
    fn read(part: &Value, tokens: impl FnOnce() -> Result<Vec<ReportedToken>, String>) -> Result<Self, String> {
        let holder = part.get("message").unwrap_or(part);
        let stated = ["content", "response", "text"].into_iter().find_map(|field| holder.get(field)).map(text_of);
        let has_nothing_to_score = stated.as_ref().is_some_and(String::is_empty) || holder["refusal"].is_string();
        let tokens = tokens().or_else(|missing| if has_nothing_to_score { Ok(Vec::new()) } else { Err(missing) })?;
        let mut reasons =
            ["finish_reason", "done_reason", "stop_type"].into_iter().filter_map(|field| part[field].as_str());
        let hit_limit = reasons.any(|reason| ["length", "limit", "content_filter", "abort"].contains(&reason));
        let has_thought =
            ["reasoning_content", "reasoning", "thinking"].iter().any(|field| !text_of(&holder[field]).is_empty());
        Ok(Self {
            // Replies are sometimes saved with their log-probabilities alone.
            text: stated.unwrap_or_else(|| spelling(&tokens)),
            tokens,
            is_cut_off: hit_limit || part["done"] == false,
            has_thought,
            holds_prompt: false,
        })
    }
}

/// Whether a value is a response of a shape that we know, and not a user's own row.
pub fn is_response(value: &Value) -> bool {
    let has = |field: &str| value.get(field).is_some();
    let is_ollama = has("done") || value["logprobs"][0].is_object();
    let fields = ["choices", "error", "completion_probabilities", "tokens_predicted", "output"];
    let is_batch = has("custom_id") && has("response");
    !is_own_row(value) && (is_ollama || is_batch || value["object"] == "error" || fields.into_iter().any(has))
}

/// Whether a value is nested as responses are, though in no way that we know.
pub fn is_unknown_response(value: &Value) -> bool {
    let is_nested = |field: &Value| field.is_object() || field[0].is_object();
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    !is_own_row(value)
        && !is_response(value)
        && (fields.into_iter().any(is_nested) || value.get("generated_text").is_some())
}

fn is_own_row(value: &Value) -> bool {
    value.get("format").is_some() || value.get("score").is_some() || value["logprobs"][0].is_number()
}

pub fn read(value: &Value) -> Result<Response, String> {
    // OpenAI's batch output wraps each response.
    let body = if value.get("custom_id").is_some() { &value["response"]["body"] } else { value };
    let status = value["response"]["status_code"].as_u64().filter(|&status| status >= 400);
    let choices = match (stated_error(value).or_else(|| stated_error(body)), status) {
        (Some(message), _) => Err(format!("the request failed:\n{message}")),
        (None, Some(status)) => Err(format!("the request failed with HTTP status {status}")),
        (None, None) => Ok(choices(body)?),
    };
    let id = [&value["custom_id"], &value["id"]].into_iter().find_map(|id| names::name(id).ok().flatten());
    Ok(Response { id, model: body["model"].as_str().map(str::to_owned), choices })
}

/// The message of a body that reports an error. SGLang's is the error itself.
pub fn stated_error(body: &Value) -> Option<String> {
    let error = if body["object"] == "error" { body } else { &body["error"] };
    (!error.is_null()).then(|| error["message"].as_str().or(error.as_str()).map_or(error.to_string(), str::to_owned))
}

/// A text, or the text among a list of parts, of which others may be thoughts.
pub fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["type"] == "text");
    parts.map(|part| &part["text"]).chain([content]).filter_map(Value::as_str).collect()
}

fn choices(body: &Value) -> Result<Vec<Choice>, String> {
    if body["object"] == "response" {
        return Err("OpenAI's Responses API is not supported; save chat completions".into());
    }
    let Some(choices) = body["choices"].as_array() else {
        let has = |field: &str| body.get(field).is_some();
        let field = match () {
            () if has("completion_probabilities") || has("tokens_predicted") => "completion_probabilities",
            () if has("done") || has("logprobs") => "logprobs",
            () => return Err(UNKNOWN_SHAPE.into()),
        };
        return Ok(vec![Choice::read(body, || listed_tokens(&body[field], field))?]);
    };
    if choices.is_empty() {
        return Err("field `choices`: it is empty".into());
    }
    let choice = |(index, choice): (usize, &Value)| {
        let logprobs = &choice["logprobs"];
        let field = format!("choices[{index}].logprobs");
        match logprobs["token_logprobs"].as_array() {
            _ if choice.get("delta").is_some() => {
                Err("this is a chunk of a stream; save whole replies, with `stream` off".into())
            }
            Some(values) => completion(choice, values, &body["usage"], &field),
            None => Choice::read(choice, || listed_tokens(&logprobs["content"], &format!("{field}.content"))),
        }
    };
    choices.iter().enumerate().map(choice).collect()
}

/// A list of `{token, logprob, bytes}`, as in chat replies, llama.cpp and Ollama.
fn listed_tokens(list: &Value, field: &str) -> Result<Vec<ReportedToken>, String> {
    let list =
        list.as_array().ok_or_else(|| format!("field `{field}` is missing; ask the engine for log-probabilities"))?;
    let token = |(index, entry): (usize, &Value)| {
        let field = format!("{field}[{index}].logprob");
        let value = entry
            .get("logprob")
            .ok_or_else(|| format!("field `{field}` is missing; probabilities taken after sampling will not do"))?;
        // Exact even where the token is half of a character.
        let bytes = serde_json::from_value(entry["bytes"].clone())
            .unwrap_or_else(|_| entry["token"].as_str().unwrap_or_default().into());
        let listed = || entry["top_logprobs"].as_array().into_iter().flatten();
        let rival = listed()
            .filter(|other| other["token"] != entry["token"])
            .find_map(|other| Some((other["token"].as_str()?.to_owned(), logprob(&other["logprob"], &field).ok()?)));
        let mut likeliest =
            listed().filter_map(|other| other["logprob"].as_f64()).filter(|&value| value > TOO_SMALL_TO_REPORT);
        let lead = likeliest.next().zip(likeliest.next()).map(|(first, second)| (first - second).abs());
        Ok(ReportedToken { bytes, logprob: logprob(value, &field)?, rival, lead })
    };
    list.iter().enumerate().map(token).collect()
}

/// A completion has two arrays. With `echo` they start with the prompt, whose first token has no probability.
fn completion(choice: &Value, values: &[Value], usage: &Value, field: &str) -> Result<Choice, String> {
    let texts = choice["logprobs"]["tokens"].as_array().filter(|texts| texts.len() == values.len());
    let texts = texts.ok_or_else(|| format!("field `{field}`: `tokens` and `token_logprobs` differ in length"))?;
    let is_echo = values.first().is_some_and(Value::is_null);
    // A reply that only scores its prompt has nothing else to keep.
    let prompt =
        usage["prompt_tokens"].as_u64().map(|count| count as usize).filter(|&count| 0 < count && count < values.len());
    let token = |(index, (text, value)): (usize, (&Value, &Value))| {
        let logprob = logprob(value, &format!("{field}.token_logprobs[{index}]"))?;
        Ok(ReportedToken { bytes: text.as_str().unwrap_or_default().into(), logprob, rival: None, lead: None })
    };
    let skipped = if is_echo { prompt.unwrap_or(1) } else { 0 };
    let mut read = Choice::read(choice, || texts.iter().zip(values).enumerate().skip(skipped).map(token).collect())?;
    if is_echo {
        let echoed: String = texts[..skipped].iter().filter_map(Value::as_str).collect();
        read.text = read.text.strip_prefix(&echoed).map_or_else(|| spelling(&read.tokens), str::to_owned);
        read.holds_prompt = prompt.is_none();
    }
    Ok(read)
}

fn spelling(tokens: &[ReportedToken]) -> String {
    String::from_utf8_lossy(&tokens.iter().flat_map(|token| token.bytes.clone()).collect::<Vec<_>>()).into()
}

fn logprob(value: &Value, field: &str) -> Result<f64, String> {
    match value.as_f64() {
        Some(logprob) if logprob <= TOO_SMALL_TO_REPORT => Ok(FLOOR),
        Some(logprob) if logprob <= ROUNDING => Ok(logprob.min(0.0)),
        _ => Err(format!("field `{field}`: {value} is no log-probability")),
    }
}
