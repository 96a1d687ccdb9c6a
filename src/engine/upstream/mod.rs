//! A client for another engine's OpenAI-compatible chat route.

mod dialect;
pub mod faithfulness;

use std::fmt;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client as Http, Response, StatusCode, Url};
use serde_json::{Value, json};

use crate::engine::decode::{Sampling, Usage};
use crate::engine::model::Message;
use crate::engine::response::{self, Choice};
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;
use dialect::Dialect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const INTERRUPT_POLL: Duration = Duration::from_millis(50);
const QUOTED_CHARACTERS: usize = 300;
/// A token with its rivals takes about 400 bytes, so this is over half a million of them.
const LARGEST_RESPONSE: usize = 256 << 20;
/// Adds a few tokens to a prompt, whatever the tokenizer.
const PADDING: &str = "\n1 a 2 b 3 c 4 d";

/// A vLLM, llama.cpp or other OpenAI-compatible server that writes the revisions.
#[derive(Clone)]
#[non_exhaustive]
pub struct Upstream {
    /// Its base URL. `/v1` is added to one without a path.
    pub url: String,
    /// By default, the one model that it lists.
    pub model: Option<String>,
    /// Sent as a bearer token.
    pub api_key: Option<String>,
    /// For each try of a request.
    pub timeout: Duration,
    /// Further tries after a failed connection, a time-out, or a status of 408, 429 or 5xx.
    pub retries: u32,
}

impl Upstream {
    /// The server at this URL, with the default settings.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), model: None, api_key: None, timeout: Duration::from_secs(120), retries: 2 }
    }
}

/// Leaves out the key, and the URL, which may hold a password.
impl fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Upstream").field("model", &self.model).finish_non_exhaustive()
    }
}

pub struct Client {
    settings: Upstream,
    base: Url,
    http: Http,
    pub model: String,
    /// Set by the first request that the server takes.
    dialect: OnceLock<Dialect>,
}

pub struct Answer {
    pub choice: Choice,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
}

/// A try that went wrong. What the server said stands on a second line, since it may quote the code.
enum Failure {
    /// With the pause that the server asked for.
    Passing(String, Option<Duration>),
    Lasting(String),
    /// The server is well, and will not take this request.
    Refused(String),
}

