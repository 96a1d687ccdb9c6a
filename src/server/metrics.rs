//! What operators see: a log line for each request and job, and Prometheus metrics. Neither holds anything that a caller wrote.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tracing::Instrument;

use super::failure::{Code, Failure};
use super::{App, work};
use crate::calibrate::Drift;
use crate::decode::Usage;

/// The live figures are over this many of each calibrator's latest labelled revisions.
const WINDOW: usize = 1000;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    jobs: Family<Labels, Counter>,
    tokens: Family<Labels, Counter>,
    pub store_failures: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, jobs, tokens, store_failures) = Default::default();
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.004, 2.5, 13));
        Self { requests, seconds: Family::new_with_constructor(histogram), jobs, tokens, store_failures }
    }

    pub fn record_job(&self, result: &Result<Usage, Failure>, hung_up: bool, waited: Duration, time: Duration) {
        let outcome =
            result.as_ref().map_or_else(|failure| if hung_up { "cancelled" } else { failure.error.code }, |_| "done");
        self.jobs.get_or_create(&vec![("outcome", outcome.into())]).inc();
        let Usage { prompt_tokens, cached_tokens, output_tokens, drafted_tokens, accepted_tokens, passes } =
            result.as_ref().copied().unwrap_or_default();
        let kinds = ["prompt", "cached", "output", "drafted", "accepted"];
        for (kind, count) in
            kinds.into_iter().zip([prompt_tokens, cached_tokens, output_tokens, drafted_tokens, accepted_tokens])
        {
            self.tokens.get_or_create(&vec![("kind", kind.into())]).inc_by(count as u64);
        }
        let (waited_ms, ms) = (waited.as_millis() as u64, time.as_millis() as u64);
        tracing::info!(outcome, waited_ms, ms, prompt_tokens, cached_tokens, output_tokens, passes, "job");
    }
}

pub async fn observe(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    // The route's pattern and a known method, since a caller chooses the rest.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let method = [Method::GET, Method::POST].contains(request.method()).then(|| request.method().to_string());
    let (id, start) = (uuid::Uuid::new_v4().simple().to_string(), Instant::now());
    let span = tracing::info_span!("request", id, route);
    let mut response = next.run(request).instrument(span.clone()).await;

    let (status, time) = (response.status().as_u16(), start.elapsed());
    app.metrics.requests.get_or_create(&vec![("route", route.clone()), ("status", status.to_string())]).inc();
    app.metrics.seconds.get_or_create(&vec![("route", route.clone())]).observe(time.as_secs_f64());
    if status != 200 || !["/health", "/ready", "/metrics"].contains(&route.as_str()) {
        let error = response.extensions().get::<Code>().map(|code| code.0);
        span.in_scope(|| tracing::info!(method, status, error, ms = time.as_millis() as u64, "response"));
    }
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
    let (mut registry, own) = (Registry::with_prefix("calibrev"), &app.metrics);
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
    let (state, alone) =
        (|name: &str, value| (vec![("state", name.to_owned())], value), |value| [(Labels::new(), value)]);

    let [waiting, running] = app.queue.load().map(|count| count as f64);
    gauge("queue", "Jobs", &[state("waiting", waiting), state("running", running)]);
    let broken = app.shelf.slots().iter().filter(|slot| slot.fault.is_some()).count();
    gauge("broken_calibrators", "Calibrator files that do not load", &alone(broken as f64));
    let Some(store) = &app.store else { return Ok(registry) };
    let [unlabelled, labelled, bytes] = store.size()?;
    gauge("store_rows", "Traces in the store", &[state("unlabelled", unlabelled), state("labelled", labelled)]);
    gauge("store_bytes", "Bytes in use in the store", &alone(bytes));

    // The encoder does not escape a label's value.
    let plain = |name: String| name.replace(|letter: char| letter.is_control() || "\"\\".contains(letter), "_");
    let drifts: Vec<_> =
        store.outcomes(WINDOW)?.into_iter().map(|(name, pairs)| (plain(name), Drift::of(&pairs))).collect();
    let mut live = |name: &str, help: &str, figure: fn(&Drift) -> f64| {
        let values: Vec<_> =
            drifts.iter().map(|(name, drift)| (vec![("calibrator", name.clone())], figure(drift))).collect();
        gauge(name, help, &values);
    };
    live("calibration_rows", "Labelled revisions behind the figures below", |drift| drift.rows as f64);
    live("calibration_error", "Expected calibration error of the confidences that were served", |drift| drift.ece);
    live("calibration_noise_floor", "The error that perfect calibration would show", |drift| drift.noise_floor);
    live("calibration_brier", "Brier score", |drift| drift.brier);
    live("calibration_mean_confidence", "Mean confidence", |drift| drift.mean_confidence);
    live("calibration_share_correct", "Share that turned out right", |drift| drift.share_correct);
    Ok(registry)
}
