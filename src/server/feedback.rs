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
use super::{record, work};
use crate::calibration::Confidence;
use crate::calibration::record::{Claim, Correction};
use crate::calibration::registry::InService;
use crate::calibration::trace::Trace;
use crate::calibration::trace::store::{Feedback, Forecast, Kept, Store};
use crate::support::error::Error;

const FIELDS: &[&str] = &["trace_id", "id", "correct", "checks_passed", "exact_match", "edit_progress"];

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Labelled {
    /// From a revision, or from `/v1/calibrate`.
    #[serde(alias = "id")]
    trace_id: String,
    #[serde(flatten)]
    feedback: Feedback,
}

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    #[serde(flatten)]
    labelled: Labelled,
    /// The same bug's other candidates that have no feedback yet, each with what it would get now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    remaining: Vec<Remaining>,
    /// Why the track record took no verdict from it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Remaining {
    trace_id: String,
    #[serde(flatten)]
    correction: Correction,
}

/// The trace's id in the store, if there is one. A store that fails costs the id, and not the answer.
pub fn keep(
    app: &App,
    trace: &Trace,
    told: Option<(&InService, Confidence)>,
    claim: Option<&Claim>,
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
        claim: claim.map(|claim| serde_json::json!(claim)),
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
/// The answer comes once the label is on the disk, and the next confidence reflects it. A label that is sent again replaces the earlier one.
#[utoipa::path(post, path = "/v1/feedback", tag = "Calibration",
    request_body(content = Labelled, example = json!({"trace_id": "0123456789abcdef0123456789abcdef", "checks_passed": true})),
    responses((status = 200, description = "All of the trace's labels", body = Receipt)))]
pub async fn label(State(app): State<Arc<App>>, upload: Upload) -> Result<Json<Receipt>, Failure> {
    work::aside(app, move |app| {
        let Labelled { trace_id, feedback } = read(&upload.open()?)?;
        let missing = |code, message| Failure::new(StatusCode::NOT_FOUND, code, message);
        let store =
            app.store.as_ref().ok_or(missing("no_store", "this server keeps no traces; start it with --store FILE"))?;
        let unknown = missing("unknown_trace", "no trace has that id; the oldest are dropped when the store is full");
        let kept = store.label(&trace_id, feedback)?.ok_or(unknown)?;
        let labelled = Labelled { trace_id, feedback: kept.feedback };
        let mut receipt = Receipt { labelled, remaining: Vec::new(), warnings: Vec::new() };
        // The label is safe in the store, from which the record catches up at the next start.
        if let Err(error) = learn(app, store, &kept, &mut receipt) {
            tracing::error!(%error, "verdict not recorded");
            receipt.warnings.push("the label is stored, but the track record could not take it".into());
        }
        Ok(Json(receipt))
    })
    .await
}

fn learn(App { searcher, .. }: &App, store: &Store, kept: &Kept, receipt: &mut Receipt) -> Result<(), Error> {
    let Some((learner, claim)) = searcher.learner().zip(record::claim(searcher, kept)) else { return Ok(()) };
    let label = claim.track.label;
    let Some(correct) = kept.feedback.outcome(label) else {
        receipt.warnings.push(format!("the confidence is about `{label}`, so the track record needs that label"));
        return Ok(());
    };
    let record = learner.record()?;
    record.add([(&claim, correct)])?;
    for other in store.unlabelled_near(&kept.id, &claim.identity.bug)? {
        let is_sibling = |own: &Claim| own.track == claim.track && own.identity.edit != claim.identity.edit;
        if let Some(own) = record::claim(searcher, &other).filter(is_sibling) {
            receipt.remaining.push(Remaining { trace_id: other.id, correction: record.reconsider(&own)? });
        }
    }
    Ok(())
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
