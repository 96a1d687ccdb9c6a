//! Whether a fit can start from another calibrator's weights.

use super::Calibrator;
use super::combined::Combined;
use super::method::Fitted;
use super::sample::Sample;
use crate::calibration::score::Score;
use crate::support::error::{Error, Result};

/// The weights of `start`, if they mean the same for these samples. Its model, task and label may differ.
pub fn regression<'a>(start: &'a Calibrator, score: Option<Score>, samples: &[&Sample]) -> Result<&'a Combined> {
    let Fitted::Combined { regression, .. } = &start.0.method else {
        return Err(refusal(start, &format!("it is a {} calibrator, and not a combined one", start.method())));
    };
    if let Some(score) = score.filter(|&score| score != start.score()) {
        return Err(refusal(start, &format!("it reads the score `{}`, and not `{score}`", start.score())));
    }
    if regression.depends_on_span(start.score()) && samples.iter().any(|sample| sample.row.trace.is_supplied()) {
        return Err(refusal(start, "these are supplied edits, and it reads how many lines were scored"));
    }
    let lacking = samples.iter().find_map(|sample| Some((sample, regression.lacking_in(&sample.evidence)?)));
    let Some((sample, feature)) = lacking else { return Ok(regression) };
    let remedy = if start.columns().is_empty() {
        "A shipped start needs the traces of `run`, and those of an upstream fit only `any-model-…`"
    } else {
        "Name each of its columns with --feature"
    };
    Err(sample.row.error(format!("this row lacks a feature of `{}`: {feature}. {remedy}", start.name())))
}

/// What `start` learnt of a group would pass for skill out of fold. Another model's revisions tell little of the labels,
/// so they only earn a warning, unless a certificate rests on it.
pub fn overlap(start: &Calibrator, certifies: bool, samples: &[&Sample]) -> Result<Option<String>> {
    let seen: Vec<_> = samples.iter().filter(|sample| start.0.fitted_on.has_seen(sample)).collect();
    let Some(first) = seen.first() else { return Ok(None) };
    let overlap = format!("{} of {} rows overlap its training rows by group, id or content", seen.len(), samples.len());
    let is_same_model = !start.is_pooled() && start.scope().difference(&first.row.trace).is_none();
    if is_same_model || certifies {
        return Err(refusal(start, &format!("{overlap}. Give it only new groups, or fit on all the rows without it")));
    }
    Ok(Some(format!("the figures may flatter a fit that started from `{}`: {overlap}", start.name())))
}

/// The penalty would hold a fit to weights that are noise.
pub fn lack_of_skill(start: &Calibrator) -> Option<String> {
    let warning = format!("`{}` has shown no skill, so a fit that does not start from it may do better", start.name());
    start.cross_validation().unskilled_rate().map(|_| warning)
}

fn refusal(start: &Calibrator, reason: &str) -> Error {
    Error::Input(format!("a fit cannot start from `{}`: {reason}", start.name()))
}
