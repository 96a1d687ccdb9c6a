//! `serve`: transport only. Each request runs the library's own code on a thread, and those share the model's passes.

mod app;
mod body;
mod calibration;
mod caller;
mod connections;
mod failure;
mod feedback;
mod guard;
mod helpers;
mod listen;
mod metrics;
mod monitoring;
mod openai;
mod options;
mod queue;
mod record;
mod revisions;
mod routes;
#[cfg(test)]
mod tests;
mod work;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

pub use options::ServerOptions;

use crate::calibration::trace::store::Store;
use crate::engine::decode::Budget;
use crate::engine::model::Headroom;
use crate::front::Reviser;
use crate::support::error::{Error, Result};
use app::App;
use helpers::Helpers;
use metrics::Metrics;
use queue::Queue;

const LONGEST_QUEUE: usize = 100_000;
/// Each takes a thread, and the runtime must keep some for the routes that need no model.
const MOST_PARALLEL: usize = 256;

/// The sidecar, with its port bound and its model loaded. It logs through `tracing`.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: Arc<App>,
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
        let mut searcher = reviser.into_searcher();
        searcher.watch_calibrators(&options.calibrators)?;
        let refused =
            |error| Error::Input(format!("cannot listen on {}, port {}: {error}", options.host, options.port));
        let listener = TcpListener::bind((options.host.as_str(), options.port)).map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let store = options.store.as_ref().map(|path| Store::open(path, options.store_bytes)).transpose()?;
        if let Some(Err(error)) = store.as_ref().map(|store| record::catch_up(&searcher, store)) {
            tracing::warn!(%error, "the store's feedback did not reach the track record");
        }
        let is_loopback = address.ip().is_loopback();
        if !is_loopback && options.api_key.is_none() {
            tracing::warn!("other machines can call this server, and it has no --api-key");
        }
        if let Some(local) = searcher.generator().local() {
            let engine = local.engine()?;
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
        let spare = Headroom::of_process(searcher.options().max_memory_bytes).and_then(|headroom| headroom.budget(0));
        let app = App {
            budget: Budget::new(spare.unwrap_or(usize::MAX)),
            connections,
            intake: body::intake(options.max_body_bytes),
            queue: Queue::new(places, options.parallel),
            helpers: Helpers::new(),
            metrics: Metrics::new(),
            searcher,
            options,
            is_loopback,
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
