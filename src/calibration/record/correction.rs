//! A calibrator's judgement, corrected by a belief.

use super::belief::{Belief, Estimate};
use crate::calibration::{Backing, Calibrator, Confidence, Cutoffs, Decision, Judgement};

/// Until then, a result says that its prior knows nothing of its model.
const FEW_VERDICTS: usize = 20;

/// Returns the calibrator's own confidence. A judgement without one stays as it is.
pub fn correct(
    judgement: &mut Judgement,
    calibrator: &Calibrator,
    belief: &Belief,
    is_planted: bool,
    cutoffs: Cutoffs,
) -> Option<f64> {
    let prior = judgement.confidence?.probability();
    let Estimate { confidence, range } = belief.estimate(prior, is_planted);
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
    if calibrator.is_pooled() && belief.verdicts() < FEW_VERDICTS {
        judgement.warnings.push(
            "no calibrator fits this model, so the confidence starts from those of other models, and few verdicts back it"
                .into(),
        );
    }
    judgement.confidence = Some(Confidence(confidence));
    judgement.decision = Some(decision);
    judgement.backing =
        Backing { range: Some(range), verdicts: belief.verdicts(), prior: Some(prior), ..Backing::default() };
    Some(prior)
}
