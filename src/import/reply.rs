//! Other engines' replies, told apart by their structure.

use serde_json::Value;

/// Engines write −9999 or −3.4e38 for "too small to report". Taken literally, one such token would swamp a mean.
const TOO_SMALL_TO_REPORT: f64 = -9999.0;
const FLOOR: f64 = -30.0;
/// A certain token may come out a rounding error above 0.
const ROUNDING: f64 = 1e-4;

pub struct Token {
    pub bytes: Vec<u8>,
    pub logprob: f64,
    /// The likeliest other token, where the reply lists one.
    pub rival: Option<(String, f64)>,
}

/// One choice of a reply.
pub struct Completion {
    pub tokens: Vec<Token>,
    pub truncated: bool,
    /// The tokens include an echoed prompt whose length is not known.
    pub holds_prompt: bool,
}

pub struct Reply {
    pub id: Option<String>,
    pub model: Option<String>,
    /// Or the reason that the request failed.
    pub completions: Result<Vec<Completion>, String>,
}

pub fn is_reply(value: &Value) -> bool {
    let has = |field: &str| value.get(field).is_some();
    let is_ollama = has("done") || value["logprobs"][0].is_object();
    let is_own_row = has("format") || has("score") || value["logprobs"][0].is_number();
    let reply_fields = ["choices", "error", "completion_probabilities", "tokens_predicted", "output"];
    !is_own_row && (is_ollama || (has("custom_id") && has("response")) || reply_fields.into_iter().any(has))
}

pub fn read(value: &Value) -> Result<Reply, String> {
    // OpenAI's batch output wraps each reply.
    let body = if value.get("custom_id").is_some() { &value["response"]["body"] } else { value };
    let status = value["response"]["status_code"].as_u64().filter(|&status| status >= 400);
    let error = [&value["error"], &body["error"]].into_iter().find(|error| !error.is_null());
    let failure =
        error.map(|error| error["message"].as_str().or(error.as_str()).map_or(error.to_string(), str::to_owned));
    let completions = match failure.or(status.map(|status| format!("HTTP status {status}"))) {
        Some(reason) => Err(format!("the request failed: {reason}")),
        None => Ok(completions(body)?),
    };
    let id = [&value["custom_id"], &value["id"]].into_iter().find_map(|id| crate::trace::name(id).ok().flatten());
    Ok(Reply { id, model: body["model"].as_str().map(str::to_owned), completions })
}

fn completions(body: &Value) -> Result<Vec<Completion>, String> {
    let hit_limit = |part: &Value| {
        let mut reasons =
            ["finish_reason", "done_reason", "stop_type"].into_iter().filter_map(|field| part[field].as_str());
        part["done"] == false || reasons.any(|reason| ["length", "limit", "content_filter", "abort"].contains(&reason))
    };
    if body["object"] == "response" {
        return Err("OpenAI's Responses API is not supported; save chat completions".into());
    }
    let Some(choices) = body["choices"].as_array() else {
        let field =
            if body.get("completion_probabilities").is_some() { "completion_probabilities" } else { "logprobs" };
        return Ok(vec![Completion {
            tokens: listed_tokens(&body[field], field)?,
            truncated: hit_limit(body),
            holds_prompt: false,
        }]);
    };
    let completion = |(index, choice): (usize, &Value)| {
        let (logprobs, field) = (&choice["logprobs"], format!("choices[{index}].logprobs"));
        if choice.get("delta").is_some() {
            return Err("this is a chunk of a stream; save whole replies, with `stream` off".into());
        }
        let (tokens, holds_prompt) = match logprobs["token_logprobs"].as_array() {
            Some(values) => parallel_tokens(&logprobs["tokens"], values, &body["usage"], &field)?,
            None if choice["message"]["refusal"].is_string() || logprobs["refusal"][0].is_object() => {
                (Vec::new(), false)
            }
            None => (listed_tokens(&logprobs["content"], &format!("{field}.content"))?, false),
        };
        Ok(Completion { tokens, truncated: hit_limit(choice), holds_prompt })
    };
    if choices.is_empty() {
        Err("field `choices`: it is empty".into())
    } else {
        choices.iter().enumerate().map(completion).collect()
    }
}

/// A list of `{token, logprob, bytes}`, as in chat replies, llama.cpp and Ollama.
fn listed_tokens(list: &Value, field: &str) -> Result<Vec<Token>, String> {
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
        let listed = entry["top_logprobs"].as_array().into_iter().flatten();
        let rival = listed
            .filter(|other| other["token"] != entry["token"])
            .find_map(|other| Some((other["token"].as_str()?.to_owned(), logprob(&other["logprob"], &field).ok()?)));
        Ok(Token { bytes, logprob: logprob(value, &field)?, rival })
    };
    list.iter().enumerate().map(token).collect()
}

/// The two arrays of a completions reply. With `echo` they start with the prompt, whose first token has no probability.
fn parallel_tokens(texts: &Value, values: &[Value], usage: &Value, field: &str) -> Result<(Vec<Token>, bool), String> {
    let texts = texts.as_array().filter(|texts| texts.len() == values.len());
    let texts = texts.ok_or_else(|| format!("field `{field}`: `tokens` and `token_logprobs` differ in length"))?;
    let is_echo = values.first().is_some_and(Value::is_null);
    // A reply that only scores its prompt has nothing else to keep.
    let prompt =
        usage["prompt_tokens"].as_u64().map(|count| count as usize).filter(|&count| 0 < count && count < values.len());
    let token = |(index, (text, value)): (usize, (&Value, &Value))| {
        Ok(Token {
            bytes: text.as_str().unwrap_or_default().into(),
            logprob: logprob(value, &format!("{field}.token_logprobs[{index}]"))?,
            rival: None,
        })
    };
    let tokens = texts.iter().zip(values).enumerate().skip(if is_echo { prompt.unwrap_or(1) } else { 0 });
    Ok((tokens.map(token).collect::<Result<_, String>>()?, is_echo && prompt.is_none()))
}

fn logprob(value: &Value, field: &str) -> Result<f64, String> {
    match value.as_f64() {
        Some(logprob) if logprob <= TOO_SMALL_TO_REPORT => Ok(FLOOR),
        Some(logprob) if logprob <= ROUNDING => Ok(logprob.min(0.0)),
        _ => Err(format!("field `{field}`: {value} is no log-probability")),
    }
}
