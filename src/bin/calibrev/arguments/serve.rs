//! Flags of the server.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::ServerOptions;
use clap::Args;
use clap::builder::BoolishValueParser;

use super::model::ModelArguments;
use super::{CutoffArguments, seconds, within};

const FEEDBACK: &str = "Feedback";
const LIMITS: &str = "Limits";

#[derive(Args)]
pub struct ServeArguments {
    #[arg(long, env = "CALIBREV_HOST", default_value_t = ServerOptions::default().host)]
    host: String,
    /// 0 takes any free one, which the log names
    #[arg(long, env = "CALIBREV_PORT", default_value_t = ServerOptions::default().port)]
    port: u16,
    /// Require this key on every route but the probes. The variable keeps it out of the process list
    #[arg(long, value_name = "KEY", env = "CALIBREV_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// A host name by which a proxy in front of the server is reached
    #[arg(long, value_name = "NAME", env = "CALIBREV_ALLOW_HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// A folder of calibrators, which come before the shipped ones; changes take effect at once
    #[arg(long, value_name = "DIR", env = "CALIBREV_CALIBRATORS")]
    calibrators: Option<PathBuf>,
    #[command(flatten)]
    pub cutoffs: CutoffArguments,
    /// Keep each revision's trace in this SQLite file, for feedback and for `fit`
    #[arg(long, value_name = "FILE", env = "CALIBREV_STORE", help_heading = FEEDBACK)]
    store: Option<PathBuf>,
    /// Keep the code there too
    #[arg(long, env = "CALIBREV_STORE_TEXT", value_parser = BoolishValueParser::new(), help_heading = FEEDBACK)]
    store_text: bool,
    /// Beyond this size the oldest traces are dropped, those without feedback first
    #[arg(long, value_name = "MIB", env = "CALIBREV_STORE_LIMIT", value_parser = within(1 << 20), help_heading = FEEDBACK,
        default_value_t = (ServerOptions::default().store_bytes >> 20) as usize)]
    store_limit: usize,
    /// The most requests for the model held at once, running or waiting; more get 429
    #[arg(long, value_name = "N", env = "CALIBREV_QUEUE", default_value_t = ServerOptions::default().queue, help_heading = LIMITS)]
    queue: usize,
    /// The most of them that run at once, where the memory holds them
    #[arg(long, value_name = "N", env = "CALIBREV_PARALLEL", default_value_t = ServerOptions::default().parallel, help_heading = LIMITS)]
    parallel: usize,
    /// For one request, its wait included [default: 300]
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_REQUEST_TIMEOUT", value_parser = seconds, help_heading = LIMITS)]
    request_timeout: Option<Duration>,
    /// The largest request
    #[arg(long, value_name = "KIB", env = "CALIBREV_MAX_BODY", value_parser = within(1 << 20), help_heading = LIMITS,
        default_value_t = ServerOptions::default().max_body_bytes >> 10)]
    max_body: usize,
    /// How many tokens of recent prompts stay cached
    #[arg(long, value_name = "N", env = "CALIBREV_CACHE_TOKENS", default_value_t = ServerOptions::default().cached_tokens, help_heading = LIMITS)]
    cache_tokens: usize,
    #[command(flatten)]
    pub model: ModelArguments,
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
