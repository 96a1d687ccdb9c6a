//! How work is called off between two of its steps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::support::error::{Error, Result};

/// Calls work off from another thread. Clones are cancelled together, and stay cancelled.
#[derive(Debug, Clone, Default)]
pub struct Interrupt {
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl Interrupt {
    pub(crate) fn after(time: Option<Duration>) -> Self {
        Self::default().within(time)
    }

    /// A clone with a deadline of its own.
    pub(crate) fn within(&self, time: Option<Duration>) -> Self {
        Self { deadline: time.and_then(|time| Instant::now().checked_add(time)), ..self.clone() }
    }

    /// The model stops after its current pass, and running tests are killed and give no verdict.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_over =
            self.cancelled.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| deadline <= Instant::now());
        if is_over { Err(Error::Interrupted) } else { Ok(()) }
    }
}
