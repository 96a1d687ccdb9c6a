//! Whether a review lets its diff through.

use super::outcome::{Review, ReviewTests};

/// The first reason why it does not.
pub fn shortfall(review: &Review, min_confidence: Option<f64>, allow_unjudged: bool) -> Option<String> {
    if let Some(failed) = review.tests.as_ref().and_then(ReviewTests::shortfall) {
        return Some(failed);
    }
    let unjudged = review.not_judged.iter().find(|part| part.may_change_behaviour);
    let is_inert = review.parts.is_empty() && unjudged.is_none();
    let minimum = min_confidence.filter(|&minimum| minimum > 0.0 && !is_inert)?;
    match review.confidence {
        None => Some("--min-confidence needs a confidence, and the diff has none".into()),
        Some(confidence) if confidence < minimum => {
            // Rounding up could reach the minimum.
            Some(format!("the confidence {:.3} is under {minimum}", (confidence * 1000.0).floor() / 1000.0))
        }
        Some(_) => unjudged.filter(|_| !allow_unjudged).map(|part| {
            format!("a change to {:?} is not judged; --allow-unjudged holds only the rest to the minimum", part.file)
        }),
    }
}
