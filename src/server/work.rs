//! The bounded queue before the model. A job runs on a thread of its own, and stops when its caller hangs up.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use axum::Json;
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::App;
use super::failure::Failure;
use crate::decode::{Interrupt, Usage};
use crate::error::Error;

pub struct Queue {
    capacity: usize,
    parallel: usize,
    /// Held from admission to the job's end.
    places: Arc<Semaphore>,
    /// Held while the job runs.
    turns: Arc<Semaphore>,
    draining: AtomicBool,
}

impl Queue {
    pub fn new(capacity: usize, parallel: usize) -> Self {
        let [places, turns] = [capacity, parallel].map(Semaphore::new).map(Arc::new);
        Self { capacity, parallel, places, turns, draining: AtomicBool::new(false) }
    }

    /// The jobs that wait, and those that run.
    pub fn load(&self) -> [usize; 2] {
        let running = self.parallel - self.turns.available_permits();
        [(self.capacity - self.places.available_permits()).saturating_sub(running), running]
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::SeqCst)
    }

    /// Admits nothing more, and returns when every admitted job is over.
    pub async fn drain(&self) {
        self.draining.store(true, Ordering::SeqCst);
        drop(self.places.acquire_many(self.capacity as u32).await);
    }
}

enum Update {
    Event(Event),
    /// The whole answer of a job that sent no events.
    Answer(Value),
    Failed(Failure),
    Finished,
}

/// A job's line to its caller.
pub struct Caller {
    pub interrupt: Interrupt,
    updates: mpsc::UnboundedSender<Update>,
}

impl Caller {
    /// The first event makes the response a stream.
    pub fn send(&self, event: Event) {
        self.updates.send(Update::Event(event)).ok();
    }

    pub fn answer(&self, value: Value) {
        self.updates.send(Update::Answer(value)).ok();
    }
}

/// One event of a stream. A fault after the first is an `error` event, in the shape of any other error.
#[derive(utoipa::ToSchema)]
#[allow(dead_code, reason = "for the schema")]
pub struct SentEvent {
    event: Option<String>,
    /// JSON, or `[DONE]` at the end of OpenAI's streams.
    data: String,
}

pub fn event(data: &impl Serialize) -> Event {
    Event::default().json_data(data).expect("what we send is plain data")
}

struct CancelOnDrop(Interrupt);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn run(
    app: Arc<App>,
    job: impl FnOnce(&App, &Caller) -> Result<Usage, Failure> + Send + 'static,
) -> Result<Response, Failure> {
    app.readiness()?;
    let full = |_| Failure::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", "the queue is full; try again shortly");
    let place = app.queue.places.clone().try_acquire_owned().map_err(full)?;
    let (start, interrupt) = (Instant::now(), Interrupt::after(Some(app.options.timeout)));
    let hang_up = CancelOnDrop(interrupt.clone());
    let turn = tokio::time::timeout(app.options.timeout, app.queue.turns.clone().acquire_owned()).await;
    let turn = turn.map_err(|_| Error::Interrupted)?;

    let ((updates, mut received), span) = (mpsc::unbounded_channel(), tracing::Span::current());
    tokio::task::spawn_blocking(move || {
        let (caller, waited) = (Caller { interrupt, updates }, start.elapsed());
        let _within = span.enter();
        let result = job(&app, &caller);
        app.metrics.record_job(&result, caller.updates.is_closed(), waited, start.elapsed());
        // A caller that has its answer may send the next request at once.
        drop((turn, place));
        caller.updates.send(result.map_or_else(Update::Failed, |_| Update::Finished)).ok();
    });

    match received.recv().await {
        Some(Update::Answer(value)) => {
            received.recv().await;
            Ok(Json(value).into_response())
        }
        Some(Update::Event(first)) => {
            let rest =
                UnboundedReceiverStream::new(received).chain(tokio_stream::once(Update::Failed(Failure::crashed())));
            let mut is_over = false;
            let rest = rest.map_while(move |update| match update {
                _ if is_over => None,
                Update::Event(event) => Some(event),
                Update::Failed(failure) => {
                    is_over = true;
                    Some(event(&failure).event("error"))
                }
                Update::Answer(_) | Update::Finished => None,
            });
            let events = tokio_stream::once(first).chain(rest).map(move |event| {
                let _lives_as_long_as_the_stream = &hang_up;
                Ok::<_, Infallible>(event)
            });
            Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
        }
        Some(Update::Failed(failure)) => Err(failure),
        Some(Update::Finished) | None => Err(Failure::crashed()),
    }
}

/// For work that needs no model, and so never queues.
pub async fn aside<T: Send + 'static>(
    app: Arc<App>,
    work: impl FnOnce(&App) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(move || work(&app)).await.map_err(|_| Failure::crashed())?
}
