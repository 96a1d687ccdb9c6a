//! One logistic regression over every feature that the rows have.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::features::Feature;
use super::sample::{self, Evidence, FOLDS, Sample};
use super::sigmoid::sigmoid;
use super::{logistic, selection};
use crate::calibration::score::Score;
use crate::calibration::trace::{Trace, stored_name};

/// Tried by cross-validation, strongest first: the scores are nearly collinear, and rows are often few.
const PENALTIES: [f64; 3] = [100.0, 10.0, 1.0];
/// In standard deviations. One wild feature must not carry a confidence to 0 or 1.
const FURTHEST: f64 = 5.0;
/// Broken syntax is one feature among others only once this many rows were correct in spite of it.
const ENOUGH_BROKEN_PASSES: usize = 10;
/// Until then such rows get no more than their rate, which starts from this many rows at that of a grammar's errors.
const PRIOR_ROWS: f64 = 10.0;
const GRAMMAR_ERRORS: f64 = 0.02;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Input {
    Ours(Feature),
    Users { column: String },
}

impl Input {
    fn of(&self, evidence: &Evidence) -> Option<f64> {
        match self {
            Self::Ours(feature) => feature.of(evidence),
            Self::Users { column } => evidence.trace.own_columns.as_ref()?.get(column).copied(),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Ours(feature) => stored_name(feature),
            Self::Users { column } => format!("your `{column}`"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Term {
    feature: Input,
    center: f64,
    scale: f64,
    weight: f64,
}

impl Term {
    fn input(&self, evidence: &Evidence) -> Option<f64> {
        Some(((self.feature.of(evidence)? - self.center) / self.scale).clamp(-FURTHEST, FURTHEST))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Combined {
    terms: Vec<Term>,
    intercept: f64,
    penalty: f64,
    /// The most that a revision which breaks the syntax gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    syntax_ceiling: Option<f64>,
}

impl Combined {
    /// The penalty draws the weights toward those of `start`, or else toward 0.
    pub fn fit(samples: &[&Sample], start: Option<&Self>) -> Result<Self, String> {
        let folds = sample::deal(samples, FOLDS);
        let error_with = |penalty: f64| {
            let confidences = sample::out_of_fold(samples, &folds, |training| {
                let fitted = Self::fit_with(training, start, penalty).ok();
                let rate = sample::smoothed_rate(training);
                move |sample: &Sample| {
                    fitted.as_ref().and_then(|fitted| fitted.probability(&sample.evidence)).unwrap_or(rate)
                }
            });
            (selection::brier(samples, &confidences), penalty)
        };
        let best = PENALTIES.map(error_with).into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        Self::fit_with(samples, start, best.map_or(1.0, |(_, penalty)| penalty))
    }

    /// `None` if the row lacks a feature.
    pub fn probability(&self, evidence: &Evidence) -> Option<f64> {
        let terms = self.terms.iter().map(|term| Some(term.weight * term.input(evidence)?));
        Some(sigmoid(terms.sum::<Option<f64>>()? + self.intercept).min(self.ceiling(evidence.trace)))
    }

    /// The most that the row may get, even from a backoff.
    pub fn ceiling(&self, trace: &Trace) -> f64 {
        self.syntax_ceiling.filter(|_| trace.breaks_syntax()).unwrap_or(1.0)
    }

    pub fn features(&self) -> Vec<String> {
        self.terms.iter().map(|term| term.feature.name()).collect()
    }

    pub fn depends_on_span(&self, score: Score) -> bool {
        self.terms.iter().any(|term| matches!(term.feature, Input::Ours(feature) if feature.depends_on_span(score)))
    }

    /// The first of its features that the row lacks.
    pub fn lacking_in(&self, evidence: &Evidence) -> Option<String> {
        self.terms.iter().find(|term| term.input(evidence).is_none()).map(|term| term.feature.name())
    }

    /// Whether one of the user's own numbers lies far outside those that were fitted.
    pub fn has_wild_column(&self, evidence: &Evidence) -> bool {
        let users = self.terms.iter().filter(|term| matches!(term.feature, Input::Users { .. }));
        users.filter_map(|term| term.input(evidence)).any(|input| input.abs() >= FURTHEST)
    }

    pub fn columns(&self) -> Vec<String> {
        let column =
            |term: &Term| if let Input::Users { column } = &term.feature { Some(column.clone()) } else { None };
        self.terms.iter().filter_map(column).collect()
    }

    pub fn is_sound(&self) -> bool {
        let has_sound_ceiling = self.syntax_ceiling.is_none_or(|ceiling| (0.0..=1.0).contains(&ceiling));
        has_sound_ceiling && !self.terms.is_empty() && self.terms.iter().all(|term| term.scale > 0.0)
    }

    fn fit_with(samples: &[&Sample], start: Option<&Self>, penalty: f64) -> Result<Self, String> {
        let term = |feature: Input| {
            let values: Vec<f64> = samples.iter().map(|sample| feature.of(&sample.evidence)).collect::<Option<_>>()?;
            let (center, scale) = logistic::standardisation(&values, samples);
            values.iter().any(|&value| value != values[0]).then_some(Term { feature, center, scale, weight: 0.0 })
        };
        let columns = sample::own_columns(samples).into_iter().map(|column| Input::Users { column: column.clone() });
        // How many lines are scored around someone else's edit is the caller's whim, and must not move its confidence.
        let is_supplied = samples.iter().any(|sample| sample.row.trace.is_supplied());
        let depends_on_span =
            |feature: Feature| samples.first().is_some_and(|first| feature.depends_on_span(first.evidence.score_name));
        let ours = Feature::all().filter(|&feature| !(is_supplied && depends_on_span(feature)));
        let known = start.map_or(&[][..], |start| &start.terms);
        let is_new = |feature: &Input| known.iter().all(|term| term.feature != *feature);
        let new = ours.map(Input::Ours).chain(columns).filter(is_new).filter_map(term);
        let mut terms: Vec<Term> = known.iter().cloned().chain(new).collect();
        loop {
            let fitted = Self::refit(terms.clone(), start, samples, penalty)?;
            // These features are nearly collinear, so noise can flip one, and put a slip above the fix that it spoils.
            let Some(flipped) = fitted.most_for_unlikely_tokens().filter(|_| is_supplied) else { return Ok(fitted) };
            terms.remove(flipped);
        }
    }

    fn refit(mut terms: Vec<Term>, start: Option<&Self>, samples: &[&Sample], penalty: f64) -> Result<Self, String> {
        if terms.is_empty() {
            return Err("no usable feature differs between the rows".into());
        }
        let input = |(row, column): (usize, usize)| terms[column].input(&samples[row].evidence).unwrap_or(f64::NAN);
        let inputs = Array2::from_shape_fn((samples.len(), terms.len()), input);
        let first_intercept = start.map_or(0.0, |start| start.intercept);
        let first_weights = Array1::from_iter(terms.iter().map(|term| term.weight));
        let offsets = start.map(|_| inputs.dot(&first_weights) + first_intercept);
        let (changes, shift) = logistic::fit(inputs, offsets, samples, penalty)?;
        terms.iter_mut().zip(changes).for_each(|(term, change)| term.weight += change);
        Ok(Self { terms, intercept: first_intercept + shift, penalty, syntax_ceiling: syntax_ceiling(samples) })
    }

    /// The index of the term that most rewards a token for being unlikely, if any does.
    fn most_for_unlikely_tokens(&self) -> Option<usize> {
        let reward = |term: &Term| match term.feature {
            Input::Ours(feature) => -term.weight * feature.response_to_likelihood(),
            Input::Users { .. } => 0.0,
        };
        let rewarding = self.terms.iter().map(reward).enumerate().filter(|&(_, reward)| reward > 0.0);
        rewarding.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }
}

fn syntax_ceiling(samples: &[&Sample]) -> Option<f64> {
    let broken: Vec<&Sample> = samples.iter().copied().filter(|sample| sample.row.trace.breaks_syntax()).collect();
    let has_edits = samples.iter().any(|sample| sample.row.trace.edit.is_some());
    let passes = broken.iter().filter(|sample| sample.correct).count();
    (has_edits && passes < ENOUGH_BROKEN_PASSES).then(|| sample::rate_with_prior(&broken, GRAMMAR_ERRORS, PRIOR_ROWS))
}
