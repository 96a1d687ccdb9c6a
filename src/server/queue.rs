//! The bounded queue before the model.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::failure::Failure;

/// How many threads may still be running for jobs that were given up.
const STRAGGLERS: usize = 8;

pub struct Queue {
    capacity: usize,
    parallel: usize,
    /// Held from admission until the job ends or is given up.
    places: Arc<Semaphore>,
    /// The same, from when the job starts.
    turns: Arc<Semaphore>,
    /// Held until its thread returns.
    threads: Arc<Semaphore>,
    draining: AtomicBool,
}

impl Queue {
    pub fn new(capacity: usize, parallel: usize) -> Self {
        let [places, turns, threads] = [capacity, parallel, parallel + STRAGGLERS].map(Semaphore::new).map(Arc::new);
        Self { capacity, parallel, places, turns, threads, draining: AtomicBool::new(false) }
    }

    pub fn place(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let full =
            |_| Failure::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", "the queue is full; try again shortly");
        self.places.clone().try_acquire_owned().map_err(full)
    }

    pub async fn turn(&self) -> OwnedSemaphorePermit {
        permit(&self.turns).await
    }

    pub async fn thread(&self) -> OwnedSemaphorePermit {
        permit(&self.threads).await
    }

    /// The jobs that wait, and those that run.
    pub fn load(&self) -> [usize; 2] {
        let running = self.parallel - self.turns.available_permits();
        [(self.capacity - self.places.available_permits()).saturating_sub(running), running]
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::SeqCst)
    }

    /// Admits nothing more, and returns when every admitted job is over or given up.
    pub async fn drain(&self) {
        self.draining.store(true, Ordering::SeqCst);
        drop(self.places.acquire_many(self.capacity as u32).await);
    }
}

pub async fn permit(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_owned().await.expect("no semaphore is closed")
}
