//! Flags of the server.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::ServerOptions;
use clap::Args;
use clap::builder::BoolishValueParser;

use super::cutoffs::CutoffArguments;
use super::model::ModelArguments;
use super::record::RecordArguments;
use super::values::{seconds, within};

const FEEDBACK: &str = "Feedback";
const LIMITS: &str = "Limits";

#[derive(Args)]
pub struct ServeArguments {
    /// The address to listen on
    #[arg(long, env = "CALIBREV_HOST", default_value_t = ServerOptions::default().host)]
    host: String,
    /// The port to listen on; 0 takes any free one, which the log names
    #[arg(long, env = "CALIBREV_PORT", default_value_t = ServerOptions::default().port)]
    port: u16,
    /// Require this key on every route but /health and /ready
    ///
    /// Set it by its variable to keep it out of the process list.
    #[arg(long, value_name = "KEY", env = "CALIBREV_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// A host name by which a proxy in front of the server is reached
    #[arg(long, value_name = "NAME", env = "CALIBREV_ALLOW_HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// A folder of calibrators, which come before the shipped ones; changes take effect at once
    ///
    /// Of those that fit, one for the request's task comes first, and then the newest. One that was fitted on fewer than
    /// 100 rows displaces no larger one unless a request singles it out by name.
    #[arg(long, value_name = "DIR", env = "CALIBREV_CALIBRATORS")]
    calibrators: Option<PathBuf>,
    #[command(flatten)]
    pub cutoffs: CutoffArguments,
    /// Keep each revision's trace in this SQLite file, for feedback and for `fit`
    #[arg(long, value_name = "FILE", env = "CALIBREV_STORE", help_heading = FEEDBACK)]
    store: Option<PathBuf>,
    /// Keep the code in the store too
    #[arg(long, env = "CALIBREV_STORE_TEXT", value_parser = BoolishValueParser::new(), help_heading = FEEDBACK)]
    store_text: bool,
    /// The size of the store beyond which its oldest traces are dropped
    ///
    /// Those without feedback go first, and labelled ones only while they fill over three quarters of it.
    #[arg(long, value_name = "MIB", env = "CALIBREV_STORE_LIMIT", value_parser = within(1 << 20), help_heading = FEEDBACK,
        default_value_t = (ServerOptions::default().store_bytes >> 20) as usize)]
    store_limit: usize,
    /// The most requests for the model held at once, running or waiting; more get 429 with Retry-After
    ///
    /// The default allows 560 open connections. A low `ulimit -n` allows fewer, and can shorten the queue. Past that
    /// number, the connection that has kept the server waiting longest is closed, so that probes get through; one with a
    /// request for the model never is.
    #[arg(long, value_name = "N", env = "CALIBREV_QUEUE", default_value_t = ServerOptions::default().queue, help_heading = LIMITS)]
    queue: usize,
    /// The most requests that run at once, if the memory holds them; the others wait
    #[arg(long, value_name = "N", env = "CALIBREV_PARALLEL", default_value_t = ServerOptions::default().parallel, help_heading = LIMITS)]
    parallel: usize,
    /// The longest that one request may take, its wait included [default: 300]
    ///
    /// It then gets 504, or the candidates found so far. One that does not stop is answered a second later all the same,
    /// or five if it has candidates to hand in, and its place is freed.
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_REQUEST_TIMEOUT", value_parser = seconds, help_heading = LIMITS)]
    request_timeout: Option<Duration>,
    /// The largest body of a request; a larger one gets 413
    ///
    /// A body that takes over 30 s to arrive gets 408. New ones get 429 while 16 times this limit, and at least 16 MiB,
    /// is still arriving. Headers may take 32 KiB and 75 s.
    #[arg(long, value_name = "KIB", env = "CALIBREV_MAX_BODY", value_parser = within(1 << 20), help_heading = LIMITS,
        default_value_t = ServerOptions::default().max_body_bytes >> 10)]
    max_body: usize,
    /// How many tokens stay cached, of up to 16 recent prompts; the least recently used goes first
    #[arg(long, value_name = "N", env = "CALIBREV_CACHE_TOKENS", default_value_t = ServerOptions::default().cached_tokens, help_heading = LIMITS)]
    cache_tokens: usize,
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    pub record: RecordArguments,
}

impl ServeArguments {
    pub fn options(&self) -> ServerOptions {
        let mut options = ServerOptions::default();
        options.host = self.host.clone();
        options.port = self.port;
        options.api_key = self.api_key.clone();
        options.allowed_hosts = self.allow_host.clone();
        let own_file = self.model.calibrator.as_ref().filter(|name| name.exists());
        options.calibrators = self.calibrators.iter().chain(own_file).cloned().collect();
        options.store = self.store.clone();
        options.store_text = self.store_text;
        options.store_bytes = (self.store_limit as u64) << 20;
        options.queue = self.queue;
        options.parallel = self.parallel;
        options.cached_tokens = self.cache_tokens;
        options.timeout = self.request_timeout.unwrap_or(options.timeout);
        options.max_body_bytes = self.max_body << 10;
        options
    }
}
