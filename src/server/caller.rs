//! The line from a job's thread to its response, which is one JSON answer or a stream of events.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::header;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::failure::Failure;
use crate::support::interrupt::Interrupt;

enum Update {
    Event(Event),
    /// The whole answer of a job that sent no events.
    Answer(Vec<u8>),
    Failed(Failure),
    Finished,
}

/// The job's end of the line.
#[derive(Clone)]
pub struct Caller {
    pub interrupt: Interrupt,
    updates: UnboundedSender<Update>,
    has_results: Arc<AtomicBool>,
}

/// The response's end. Dropping it calls the job off.
pub struct Receiver {
    updates: UnboundedReceiver<Update>,
    hang_up: CancelOnDrop,
}

struct CancelOnDrop(Interrupt);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub fn line(interrupt: Interrupt) -> (Caller, Receiver) {
    let (sender, updates) = mpsc::unbounded_channel();
    let hang_up = CancelOnDrop(interrupt.clone());
    (Caller { interrupt, updates: sender, has_results: Arc::default() }, Receiver { updates, hang_up })
}

impl Caller {
    /// The first event makes the response a stream.
    pub fn send(&self, event: Event) {
        self.updates.send(Update::Event(event)).ok();
    }

    pub fn answer(&self, value: &impl Serialize) {
        self.updates.send(Update::Answer(serde_json::to_vec(value).expect("what we send is plain data"))).ok();
    }

    /// The job has something to answer with if it is interrupted.
    pub fn note_result(&self) {
        self.has_results.store(true, Ordering::Relaxed);
    }

    pub fn has_results(&self) -> bool {
        self.has_results.load(Ordering::Relaxed)
    }

    pub fn has_hung_up(&self) -> bool {
        self.updates.is_closed()
    }

    pub async fn hung_up(&self) {
        self.updates.closed().await;
    }

    /// Ends the response. Whatever the job sends later is lost.
    pub fn finish(&self, failure: Option<Failure>) {
        for update in failure.map(Update::Failed).into_iter().chain([Update::Finished]) {
            self.updates.send(update).ok();
        }
    }
}

impl Receiver {
    pub async fn respond(self) -> Result<Response, Failure> {
        let Self { mut updates, hang_up } = self;
        match updates.recv().await {
            Some(Update::Answer(json)) => {
                // A caller that has its answer may send the next request at once, so the job's place must be free.
                updates.recv().await;
                Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
            }
            Some(Update::Event(first)) => {
                let rest = UnboundedReceiverStream::new(updates).map_while(|update| match update {
                    Update::Event(event) => Some(event),
                    Update::Failed(failure) => Some(event(&failure).event("error")),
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
