//! What operators see: a log line for each request, and Prometheus metrics. Neither holds anything that a caller wrote.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tracing::{Instrument, Span};

use super::app::App;
use super::failure::{Code, Failure};
use super::metrics::{Labels, Metrics};
use super::work;
use crate::calibration::Drift;
use crate::engine::decode::{Engine, Load};

/// The live figures are over this many of each calibrator's latest labelled revisions.
const WINDOW: usize = 1000;
/// nginx's status for a caller who left before the response.
const HUNG_UP: u16 = 499;

/// A request, which is counted and logged when this is dropped, so that one whose caller hung up is too.
struct Exchange<'a> {
    metrics: &'a Metrics,
    span: Span,
    route: String,
    start: Instant,
    status: u16,
    error: Option<&'static str>,
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        let Self { status, error, .. } = &*self;
        let time = self.start.elapsed();
        let route = ("route", self.route.clone());
        self.metrics.requests.get_or_create(&vec![route.clone(), ("status", status.to_string())]).inc();
        self.metrics.seconds.get_or_create(&vec![route]).observe(time.as_secs_f64());
        if *status != 200 || !["/health", "/ready", "/metrics"].contains(&self.route.as_str()) {
            self.span.in_scope(|| tracing::info!(status, error, ms = time.as_millis() as u64, "response"));
        }
    }
}

pub async fn observe(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    // The route's pattern, since a caller chooses the rest of the address.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let id = uuid::Uuid::new_v4().simple().to_string();
    let span = tracing::info_span!("request", id, route);
    let mut exchange =
        Exchange { metrics: &app.metrics, span, route, start: Instant::now(), status: HUNG_UP, error: None };
    let mut response = next.run(request).instrument(exchange.span.clone()).await;
    exchange.status = response.status().as_u16();
    exchange.error = response.extensions().get::<Code>().map(|code| code.0);
    response.headers_mut().insert("x-request-id", HeaderValue::from_str(&id).expect("an id is ASCII"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Prometheus metrics, with the live calibration error
#[utoipa::path(get, path = "/metrics", tag = "Operations",
    responses((status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text")))]
pub async fn scrape(State(app): State<Arc<App>>) -> Result<Response, Failure> {
    let mut body = String::new();
    text::encode(&mut body, &work::aside(app, registry).await?).expect("writing to a string cannot fail");
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body).into_response())
}

fn registry(app: &App) -> Result<Registry, Failure> {
    let mut registry = Registry::with_prefix("calibrev");
    let own = &app.metrics;
    registry.register("requests", "Responses", own.requests.clone());
    registry.register("request_seconds", "Time to a response, or to a stream's first event", own.seconds.clone());
    registry.register("jobs", "Requests that reached the model, by how they ended", own.jobs.clone());
    registry.register("tokens", "Tokens of the jobs that were done", own.tokens.clone());
    registry.register("store_failures", "Traces that could not be stored", own.store_failures.clone());
    let mut gauge = |name: &str, help: &str, values: &[(Labels, f64)]| {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in values {
            family.get_or_create(labels).set(*value);
        }
        registry.register(name, help, family);
    };
    let state = |name: &str, value| (vec![("state", name.to_owned())], value);
    let alone = |value| [(Labels::new(), value)];

    let [waiting, running] = app.queue.load().map(|count| count as f64);
    gauge("queue", "Jobs", &[state("waiting", waiting), state("running", running)]);
    if let Some(Load { total, taken, waiting }) = app.engine().map(Engine::memory) {
        gauge("memory_bytes", "The budget", &[state("taken", taken as f64), state("free", (total - taken) as f64)]);
        gauge("memory_waiting", "Replies that wait for memory", &alone(waiting as f64));
    }
    let slots = app.searcher.registry().slots();
    let broken = slots.iter().filter(|slot| slot.fault.is_some()).count();
    gauge("broken_calibrators", "Calibrator files that do not load", &alone(broken as f64));
    let Some(store) = &app.store else { return Ok(registry) };
    let [unlabelled, labelled, bytes] = store.size()?;
    gauge("store_rows", "Traces in the store", &[state("unlabelled", unlabelled), state("labelled", labelled)]);
    gauge("store_bytes", "Bytes in use in the store", &alone(bytes));

    let mut drifts = Vec::new();
    for held in slots.iter().filter_map(|slot| slot.held.as_ref()) {
        // The encoder does not escape a label's value.
        let name = held.calibrator.name().replace(|letter: char| letter.is_control() || "\"\\".contains(letter), "_");
        let pairs = Some(store.outcomes(&held.version, WINDOW)?).filter(|pairs| !pairs.is_empty());
        drifts.extend(
            pairs.map(|pairs| (vec![("calibrator", name), ("version", held.version.clone())], Drift::of(&pairs))),
        );
    }
    let mut live = |name: &str, help: &str, figure: fn(&Drift) -> f64| {
        gauge(name, help, &drifts.iter().map(|(labels, drift)| (labels.clone(), figure(drift))).collect::<Vec<_>>());
    };
    live("calibration_rows", "Labelled revisions behind the figures below", |drift| drift.rows as f64);
    live("calibration_error", "Expected calibration error of the confidences that were served", |drift| drift.ece);
    live("calibration_noise_floor", "The error that perfect calibration would show", |drift| drift.noise_floor);
    live("calibration_brier", "Brier score", |drift| drift.brier);
    live("calibration_mean_confidence", "Mean confidence", |drift| drift.mean_confidence);
    live("calibration_share_correct", "Share that turned out right", |drift| drift.share_correct);
    Ok(registry)
}
