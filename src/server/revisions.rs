//! `/v1/revise` and `/v1/score`.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;

use super::app::App;
use super::body::{Body, Upload};
use super::caller::{Caller, SentEvent, event};
use super::failure::Failure;
use super::{feedback, work};
use crate::calibration::record::require_workload;
use crate::calibration::registry::Wanted;
use crate::edit::Case;
use crate::engine::decode::Usage;
use crate::search::{Generator, Judged, Occasion};
use crate::support::hash;
use crate::tasks::revise::{Outcome, Terms};

const CASE_FIELDS: &[&str] = &[
    "code",
    "instruction",
    "task",
    "language",
    "lines",
    "revision",
    "id",
    "group",
    "candidates",
    "reference",
    "tests",
    "hidden_tests",
    "fault_lines",
];
const SETTINGS: &[&str] = &["function", "stream", "tokens", "allow_unchanged", "calibrator", "workload"];
/// A caller who sends one of these expects another answer than we would give.
const UNSUPPORTED: [&str; 11] =
    ["temperature", "top_p", "top_k", "seed", "n", "stop", "max_tokens", "model", "logit_bias", "check", "test"];

/// Further unknown fields get no warning of their own.
const MOST_WARNINGS: usize = 16;

#[derive(ToSchema)]
pub struct RevisionRequest {
    #[serde(flatten)]
    case: Case,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Deserialize, ToSchema)]
struct Settings {
    /// Rewrite only this function, such as `parse` or `Stack.pop`. It needs the `language`, and gives way to `lines`.
    function: Option<String>,
    /// Send each candidate as a `revision` event with its `warnings` when it is found, and then the whole answer as a `result` event.
    stream: Option<bool>,
    /// Add `prompt_ids`, and each revision's `tokens`.
    tokens: Option<bool>,
    /// Give the plain greedy answer, even where it changes nothing.
    allow_unchanged: Option<bool>,
    /// A name from `/v1/calibrators`. By default, the first there that fits.
    calibrator: Option<String>,
    /// Whose verdicts correct the confidence, and whose the feedback will be. By default, the server's.
    workload: Option<String>,
}

/// Propose revisions, each with a confidence
///
/// Tests in the case are never run.
#[utoipa::path(post, path = "/v1/revise", tag = "Revisions",
    request_body(content = RevisionRequest, example = json!({"code": "def double(x):\n    return x + 2\n", "language": "python"})),
    responses((status = 200, description = "The revisions, best first", content((Outcome = "application/json"), (SentEvent = "text/event-stream")))))]
pub async fn revise(State(app): State<Arc<App>>, upload: Upload) -> Result<Response, Failure> {
    work::run(app, upload, read, answer).await
}

/// Judge the edit in `revision`
#[utoipa::path(post, path = "/v1/score", tag = "Revisions",
    request_body(content = RevisionRequest, example = json!({"code": "n = 1\n", "revision": "n = 2\n"})),
    responses((status = 200, description = "The one revision", content((Outcome = "application/json"), (SentEvent = "text/event-stream")))))]
pub async fn score(State(app): State<Arc<App>>, upload: Upload) -> Result<Response, Failure> {
    let missing = || Failure::parameter("revision", "is missing: it is the whole file after the edit");
    work::run(app, upload, move |body| if body.has("revision") { read(body) } else { Err(missing()) }, answer).await
}

/// A request, and the warnings about its fields.
type Checked = (RevisionRequest, Vec<String>);

fn read(body: &Body) -> Result<Checked, Failure> {
    let mut warnings = Vec::new();
    for (name, _) in body.others(&[CASE_FIELDS, SETTINGS]) {
        if UNSUPPORTED.contains(&name) {
            return Err(Failure::parameter(name, "is not supported on this route"));
        }
        if warnings.len() < MOST_WARNINGS {
            warnings.push(format!("the field `{name}` is unknown, and was ignored"));
        }
    }
    let mut request = RevisionRequest { case: body.parse()?, settings: body.parse()? };
    request.settings.workload.as_deref().map_or(Ok(()), require_workload)?;
    let case = &mut request.case;
    case.validate()?;
    // All that is asked about one piece of code must fall on one side of a split.
    case.group = case.group.take().or(case.id.clone()).or_else(|| Some(hash::digest([&case.code])));
    Ok((request, warnings))
}

fn answer(app: &App, caller: &Caller, (request, mut warnings): Checked) -> Result<Usage, Failure> {
    let RevisionRequest { mut case, settings } = request;
    let parsing = Generator::parsing_bytes(&case);
    // Our own engine counts that memory with the reply's.
    let _held = app.engine().is_none().then(|| app.budget.reserve(parsing, &caller.interrupt)).transpose()?;
    match settings.function.as_deref().filter(|name| !name.trim().is_empty()) {
        Some(_) if case.lines.is_some() => warnings.push("`function` was ignored, since `lines` is set".into()),
        Some(name) => {
            let _held = app.engine().map(|engine| engine.reserve(parsing, &caller.interrupt)).transpose()?;
            case.select_function(name)?;
        }
        None => {}
    }
    let streams = settings.stream == Some(true);
    let with_tokens = settings.tokens == Some(true);
    let show = |Judged { revision, trace, calibrator, warnings: own_warnings }: &mut Judged| {
        trace.workload = settings.workload.clone();
        let told = calibrator.as_deref().zip(revision.confidence);
        revision.trace_id = feedback::keep(app, trace, told, revision.claim.as_ref(), own_warnings);
        caller.note_result();
        if streams {
            // A caller who stops early never sees the result's warnings.
            let mut json = revision.to_json(with_tokens);
            json["warnings"] = own_warnings.iter().chain(&warnings).cloned().collect();
            caller.send(event(&json).event("revision"));
        }
    };
    let terms = Terms {
        interrupt: caller.interrupt.clone(),
        calibrator: settings.calibrator.as_deref().map_or(Wanted::FirstThatFits, Wanted::Named),
        occasion: Occasion { workload: settings.workload.as_deref(), is_planted: false },
        settles_for_fewer: true,
        allow_unchanged: settings.allow_unchanged,
        show: Some(&show),
    };
    let (mut outcome, _) = crate::tasks::revise::revise(&app.searcher, &case, terms)?;
    outcome.warnings.extend(warnings);
    let json = outcome.to_json(with_tokens);
    if streams {
        caller.send(event(&json).event("result"))
    } else {
        caller.answer(&json)
    }
    Ok(outcome.usage)
}
