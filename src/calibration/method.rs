//! The ways from evidence to a probability, behind one fit and one prediction.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::combined::Combined;
use super::embeddings::Space;
use super::forecast::{Forecast, Route};
use super::local::{Backoff, Local};
use super::platt::{Curve, Recipe};
use super::sample::{Evidence, Sample};
use crate::calibration::trace;

/// How a calibrator maps a revision to a probability.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "reviser", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// The best of the others by cross-validation, and the simpler on a tie
    #[default]
    Auto,
    /// One curve of one score
    Global,
    /// One regression over all scores and features of the edit
    Combined,
    /// One curve for each cluster of similar rows
    Local,
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&trace::stored_name(self))
    }
}

/// A method other than `Auto`, with all that it needs to be fitted.
#[derive(Debug, Clone, Copy)]
pub enum Plan<'a> {
    Global,
    /// With the fit that it starts from, if any.
    Combined(Option<&'a Combined>),
    Local(Space, Backoff),
}

impl Plan<'_> {
    pub fn method(self) -> Method {
        match self {
            Self::Global => Method::Global,
            Self::Combined(_) => Method::Combined,
            Self::Local(..) => Method::Local,
        }
    }

    pub fn fit(self, samples: &[&Sample], recipe: Recipe) -> Result<Fitted, String> {
        let curve = Curve::fit(samples, recipe)?;
        Ok(match self {
            Self::Global => Fitted::Global { recipe, curve },
            Self::Combined(start) => Fitted::Combined { regression: Combined::fit(samples, start)?, backoff: curve },
            Self::Local(space, backoff) => Fitted::Local(Box::new(Local::fit(samples, recipe, curve, space, backoff))),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fitted {
    Global { recipe: Recipe, curve: Curve },
    Combined { regression: Combined, backoff: Curve },
    Local(Box<Local>),
}

impl Fitted {
    pub fn predict(&self, evidence: &Evidence) -> Forecast {
        match self {
            Self::Global { curve, .. } => Forecast::new(curve.probability(evidence.score), Route::Global),
            Self::Combined { regression, backoff } => match regression.probability(evidence) {
                Some(probability) => Forecast {
                    doubt: regression
                        .has_wild_column(evidence)
                        .then_some("a row's own feature lies far outside those that were fitted"),
                    ..Forecast::new(probability, Route::Global)
                },
                None => Forecast {
                    doubt: Some("a row lacks a feature that the calibrator uses, so it was judged by its score alone"),
                    ..Forecast::new(
                        backoff.probability(evidence.score).min(regression.ceiling(evidence.trace)),
                        Route::Backoff,
                    )
                },
            },
            Self::Local(local) => local.predict(evidence),
        }
    }

    pub fn method(&self) -> Method {
        match self {
            Self::Global { .. } => Method::Global,
            Self::Combined { .. } => Method::Combined,
            Self::Local(_) => Method::Local,
        }
    }

    /// Where the embeddings that it reads come from, if it reads any.
    pub fn space(&self) -> Option<Space> {
        self.local().and_then(Local::space)
    }

    /// The users' own columns that it reads.
    pub fn columns(&self) -> Vec<String> {
        if let Self::Combined { regression, .. } = self { regression.columns() } else { Vec::new() }
    }

    /// The most that the row may get.
    pub fn ceiling(&self, trace: &trace::Trace) -> f64 {
        if let Self::Combined { regression, .. } = self { regression.ceiling(trace) } else { 1.0 }
    }

    pub fn local(&self) -> Option<&Local> {
        if let Self::Local(local) = self { Some(local) } else { None }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Global { .. } => "one curve for all rows".into(),
            Self::Combined { regression, .. } => format!("one regression over {}", regression.features().join(", ")),
            Self::Local(local) => local.describe(),
        }
    }

    /// A file may have been edited: what passes here cannot panic or give NaN.
    pub fn is_sound(&self) -> bool {
        match self {
            Self::Global { curve, .. } => curve.is_sound(),
            Self::Combined { regression, backoff } => regression.is_sound() && backoff.is_sound(),
            Self::Local(local) => local.is_sound(),
        }
    }
}
