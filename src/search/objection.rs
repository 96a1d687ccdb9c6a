//! Why a revision that no test has passed must not replace its file.

use super::proposal::Proposal;
use crate::calibration::trace::Status;
use crate::calibration::{Decision, Judgement};
use crate::edit::reply::Flaw;

/// `None` if it may be saved.
pub fn find(proposal: &Proposal, judgement: &Judgement) -> Option<String> {
    let is_certified = judgement.calibrator.as_ref().is_some_and(|calibrator| calibrator.certified);
    // An ordinary confidence assumes that there is something to mend, so it cannot speak for a forced change.
    let is_spoken_for = proposal.follows_instruction || (is_certified && judgement.decision == Some(Decision::Accept));
    Some(match (&proposal.flaw, judgement.confidence) {
        (Some(Flaw::NoEdit(reason)), _) => reason.to_string(),
        (Some(Flaw::Omission(omission)), _) => format!("the revision is elided: it {omission}"),
        _ if proposal.status != Status::Changed => format!("the revision is {}", proposal.status),
        _ if proposal.adds_syntax_faults => "the revision breaks the syntax".into(),
        (_, Some(confidence)) if judgement.decision == Some(Decision::Reject) => {
            format!("the decision is `reject`, at a confidence of {:.3}; see --reject-under", confidence.probability())
        }
        _ if proposal.is_forced && !is_spoken_for => {
            "the model left the code as it was, and this change was forced; `calibrev repair --test` can try it".into()
        }
        _ => return None,
    })
}
