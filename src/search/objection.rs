//! Why a revision that no test has passed must not replace its file.

use super::candidate::Candidate;
use crate::calibration::trace::Status;
use crate::calibration::{Decision, Judgement};
use crate::edit::reply::Flaw;

/// `None` if it may be saved.
pub fn find(candidate: &Candidate, judgement: &Judgement, is_too_doubtful: bool) -> Option<String> {
    let is_certified = judgement.calibrator.as_ref().is_some_and(|calibrator| calibrator.certified);
    // An ordinary confidence assumes that there is something to mend, so it cannot speak for a forced change.
    let is_spoken_for = candidate.follows_instruction || (is_certified && judgement.decision == Some(Decision::Accept));
    Some(match (&candidate.flaw, judgement.confidence) {
        (Some(Flaw::NoEdit(reason)), _) => reason.to_string(),
        (Some(Flaw::Omission(omission)), _) => format!("the revision is elided: it {omission}"),
        _ if candidate.status != Status::Changed => format!("the revision is {}", candidate.status),
        _ if candidate.adds_syntax_faults => "the revision breaks the syntax".into(),
        (_, Some(confidence)) if is_too_doubtful => {
            format!("its confidence of {:.3} is one to `reject`; see --reject-under", confidence.probability())
        }
        _ if candidate.is_forced && !is_spoken_for => {
            "the model left the code as it was, and this change was forced; `calibrev repair --test` can try it".into()
        }
        _ => return None,
    })
}
