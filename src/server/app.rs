//! What all requests share.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::Semaphore;

use super::failure::Failure;
use super::helpers::Helpers;
use super::metrics::Metrics;
use super::options::ServerOptions;
use super::queue::Queue;
use crate::calibration::trace::store::Store;
use crate::engine::decode::{Budget, Engine};
use crate::search::Searcher;

pub struct App {
    pub searcher: Searcher,
    pub options: ServerOptions,
    pub is_loopback: bool,
    /// The most that are open at once.
    pub connections: usize,
    /// The bytes of bodies that may still be received.
    pub intake: Arc<Semaphore>,
    /// Takes the place of the engine's, where an upstream writes the replies.
    pub budget: Budget,
    pub queue: Queue,
    pub helpers: Helpers,
    pub store: Option<Store>,
    pub metrics: Metrics,
}

impl App {
    /// `None` with an upstream.
    pub fn engine(&self) -> Option<&Engine> {
        self.searcher.generator().local()?.loaded_engine()
    }

    pub fn health(&self) -> Result<(), Failure> {
        if self.engine().is_some_and(|engine| !engine.is_alive()) {
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "model_died", "the model's thread has died"));
        }
        Ok(())
    }

    pub fn readiness(&self) -> Result<(), Failure> {
        if self.queue.is_draining() {
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "draining", "the server is shutting down"));
        }
        self.health()
    }
}
