//! A calibrator's judgement, corrected by the verdicts so far.

use serde::Serialize;

use super::belief::Estimate;
use super::history::History;
use crate::calibration::trace::Trace;
use crate::calibration::{Backing, Calibrator, Confidence, Cutoffs, Decision, Judgement};

/// What a calibrator's confidence is worth on a track.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Correction {
    /// The calibrator's own.
    pub prior: f64,
    /// The corrected one.
    pub confidence: f64,
    /// As a result's `range`.
    #[cfg_attr(feature = "reviser", schema(value_type = Vec<f64>))]
    pub range: [f64; 2],
}

impl Correction {
    pub(super) fn new(prior: f64, Estimate { confidence, range }: Estimate) -> Self {
        Self { prior, confidence, range }
    }
}

/// Returns the calibrator's own confidence. A judgement without one stays as it is.
pub fn amend(
    judgement: &mut Judgement,
    (calibrator, trace): (&Calibrator, &Trace),
    history: &mut History,
    is_planted: bool,
    cutoffs: Cutoffs,
) -> Option<f64> {
    let prior = judgement.confidence?.probability();
    let Estimate { confidence, range } = history.estimate(prior, is_planted).at_most(calibrator.ceiling(trace));
    let certificate = calibrator.certificate();
    let by_range = cutoffs.decide_within(range, certificate);
    // A certified threshold was tested on the calibrator's own confidences, and holds for no others.
    let is_certified = judgement.calibrator.as_ref().is_some_and(|used| used.certified);
    let decision = match judgement.decision {
        Some(Decision::Accept) if is_certified => Decision::Accept,
        _ if is_certified && by_range == Decision::Accept => Decision::Review,
        _ => by_range,
    };
    if decision == Decision::Accept && cutoffs.decide(Confidence(range[1]), certificate) != Decision::Accept {
        let advice = "the track record puts this edit under the certified threshold, so your cases may have shifted";
        judgement.warnings.push(format!("{advice}; certify again"));
    }
    if history.has_failed {
        judgement.warnings.push("the track record has this very edit as wrong".into());
    }
    judgement.backing =
        Backing { range: Some(range), verdicts: history.verdicts, prior: Some(prior), ..Backing::default() };
    if calibrator.is_pooled() && judgement.backing.is_thin() {
        judgement.warnings.push(
            "no calibrator fits this model, so the confidence starts from those of other models, and few verdicts back it"
                .into(),
        );
    }
    judgement.confidence = Some(Confidence(confidence));
    judgement.decision = Some(decision);
    Some(prior)
}
