//! Keeping traces, and `/v1/feedback`, which labels them.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::app::App;
use super::body::{Body, Upload};
use super::failure::Failure;
use super::work;
use crate::calibration::Confidence;
use crate::calibration::registry::InService;
use crate::calibration::trace::Trace;
use crate::calibration::trace::store::{Feedback, Forecast};

const FIELDS: &[&str] = &["trace_id", "id", "correct", "checks_passed", "exact_match", "edit_progress"];

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Labelled {
    /// From a revision, or from `/v1/calibrate`.
    #[serde(alias = "id")]
    trace_id: String,
    #[serde(flatten)]
    feedback: Feedback,
}

/// The trace's id in the store, if there is one. A store that fails costs the id, and not the answer.
pub fn keep(
    app: &App,
    trace: &Trace,
    told: Option<(&InService, Confidence)>,
    warnings: &mut Vec<String>,
) -> Option<String> {
    let store = app.store.as_ref()?;
    let mut trace = trace.clone();
    // Nothing could be fitted on it.
    if !trace.is_scored() {
        warnings.push("this revision has no scores, so it is not stored and takes no feedback".into());
        return None;
    }
    if !app.options.store_text {
        trace.strip_text();
    }
    let forecast = told.map(|(InService { calibrator, version, .. }, confidence)| Forecast {
        calibrator: calibrator.name(),
        version,
        label: calibrator.cross_validation().label,
        confidence: confidence.probability(),
    });
    let id =
        store.insert(&trace, forecast).inspect_err(|error| tracing::error!(%error, "trace not stored")).ok().flatten();
    if id.is_none() {
        app.metrics.store_failures.inc();
        warnings.push("this trace could not be stored, so it takes no feedback".into());
    }
    id
}

/// Say how a revision turned out
///
/// The answer comes once the label is on the disk. A label that is sent again replaces the earlier one.
#[utoipa::path(post, path = "/v1/feedback", tag = "Calibration",
    request_body(content = Labelled, example = json!({"trace_id": "0123456789abcdef0123456789abcdef", "checks_passed": true})),
    responses((status = 200, description = "All of the trace's labels", body = Labelled)))]
pub async fn label(State(app): State<Arc<App>>, upload: Upload) -> Result<Json<Labelled>, Failure> {
    work::aside(app, move |app| {
        let Labelled { trace_id, feedback } = read(&upload.open()?)?;
        let missing = |code, message| Failure::new(StatusCode::NOT_FOUND, code, message);
        let store =
            app.store.as_ref().ok_or(missing("no_store", "this server keeps no traces; start it with --store FILE"))?;
        let unknown = missing("unknown_trace", "no trace has that id; the oldest are dropped when the store is full");
        let feedback = store.label(&trace_id, feedback)?.ok_or(unknown)?;
        Ok(Json(Labelled { trace_id, feedback }))
    })
    .await
}

fn read(body: &Body) -> Result<Labelled, Failure> {
    if let Some((name, _)) = body.others(&[FIELDS]).next() {
        return Err(Failure::parameter(name, format!("is not a label; they are {}", FIELDS[2..].join(", "))));
    }
    // By itself first, so that a fault names its field.
    if body.parse::<Feedback>()? == Feedback::default() {
        return Err(Failure::invalid(format!("give at least one label: {}", FIELDS[2..].join(", "))));
    }
    body.parse()
}
