//! Threads for the work that is not the model's.

use std::sync::Arc;

use tokio::sync::Semaphore;

const READERS: usize = 2;
const THREADS_ASIDE: usize = 4;

/// They are few, since each takes memory that no budget counts.
pub struct Helpers {
    /// Apart from the others, so that a slow store holds up no request for the model.
    pub readers: Arc<Semaphore>,
    pub aside: Arc<Semaphore>,
}

impl Helpers {
    pub fn new() -> Self {
        Self { readers: Arc::new(Semaphore::new(READERS)), aside: Arc::new(Semaphore::new(THREADS_ASIDE)) }
    }
}
