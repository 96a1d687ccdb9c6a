//! A client for another engine's OpenAI-compatible chat route.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client as Http, Response, StatusCode, Url};
use serde_json::{Value, json};

use crate::decode::{Interrupt, Sampling, Usage};
use crate::error::{Error, Result};
use crate::import::reply::{self, Completion};
use crate::model::Message;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const INTERRUPT_POLL: Duration = Duration::from_millis(50);
const QUOTED_CHARACTERS: usize = 300;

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
}

pub struct Answer {
    pub completion: Completion,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
}

/// A try that went wrong.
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
        let mut client = Self { model: settings.model.clone().unwrap_or_default(), settings, base, http };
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
            "model": self.model, "messages": messages, "max_tokens": max_tokens,
            "temperature": temperature, "top_p": top_p,
            // Some servers read a seed as a signed 32-bit number.
            "seed": seed % (1 << 31),
            "logprobs": true, "top_logprobs": 2,
        });
        let body = self.call("chat/completions", Some(&request), interrupt)?;
        let completions = reply::read(&body).and_then(|reply| reply.completions);
        let completion =
            completions.map_err(|reason| self.error(format!("its reply is unusable: {reason}")))?.remove(0);
        // The code is read from the tokens. Servers spell a split character in several ways, so only ASCII is compared.
        let ascii = |bytes: &[u8]| {
            bytes.iter().filter(|byte| byte.is_ascii_graphic()).map(|&byte| char::from(byte)).collect::<String>()
        };
        let spelled: String = completion.tokens.iter().map(|token| ascii(&token.bytes)).collect();
        if !spelled.contains(&ascii(body["choices"][0]["message"]["content"].as_str().unwrap_or_default().as_bytes())) {
            return Err(self.error("the tokens in its log-probabilities do not add up to its text".into()));
        }
        Ok(Answer {
            completion,
            prompt_tokens: count(&body["usage"]["prompt_tokens"]),
            cached_tokens: count(&body["usage"]["prompt_tokens_details"]["cached_tokens"]),
        })
    }

    /// A greedy reply that the server holds to a JSON schema.
    pub fn document(&self, messages: &[Message], schema: &Value, max_tokens: usize) -> Result<(String, Usage)> {
        let request = json!({
            "model": self.model, "messages": messages, "max_tokens": max_tokens, "temperature": 0,
            "response_format": { "type": "json_schema", "json_schema": { "name": "document", "strict": true, "schema": schema } },
        });
        let body = self.call("chat/completions", Some(&request), &Interrupt::default())?;
        if body["choices"][0]["finish_reason"] == "length" {
            return Err(self.error(format!("its document did not end within {max_tokens} tokens; see --max-tokens")));
        }
        let text = body["choices"][0]["message"]["content"].as_str();
        let [prompt_tokens, output_tokens] =
            ["prompt_tokens", "completion_tokens"].map(|key| count(&body["usage"][key]));
        let usage = Usage { prompt_tokens, output_tokens, ..Usage::default() };
        Ok((text.ok_or_else(|| self.error("its reply has no text".into()))?.into(), usage))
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
                    return Err(Error::Unavailable { url: self.url(), reason: format!("{reason} (tries: {tries})") });
                }
                Failure::Lasting(reason) => return Err(self.error(reason)),
                Failure::Refused(reason) => return Err(Error::Input(self.error(reason).to_string())),
            }
        }
    }

    async fn try_once(&self, route: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let (mut url, timeout) = (self.base.clone(), self.settings.timeout);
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
        let response = request.timeout(timeout).send().await.map_err(unreachable)?;
        let (status, pause) = (response.status(), asked_pause(&response));
        let text = response.text().await.map_err(unreachable)?;
        let value: Option<Value> = serde_json::from_str(&text).ok();
        if status.is_success() {
            return value
                .ok_or_else(|| Failure::Lasting(format!("/{route} did not answer with JSON: {}", quoted(&text))));
        }
        // Its message may quote the code.
        tracing::warn!(status = status.as_u16(), "upstream failed");
        let stated = value.as_ref().and_then(|value| value["error"]["message"].as_str().or(value["message"].as_str()));
        let reason = format!("/{route} answered {status}: {}", quoted(stated.unwrap_or(&text)));
        Err(match status {
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Failure::Passing(reason, pause),
            _ if status.is_server_error() => Failure::Passing(reason, pause),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Failure::Lasting(format!("{reason}; see --upstream-key"))
            }
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => Failure::Refused(reason),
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
