//! The server's track record: `/v1/record`, and the verdicts that a store's feedback gives.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::app::App;
use super::failure::Failure;
use super::work;
use crate::calibration::record::{Claim, Identity, LATEST_VERDICTS, Track, TrackSummary};
use crate::calibration::registry::Wanted;
use crate::calibration::trace::store::{Kept, Store};
use crate::search::Searcher;
use crate::support::error::Result;
use crate::support::files;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Choice {
    /// By default, the server's.
    workload: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Tracks {
    /// One for each model, task and calibrator that has verdicts, the last used first.
    data: Vec<TrackSummary>,
}

/// Compare the confidences that were stated with what was observed
#[utoipa::path(get, path = "/v1/record", tag = "Calibration", params(Choice),
    responses((status = 200, description = "A workload's track record", body = Tracks)))]
pub async fn show(
    State(app): State<Arc<App>>,
    choice: Result<Query<Choice>, QueryRejection>,
) -> Result<Json<Tracks>, Failure> {
    let Query(Choice { workload }) = choice.map_err(Failure::invalid)?;
    work::aside(app, move |App { searcher, .. }| {
        let workload = workload.as_ref().unwrap_or(&searcher.options().workload);
        let summaries = searcher.learner().map(|learner| learner.record()?.summaries(Some(workload)));
        Ok(Json(Tracks { data: summaries.transpose()?.unwrap_or_default() }))
    })
    .await
}

/// Adds the store's feedback, which may be older than the record or have come while that was off.
pub fn catch_up(searcher: &Searcher, store: &Store) -> Result<()> {
    let Some(learner) = searcher.learner() else { return Ok(()) };
    let record = learner.record()?;
    let mut verdicts = Vec::new();
    for kept in store.labelled(LATEST_VERDICTS)? {
        let Some(claim) = claim(searcher, &kept) else { continue };
        let Some(correct) = kept.feedback.outcome(claim.track.label) else { continue };
        if !record.was_reset_since(&claim.track.workload, kept.created)? {
            verdicts.push((claim, correct));
        }
    }
    record.add_missing(verdicts.iter().map(|(claim, correct)| (claim, *correct)))
}

/// A row that was kept without one is judged as it would be today.
pub fn claim(searcher: &Searcher, Kept { claim, trace, confidence, .. }: &Kept) -> Option<Claim> {
    if let Some(claim) = claim {
        return files::parse_json(claim).ok();
    }
    let held = searcher.choose(Wanted::FirstThatFits, trace, |one| one.can_judge(trace)).ok()?.used?;
    let judgement = held.calibrator.judge(trace, searcher.options().cutoffs, searcher.registry().embedder()).ok()?;
    let prior = judgement.confidence?.probability();
    let track = Track::new(
        trace.workload.as_ref().unwrap_or(&searcher.options().workload),
        &held.calibrator,
        &held.version,
        trace,
    );
    let ceiling = held.calibrator.ceiling(trace);
    Some(Claim { track, identity: Identity::of_row(trace), prior, stated: confidence.unwrap_or(prior), ceiling })
}
