//! `--write` and `--min-confidence`.

use std::fmt::Display;

use anyhow::Result;
use calibrev::{Confidence, Error};

use super::goal::Goal;
use super::output;

/// Calls `save`, which returns the files' names, unless there is a reason to decline.
pub fn write<Name: Display>(declined: Option<String>, save: impl FnOnce() -> Result<Vec<Name>, Error>) -> Result<Goal> {
    match declined.map_or_else(save, |reason| Err(Error::Declined(reason))) {
        Ok(names) => {
            names.iter().for_each(|name| output::note(format!("wrote {name}")));
            Ok(Goal::Reached)
        }
        Err(error @ (Error::Stale { .. } | Error::Declined(_))) => {
            Ok(Goal::unless(Some(format!("not written: {error}"))))
        }
        Err(error) => Err(error.into()),
    }
}

pub fn shortfall(confidence: Option<Confidence>, minimum: Option<f64>) -> Option<String> {
    match (confidence.map(|confidence| confidence.probability()), minimum.filter(|&minimum| minimum > 0.0)?) {
        (None, _) => Some("--min-confidence needs a confidence, and no calibrator gave one".into()),
        (Some(confidence), minimum) => {
            (confidence < minimum).then(|| format!("the confidence {confidence:.3} is under {minimum}"))
        }
    }
}
