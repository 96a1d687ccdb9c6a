//! `serve`: transport only. Each request runs the library's own code on a thread, and those share the model's passes.

mod body;
mod calibration;
mod caller;
mod connections;
mod failure;
mod feedback;
mod guard;
mod listen;
mod metrics;
mod openai;
mod queue;
mod revisions;
mod routes;
mod shelf;
#[cfg(test)]
mod tests;
mod work;

use std::fmt;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::Semaphore;

use crate::calibration::trace::store::Store;
use crate::engine::decode::{Budget, Engine};
use crate::engine::model::Headroom;
use crate::search::{Generator, Reviser};
use crate::support::error::{Error, Result};
use failure::Failure;
use metrics::Metrics;
use queue::Queue;
use shelf::Shelf;
use work::Helpers;

const LONGEST_QUEUE: usize = 100_000;
/// Each takes a thread, and the runtime must keep some for the routes that need no model.
const MOST_PARALLEL: usize = 256;

/// How a [`Server`] runs. Start from `ServerOptions::default()`.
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

/// The sidecar, with its port bound and its model loaded. It logs through `tracing`.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: Arc<App>,
}

/// What all requests share.
struct App {
    reviser: Reviser,
    options: ServerOptions,
    is_loopback: bool,
    /// The most that are open at once.
    connections: usize,
    /// The bytes of bodies that may still be received.
    intake: Arc<Semaphore>,
    /// Takes the place of the engine's, where an upstream writes the replies.
    budget: Budget,
    queue: Queue,
    helpers: Helpers,
    shelf: Shelf,
    store: Option<Store>,
    metrics: Metrics,
}

impl Server {
    /// Checks the options and takes the port. Nothing is answered before [`Server::run`].
    pub fn bind(reviser: Reviser, options: ServerOptions) -> Result<Self> {
        if !(1..=LONGEST_QUEUE).contains(&options.queue) || !(1..=MOST_PARALLEL).contains(&options.parallel) {
            let limits =
                format!("the queue must hold 1 to {LONGEST_QUEUE} requests, of which 1 to {MOST_PARALLEL} run at once");
            return Err(Error::Input(limits));
        }
        if options.api_key.as_ref().is_some_and(|key| key.is_empty() || key.trim() != key) {
            return Err(Error::Input("the API key is empty, or starts or ends with white space".into()));
        }
        let shelf = Shelf::new(&options.calibrators, reviser.options.calibrator.as_ref(), reviser.options.offline)?;
        let refused =
            |error| Error::Input(format!("cannot listen on {}, port {}: {error}", options.host, options.port));
        let listener = TcpListener::bind((options.host.as_str(), options.port)).map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let store = options.store.as_ref().map(|path| Store::open(path, options.store_bytes)).transpose()?;
        let is_loopback = address.ip().is_loopback();
        if !is_loopback && options.api_key.is_none() {
            tracing::warn!("other machines can call this server, and it has no --api-key");
        }
        if let Generator::Local(local) = &reviser.generator {
            let engine = local.engine(&reviser.options)?;
            engine.cache_up_to(options.cached_tokens);
            engine.share()?;
            tracing::info!(mib = engine.memory().total >> 20, limit = local.model.allowance.limit, "memory budget");
        }
        let connections = connections::capacity(options.queue, options.parallel);
        // A job's connection is never closed for another, so some must be left for the probes.
        let places = options.queue.min(connections - connections.div_ceil(4));
        if places < options.queue {
            tracing::warn!(places, "the limit on open files shortens the queue; see `ulimit -n`");
        }
        let spare = Headroom::of_process(reviser.options.max_memory_bytes).and_then(|headroom| headroom.budget(0));
        let app = App {
            budget: Budget::new(spare.unwrap_or(usize::MAX)),
            connections,
            intake: body::intake(options.max_body_bytes),
            queue: Queue::new(places, options.parallel),
            helpers: Helpers::new(),
            metrics: Metrics::new(),
            reviser,
            options,
            is_loopback,
            shelf,
            store,
        };
        Ok(Self { listener, address, app: Arc::new(app) })
    }

    /// With the port that was taken.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until SIGTERM or SIGINT, then finishes the requests that it has taken on. It starts its own async runtime.
    ///
    /// A second signal drops them, and gives [`Error::Interrupted`].
    pub fn run(self) -> Result<()> {
        let failed = |error: std::io::Error| Error::Engine(error.to_string());
        // The cores belong to the model.
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().map_err(failed)?;
        let served = runtime.block_on(listen::serve(self.listener, self.app.clone()));
        runtime.shutdown_background();
        if served.map_err(failed)? { Ok(()) } else { Err(Error::Interrupted) }
    }
}

impl App {
    /// `None` with an upstream.
    fn engine(&self) -> Option<&Engine> {
        if let Generator::Local(local) = &self.reviser.generator { local.engine.get() } else { None }
    }

    fn health(&self) -> Result<(), Failure> {
        if self.engine().is_some_and(|engine| !engine.is_alive()) {
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "model_died", "the model's thread has died"));
        }
        Ok(())
    }

    fn readiness(&self) -> Result<(), Failure> {
        if self.queue.is_draining() {
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "draining", "the server is shutting down"));
        }
        self.health()
    }
}
