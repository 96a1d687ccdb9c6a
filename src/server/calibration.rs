//! `/v1/calibrate` and `/v1/calibrators`. Neither waits for the model.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::app::App;
use super::body::Upload;
use super::failure::Failure;
use super::{feedback, work};
use crate::calibration::Judgement;
use crate::calibration::record::{Identity, require_workload};
use crate::calibration::registry::{Choice, Slot, Wanted};
use crate::calibration::trace::{self, Label, Trace};

/// A trace as `run` writes it, or a row of your own with `logprobs` or a `score`.
#[derive(Deserialize, ToSchema)]
#[allow(dead_code, reason = "the other fields are read as a trace, and stand here for the schema")]
pub struct CalibrationRequest {
    /// A name from `/v1/calibrators`. By default, the first there that fits.
    calibrator: Option<String>,
    /// Whose verdicts correct the confidence, and whose the feedback will be. By default, the server's.
    workload: Option<String>,
    /// Natural logarithms, one for each token.
    logprobs: Option<Vec<f64>>,
    score: Option<f64>,
    task: Option<String>,
    /// For a local calibrator that was fitted on text.
    text: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Calibrated {
    #[serde(flatten)]
    judgement: Judgement,
    /// Names the row in feedback, if the server has a store.
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_id: Option<String>,
}

/// Turn a trace into a confidence
#[utoipa::path(post, path = "/v1/calibrate", tag = "Calibration",
    request_body(content = CalibrationRequest, example = json!({"logprobs": [-0.01, -1.3, -0.2]})),
    responses((status = 200, description = "The confidence is null if no calibrator fits", body = Calibrated)))]
pub async fn calibrate(State(app): State<Arc<App>>, upload: Upload) -> Result<Json<Calibrated>, Failure> {
    work::aside(app, move |app| {
        let body = upload.open()?;
        let registry = app.searcher.registry();
        let trace = trace::parse_row(&body.text, &registry.columns()).map_err(Failure::invalid)?;
        let CalibrationRequest { calibrator: name, workload, .. } = body.parse()?;
        workload.as_deref().map_or(Ok(()), require_workload)?;
        let wanted = name.as_deref().map_or(Wanted::FirstThatFits, Wanted::Named);
        let Choice { used: chosen, passed_over } = app.searcher.choose(wanted, &trace, |one| one.can_judge(&trace))?;
        let mut judgement = match &chosen {
            Some(held) => held.calibrator.judge(&trace, app.searcher.options().cutoffs, registry.embedder())?,
            None => {
                let advice = "no calibrator fits this row, so there is no confidence; name one in `calibrator`, \
                              or put what `calibrev fit` makes of such rows in the folder of --calibrators";
                Judgement { warnings: vec![advice.into()], ..Judgement::uncalibrated(&trace) }
            }
        };
        judgement.warnings.extend(passed_over);
        let claim = match app.searcher.learner().zip(chosen.as_ref()) {
            Some((learner, held)) => {
                learner.amend(&mut judgement, held, workload.as_deref(), &trace, Identity::of_row(&trace))?
            }
            None => None,
        };
        let kept = Trace { group: trace.group.clone().or(trace.id.clone()), workload, ..trace };
        let told = chosen.as_deref().zip(judgement.confidence);
        let trace_id = feedback::keep(app, &kept, told, claim.as_ref(), &mut judgement.warnings);
        Ok(Json(Calibrated { judgement, trace_id }))
    })
    .await
}

#[derive(Serialize, ToSchema)]
pub struct Calibrators {
    /// In order of preference.
    data: Vec<Entry>,
    /// Files that do not load as they stand. What each held before is still in `data`.
    broken: Vec<Broken>,
}

#[derive(Serialize, ToSchema)]
struct Entry {
    name: String,
    /// A digest of its content. It serves as a name too.
    version: String,
    /// Null for one that is shipped.
    file: Option<String>,
    label: Label,
    score: String,
    method: String,
    /// The task and the provenance, as in the calibrator's file.
    valid_for: Value,
    /// The certified accept threshold, if there is one.
    threshold: Option<f64>,
    /// These three are out of fold, on its training rows.
    rows: usize,
    ece: f64,
    skill: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct Broken {
    file: String,
    error: String,
}

/// List the calibrators in service
#[utoipa::path(get, path = "/v1/calibrators", tag = "Calibration",
    responses((status = 200, description = "The list", body = Calibrators)))]
pub async fn list(State(app): State<Arc<App>>) -> Result<Json<Calibrators>, Failure> {
    let slots = work::aside(app, |app| Ok(app.searcher.registry().slots())).await?;
    let listed = |Slot { held, file, .. }: &Slot| {
        let (one, version) = held.as_ref().map(|held| (&held.calibrator, held.version.clone()))?;
        let figures = one.cross_validation();
        Some(Entry {
            name: one.name().into(),
            version,
            file: file.clone(),
            label: figures.label,
            score: one.score().to_string(),
            method: one.method().to_string(),
            valid_for: serde_json::json!(one.scope()),
            threshold: one.certificate().and_then(|certificate| certificate.threshold),
            rows: figures.n,
            ece: figures.ece,
            skill: figures.skill,
        })
    };
    let broken = |slot: &Slot| Some(Broken { file: slot.file.clone()?, error: slot.fault.clone()? });
    Ok(Json(Calibrators {
        data: slots.iter().filter_map(listed).collect(),
        broken: slots.iter().filter_map(broken).collect(),
    }))
}
