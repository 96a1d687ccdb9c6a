//! OpenAI's routes, so that existing clients work by changing the base URL.

mod request;
mod response;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use axum::response::sse::Event;
use serde::Serialize;
use utoipa::ToSchema;

use super::app::App;
use super::body::Upload;
use super::caller::{Caller, SentEvent, event};
use super::failure::Failure;
use super::work;
use crate::engine::decode::Usage;
use crate::search;
use crate::tasks::complete::{Completer, Token};
use request::{ChatRequest, CompletionRequest, Order};
use response::{Answer, Choice, Counts};

/// Continue a conversation
#[utoipa::path(post, path = "/v1/chat/completions", tag = "OpenAI",
    request_body(content = ChatRequest, example = json!({"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8})),
    responses((status = 200, description = "The choices", content((Answer = "application/json"), (SentEvent = "text/event-stream")))))]
pub async fn chat(State(app): State<Arc<App>>, upload: Upload) -> Result<Response, Failure> {
    work::run(app, upload, ChatRequest::read, answer).await
}

/// Continue a raw prompt
#[utoipa::path(post, path = "/v1/completions", tag = "OpenAI",
    request_body(content = CompletionRequest, example = json!({"prompt": "def double(x):"})),
    responses((status = 200, description = "The choices", content((Answer = "application/json"), (SentEvent = "text/event-stream")))))]
pub async fn completions(State(app): State<Arc<App>>, upload: Upload) -> Result<Response, Failure> {
    work::run(app, upload, CompletionRequest::read, answer).await
}

fn answer(app: &App, caller: &Caller, order: Order) -> Result<Usage, Failure> {
    let order = &order;
    let Some(local) = app.searcher.generator().local() else {
        return Err(search::needs_local_engine("this route").into());
    };
    let completer = Completer::new(&local.model, &order.request)?;
    let engine = local.engine()?;
    let heading = Answer::new(order, &local.model.name);
    if !order.streams {
        let (completions, usage) = completer.run(engine, &caller.interrupt, None)?;
        let counts = Counts::new(order, usage, &completions);
        let choices = completions.into_iter().enumerate().map(|(index, one)| Choice::rest(order, index, &one));
        caller.answer(&heading.with(choices, Some(counts)));
        return Ok(usage);
    }

    let send = |choice: Option<Choice>, usage| caller.send(event(&heading.with(choice, usage)));
    let offsets: Vec<_> =
        (0..order.request.choices * order.request.prompts.len()).map(|_| AtomicUsize::new(0)).collect();
    (0..offsets.len()).for_each(|index| send(Some(Choice::opening(order, index)), None));
    let stream = |index: usize, tokens: &[Token]| {
        let offset = offsets[index].fetch_add(response::text(tokens).chars().count(), Ordering::Relaxed);
        send(Some(Choice::part(order, index, tokens, offset)), None);
    };
    let (completions, usage) = completer.run(engine, &caller.interrupt, Some(&stream))?;
    completions.iter().enumerate().for_each(|(index, one)| send(Some(Choice::rest(order, index, one)), None));
    if order.streams_usage {
        send(None, Some(Counts::new(order, usage, &completions)));
    }
    caller.send(Event::default().data("[DONE]"));
    Ok(usage)
}

#[derive(Serialize, ToSchema)]
pub struct Models {
    object: &'static str,
    data: Vec<Model>,
}

#[derive(Serialize, ToSchema)]
pub struct Model {
    id: String,
    object: &'static str,
    created: u64,
    owned_by: &'static str,
}

/// Name the one model
#[utoipa::path(get, path = "/v1/models", tag = "OpenAI", responses((status = 200, description = "The list", body = Models)))]
pub async fn models(state: State<Arc<App>>) -> Json<Models> {
    Json(Models { object: "list", data: vec![model(state).await.0] })
}

/// Any name stands for it, as in the other routes.
pub async fn model(State(app): State<Arc<App>>) -> Json<Model> {
    Json(Model { id: app.searcher.generator().model_name().into(), object: "model", created: 0, owned_by: "calibrev" })
}
