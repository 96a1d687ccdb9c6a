//! What was said of one edit, in the form in which a verdict on it is kept. It holds no code.

use serde::{Deserialize, Serialize};

use super::belief::Trust;
use crate::calibration::Calibrator;
use crate::calibration::trace::{Label, Trace};
use crate::support::error::{Error, Result};
use crate::support::{files, hash};

const LONGEST_WORKLOAD: usize = 4096;

/// The verdicts that share one correction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Track {
    /// Whose they are.
    pub workload: String,
    /// `None` for rows that name none.
    pub model: Option<String>,
    /// Likewise.
    pub task: Option<String>,
    /// The name of the one that is corrected.
    pub calibrator: String,
    /// What counts as correct.
    pub label: Label,
    /// Whether that calibrator is the prior for models without one of their own.
    pub pooled: bool,
    /// That calibrator's base rate, if it has shown no skill. Before any verdict, every range reaches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unskilled_rate: Option<f64>,
    /// A digest of the calibrator, the task and the model's weights and prompt. A correction holds for no others.
    pub key: String,
}

impl Track {
    pub(crate) fn new(workload: &str, calibrator: &Calibrator, version: &str, trace: &Trace) -> Self {
        let provenance = trace.provenance.as_ref();
        // A calibrator that names its model serves only that one, under whatever name.
        let model = provenance.filter(|_| calibrator.scope().provenance.is_none());
        let model = model.map(|own| (&own.model, &own.revision, &own.weights, &own.prompt, own.origin));
        let Trust { is_pooled: pooled, unskilled_rate } = calibrator.trust();
        Self {
            workload: workload.into(),
            model: provenance.map(|own| own.model.clone()),
            task: trace.task.clone(),
            calibrator: calibrator.name().into(),
            label: calibrator.cross_validation().label,
            pooled,
            unskilled_rate,
            key: hash::digest([files::json_line(&(version, &trace.task, model))]),
        }
    }

    pub(super) fn trust(&self) -> Trust {
        Trust { is_pooled: self.pooled, unskilled_rate: self.unskilled_rate }
    }
}

pub fn require_workload(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > LONGEST_WORKLOAD {
        return Err(Error::Input(format!("a workload's name must have 1 to {LONGEST_WORKLOAD} bytes")));
    }
    Ok(())
}

/// Which edit of which bug, by digests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub bug: String,
    pub edit: String,
    /// The bug was made on purpose, and may be far easier than real ones.
    pub is_planted: bool,
}

impl Identity {
    /// Strangers share a bare score, so a row with nothing else is like no other.
    pub fn of_row(trace: &Trace) -> Self {
        let Trace { id, group, rank, text, logprobs, score, .. } = trace;
        let content = match (text, logprobs, id) {
            (Some(text), ..) => files::json_line(&(group, text)),
            (_, Some(logprobs), _) => files::json_line(&(group, logprobs)),
            (.., Some(id)) => files::json_line(&(id, rank, score)),
            _ => uuid::Uuid::new_v4().to_string(),
        };
        let bug = hash::digest([group.as_ref().or(id.as_ref()).unwrap_or(&content)]);
        Self { edit: hash::digest([&bug, &content]), bug, is_planted: false }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub track: Track,
    pub identity: Identity,
    /// The calibrator's own confidence.
    pub prior: f64,
    /// The confidence that the caller was told.
    pub stated: f64,
    /// The most that verdicts on other edits may raise it to.
    #[serde(default = "no_ceiling")]
    pub ceiling: f64,
}

fn no_ceiling() -> f64 {
    1.0
}

/// One that the record holds.
#[derive(Debug, Clone)]
pub struct Verdict {
    pub identity: Identity,
    pub prior: f64,
    pub stated: f64,
    pub correct: bool,
}