impl Client {
    pub fn connect(settings: Upstream) -> Result<Self> {
        let not_a_url = || Error::Input("--upstream needs a URL, such as http://127.0.0.1:8080/v1".into());
        let base = Url::parse(&settings.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut base = base.ok_or_else(not_a_url)?;
        let path = base.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        base.set_path(if path.is_empty() { "/v1" } else { &path });
        // A redirect could carry users' code to a host that they did not name.
        let http = Http::builder().connect_timeout(CONNECT_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let host = base.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_here = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        // Each call has a runtime of its own, which no connection outlives.
        let http = if is_here { http.no_proxy() } else { http }.pool_max_idle_per_host(0).build();
        let http = http.map_err(|error| Error::Engine(error.to_string()))?;
        let model = settings.model.clone().unwrap_or_default();
        let mut client = Self { model, settings, base, http, dialect: OnceLock::new() };
        if client.model.is_empty() {
            client.model = client.only_model()?;
        }
        Ok(client)
    }

    pub fn chat(
        &self,
        messages: &[Message],
        sampling: Option<Sampling>,
        max_tokens: usize,
        interrupt: &Interrupt,
    ) -> Result<Answer> {
        let Sampling { temperature, top_p, seed } =
            sampling.unwrap_or(Sampling { temperature: 0.0, top_p: 1.0, seed: 0 });
        let request = json!({
            "model": self.model, "messages": messages, "temperature": temperature, "top_p": top_p,
            // Some servers read a seed as a signed 32-bit number.
            "seed": seed % (1 << 31),
            "logprobs": true, "top_logprobs": 2,
        });
        let body = self.complete(&request, max_tokens, interrupt)?;
        let choices = response::read(&body).and_then(|response| response.choices);
        let choice = choices.map_err(|reason| self.error(format!("its reply is unusable: {reason}")))?.remove(0);
        if faithfulness::has_lost_probabilities(&choice) {
            return Err(
                self.error("every log-probability after the first is 0; turn off its speculative decoding".into())
            );
        }
        let prompt_tokens = count(&body["usage"]["prompt_tokens"]);
        self.require_whole_prompt(messages, prompt_tokens, interrupt)?;
        let cached_tokens = count(&body["usage"]["prompt_tokens_details"]["cached_tokens"]);
        Ok(Answer { choice, prompt_tokens, cached_tokens })
    }

    /// A greedy reply that the server holds to a JSON schema.
    pub fn document(&self, messages: &[Message], schema: &Value, max_tokens: usize) -> Result<(String, Usage)> {
        let request = json!({
            "model": self.model, "messages": messages, "temperature": 0,
            "response_format": { "type": "json_schema", "json_schema": { "name": "document", "strict": true, "schema": schema } },
        });
        let interrupt = Interrupt::default();
        let body = self.complete(&request, max_tokens, &interrupt)?;
        if body["choices"][0]["finish_reason"] == "length" {
            return Err(self.error(format!("its document did not end within {max_tokens} tokens; see --max-tokens")));
        }
        let text = Some(response::text_of(&body["choices"][0]["message"]["content"])).filter(|text| !text.is_empty());
        let [prompt_tokens, output_tokens] =
            ["prompt_tokens", "completion_tokens"].map(|key| count(&body["usage"][key]));
        self.require_whole_prompt(messages, prompt_tokens, &interrupt)?;
        let usage = Usage { prompt_tokens, output_tokens, ..Usage::default() };
        Ok((text.ok_or_else(|| self.error("its reply has no text".into()))?, usage))
    }

    /// Until the server has taken a request, a refusal may be about a field that it does not know.
    fn complete(&self, request: &Value, max_tokens: usize, interrupt: &Interrupt) -> Result<Value> {
        let mut dialect = self.dialect.get().cloned().unwrap_or_default();
        loop {
            match self.call("chat/completions", Some(&dialect.complete(request, max_tokens)), interrupt) {
                Err(Error::Input(refusal)) if self.dialect.get().is_none() => {
                    dialect = dialect.after(&refusal).ok_or(Error::Input(refusal))?;
                }
                answer => return answer.inspect(|_| drop(self.dialect.set(dialect))),
            }
        }
    }

    /// Ollama cuts a prompt to its context without a word, and the model then revises a file that it has half seen.
    fn require_whole_prompt(&self, messages: &[Message], counted: usize, interrupt: &Interrupt) -> Result<()> {
        // A cut prompt is one whose count does not grow with it.
        let stays_the_same = || {
            let mut padded = json!(messages);
            padded[messages.len() - 1]["content"] = format!("{}{PADDING}", messages[messages.len() - 1].content).into();
            let body = self.complete(&json!({ "model": self.model, "messages": padded }), 1, interrupt)?;
            Ok::<_, Error>(count(&body["usage"]["prompt_tokens"]) <= counted)
        };
        if faithfulness::is_surely_cut(messages, counted) || (faithfulness::may_be_cut(counted) && stays_the_same()?) {
            return Err(Error::Input(format!(
                "upstream {}: it read only {counted} tokens of the prompt; give it a longer context, \
                 as with OLLAMA_CONTEXT_LENGTH, or pick a part of the file with --lines or --function",
                self.url()
            )));
        }
        Ok(())
    }

    pub fn error(&self, reason: String) -> Error {
        Error::Upstream { url: self.url(), reason }
    }

    /// Without any password that it holds.
    fn url(&self) -> String {
        self.base.origin().ascii_serialization() + self.base.path()
    }

    fn only_model(&self) -> Result<String> {
        let listed = self.call("models", None, &Interrupt::default())?;
        let names = listed["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str());
        match names.collect::<Vec<_>>()[..] {
            [only] => Ok(only.into()),
            ref names => Err(self.error(format!(
                "it lists {} models, so name one with --model: {}",
                names.len(),
                quoted(&names.join(", "))
            ))),
        }
    }

    /// An interrupt closes the connection, which tells the server to stop too.
    fn call(&self, route: &str, body: Option<&Value>, interrupt: &Interrupt) -> Result<Value> {
        let interrupted = async {
            while interrupt.check().is_ok() {
                tokio::time::sleep(INTERRUPT_POLL).await;
            }
            Err(Error::Interrupted)
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|error| Error::Engine(error.to_string()))?.block_on(async {
            tokio::select! { biased; error = interrupted => error, answer = self.keep_trying(route, body) => answer }
        })
    }

    async fn keep_trying(&self, route: &str, body: Option<&Value>) -> Result<Value> {
        let mut tries = 0;
        loop {
            let failure = match self.try_once(route, body).await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            tries += 1;
            match failure {
                Failure::Passing(_, asked) if tries <= self.settings.retries => {
                    let pause = asked.unwrap_or(FIRST_PAUSE * (1 << (tries - 1).min(8))).min(LONGEST_PAUSE);
                    tokio::time::sleep(pause).await;
                }
                Failure::Passing(reason, _) => {
                    let reason = if tries == 1 { reason } else { format!("after {tries} tries, {reason}") };
                    return Err(Error::Unavailable { url: self.url(), reason });
                }
                Failure::Lasting(reason) => return Err(self.error(reason)),
                Failure::Refused(reason) => return Err(Error::Input(self.error(reason).to_string())),
            }
        }
    }

    async fn try_once(&self, route: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let mut url = self.base.clone();
        let timeout = self.settings.timeout;
        url.set_path(&format!("{}/{route}", self.base.path()));
        let mut request =
            body.map_or_else(|| self.http.get(url.clone()), |body| self.http.post(url.clone()).json(body));
        if let Some(key) = &self.settings.api_key {
            request = request.bearer_auth(key);
        }
        let unreachable = |error: reqwest::Error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let reason = match causes.last() {
                Some(cause) if !error.is_timeout() => format!("the connection failed: {cause}"),
                _ => format!("it gave no answer within {} s; see --upstream-timeout", timeout.as_secs_f64()),
            };
            tracing::warn!(reason, "upstream failed");
            Failure::Passing(reason, None)
        };
        let mut response = request.timeout(timeout).send().await.map_err(unreachable)?;
        let status = response.status();
        let pause = asked_pause(&response);
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            if bytes.len() > LARGEST_RESPONSE {
                return Err(Failure::Lasting(format!("/{route} answered with over {} MiB", LARGEST_RESPONSE >> 20)));
            }
        }
        let text = String::from_utf8_lossy(&bytes);
        let value: Option<Value> = serde_json::from_str(&text).ok();
        if status.is_success() {
            return value
                .ok_or_else(|| Failure::Lasting(format!("/{route} did not answer with JSON\n{}", quoted(&text))));
        }
        // Its message may quote the code.
        tracing::warn!(status = status.as_u16(), "upstream failed");
        let stated =
            value.and_then(|value| response::stated_error(&value).or(value["message"].as_str().map(str::to_owned)));
        let is_about_the_key = [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status);
        let advice = if is_about_the_key { "; see --upstream-key" } else { "" };
        let reason = format!("/{route} answered {status}{advice}\n{}", quoted(stated.as_deref().unwrap_or(&text)));
        Err(match status {
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Failure::Passing(reason, pause),
            _ if status.is_server_error() => Failure::Passing(reason, pause),
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY => {
                Failure::Refused(reason)
            }
            _ => Failure::Lasting(reason),
        })
    }
}

fn count(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

fn asked_pause(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

fn quoted(text: &str) -> String {
    text.trim().chars().take(QUOTED_CHARACTERS).collect()
}
