//! The table of routes, the document that describes it, and the routes that only report or serve a file.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::{OpenApi, ToSchema};

use super::app::App;
use super::failure::Failure;
use super::{calibration, feedback, guard, monitoring, openai, record, revisions};

const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'";

pub fn router(app: Arc<App>) -> Router {
    let page = ([(header::CONTENT_SECURITY_POLICY, PAGE_POLICY)], Html(include_str!("page/index.html")));
    let script = |source: &'static str| get(([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], source));
    let not_found = Failure::new(StatusCode::NOT_FOUND, "unknown_route", "there is no such route; see /openapi.json");
    let wrong_method = Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this route takes another method");
    Router::new()
        .route("/v1/revise", post(revisions::revise))
        .route("/v1/score", post(revisions::score))
        .route("/v1/calibrate", post(calibration::calibrate))
        .route("/v1/calibrators", get(calibration::list))
        .route("/v1/feedback", post(feedback::label))
        .route("/v1/record", get(record::show))
        .route("/v1/chat/completions", post(openai::chat))
        .route("/v1/completions", post(openai::completions))
        .route("/v1/models", get(openai::models))
        .route("/v1/models/{*name}", get(openai::model))
        .route("/health", get(health))
        .route("/ready", get(ready))
        .route("/metrics", get(monitoring::scrape))
        .route("/openapi.json", get(Json(document())))
        .route("/", get(page))
        .route("/page/form.js", script(include_str!("page/form.js")))
        .route("/page/card.js", script(include_str!("page/card.js")))
        .route("/page/tokens.js", script(include_str!("page/tokens.js")))
        .route("/page/record.js", script(include_str!("page/record.js")))
        .route("/page/api.js", script(include_str!("page/api.js")))
        .route("/page/dom.js", script(include_str!("page/dom.js")))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(app.clone(), guard::check))
        .layer(from_fn_with_state(app.clone(), monitoring::observe))
        .with_state(app)
}

#[derive(OpenApi)]
#[openapi(
    paths(
        revisions::revise,
        revisions::score,
        calibration::calibrate,
        calibration::list,
        feedback::label,
        record::show,
        openai::chat,
        openai::completions,
        openai::models,
        health,
        ready,
        monitoring::scrape
    ),
    components(schemas(Failure))
)]
struct Api;

/// What the types say, and what holds for every route: the key, and the shape of errors.
fn document() -> Value {
    let mut document = json!(Api::openapi());
    document["components"]["securitySchemes"] = json!({ "key": { "type": "http", "scheme": "bearer" } });
    document["security"] = json!([{ "key": [] }, {}]);
    let failure = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Failure" } } });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut()) {
        operation["responses"]["default"] = json!({ "description": "An error", "content": failure });
    }
    document
}

#[derive(Serialize, ToSchema)]
struct Probe {
    status: &'static str,
}

/// Fails once the model's thread has died, and only a restart helps
#[utoipa::path(get, path = "/health", tag = "Operations", security(()),
    responses((status = 200, description = "Alive", body = Probe)))]
async fn health(State(app): State<Arc<App>>) -> impl IntoResponse {
    app.health().map(|()| Json(Probe { status: "ok" }))
}

/// Fails during a drain too
#[utoipa::path(get, path = "/ready", tag = "Operations", security(()),
    responses((status = 200, description = "Taking requests", body = Probe)))]
async fn ready(State(app): State<Arc<App>>) -> impl IntoResponse {
    app.readiness().map(|()| Json(Probe { status: "ok" }))
}
