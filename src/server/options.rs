//! A server's settings.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// How a [`Server`](super::Server) runs. Start from `ServerOptions::default()`.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServerOptions {
    /// The address to listen on: 127.0.0.1 by default.
    pub host: String,
    /// 0 takes any free one.
    pub port: u16,
    /// The most requests for the model that are held at once, running or waiting. More get 429.
    pub queue: usize,
    /// The most of them that run at once, where the memory holds them.
    pub parallel: usize,
    /// For one request, its wait included.
    pub timeout: Duration,
    /// A larger request is refused.
    pub max_body_bytes: usize,
    /// How many tokens of recent prompts stay cached.
    pub cached_tokens: usize,
    /// Needed on every route but the probes.
    pub api_key: Option<String>,
    /// Names by which a proxy in front of the server is reached.
    pub allowed_hosts: Vec<String>,
    /// Calibrator files, and folders of them. Changes take effect at once.
    pub calibrators: Vec<PathBuf>,
    /// A SQLite file that keeps traces for feedback.
    pub store: Option<PathBuf>,
    /// Beyond this size the oldest traces are dropped, those without feedback first.
    pub store_bytes: u64,
    /// Keep revisions' code in the store too.
    pub store_text: bool,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 8765,
            queue: 32,
            parallel: 8,
            timeout: Duration::from_secs(300),
            max_body_bytes: 1 << 20,
            cached_tokens: 4096,
            api_key: None,
            allowed_hosts: Vec::new(),
            calibrators: Vec::new(),
            store: None,
            store_bytes: 256 << 20,
            store_text: false,
        }
    }
}

/// Leaves out the key.
impl fmt::Debug for ServerOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("ServerOptions")
            .field("host", &self.host)
            .field("port", &self.port)
            .finish_non_exhaustive()
    }
}
