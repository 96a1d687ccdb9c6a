//! One logistic regression over every feature that the rows have.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::sample::{self, Evidence, FOLDS, Sample};
use super::{logistic, selection};
use crate::score::Score;
use crate::trace::Request;

/// Tried by cross-validation, strongest first: the scores are nearly collinear, and rows are often few.
const PENALTIES: [f64; 3] = [100.0, 10.0, 1.0];
/// In standard deviations. One wild feature must not carry a confidence to 0 or 1.
const FURTHEST: f64 = 5.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Feature {
    /// Of the calibrated score, where that is a probability. It spreads out the crowded ends.
    LogOdds,
    /// The least and the mean probability of the tokens that differ from the input.
    EditMin,
    EditMean,
    /// The whole reply's negative log-probability, and that of the tokens that it only copies.
    LogSurprise,
    LogCopySurprise,
    LogEditSize,
    LogRemoved,
    /// Of the words that the edit brings in or takes out, the share that the instruction names.
    AddsNamedWords,
    RemovesNamedWords,
    LogLength,
    LogRank,
    IsBranch,
    /// How far a branch's forced tokens fell short; 0 for a greedy answer.
    BranchMargin,
    HasInstruction,
    /// The program is known to fail a test.
    HasFailure,
    IsSpan,
    BreaksSyntax,
    #[serde(untagged)]
    Score(Score),
}

impl Feature {
    fn all() -> impl Iterator<Item = Self> {
        let others = [
            Self::LogOdds,
            Self::EditMin,
            Self::EditMean,
            Self::LogSurprise,
            Self::LogCopySurprise,
            Self::LogEditSize,
            Self::LogRemoved,
            Self::AddsNamedWords,
            Self::RemovesNamedWords,
            Self::LogLength,
            Self::LogRank,
            Self::IsBranch,
            Self::BranchMargin,
            Self::HasInstruction,
            Self::HasFailure,
            Self::IsSpan,
            Self::BreaksSyntax,
        ];
        Score::ALL.into_iter().map(Self::Score).chain(others)
    }

    fn of(self, evidence: &Evidence) -> Option<f64> {
        let Evidence { trace, scores, score, .. } = evidence;
        let edited = || {
            let (edit, logprobs) = trace.edit.as_ref().zip(trace.logprobs.as_ref())?;
            let probabilities: Vec<f64> =
                edit.tokens.iter().filter_map(|&index| Some(logprobs.get(index)?.exp())).collect();
            // An edit that only cuts the end off has no token of its own.
            Some(if probabilities.is_empty() { vec![logprobs.last()?.exp()] } else { probabilities })
        };
        let log_surprise = |left_out: &[usize]| {
            let kept = trace.logprobs.as_ref()?.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
            Some((-kept.map(|(_, logprob)| logprob).sum::<f64>()).clamp(1e-3, 1e9).ln())
        };
        let (edit, share) = (trace.edit.as_ref(), |part: usize, whole: usize| part as f64 / whole.max(1) as f64);
        match self {
            Self::LogSurprise => log_surprise(&[]),
            Self::LogCopySurprise => log_surprise(&edit?.tokens),
            Self::LogRemoved => Some((edit?.removed_tokens as f64).ln_1p()),
            Self::AddsNamedWords => edit?.words.map(|words| share(words.added_named, words.added)),
            Self::RemovesNamedWords => edit?.words.map(|words| share(words.removed_named, words.removed)),
            Self::Score(name) => scores.get(name),
            Self::LogOdds => (0.0..=1.0).contains(score).then(|| ((score + 1e-9) / (1.0 - score + 1e-9)).ln()),
            Self::EditMin => edited().map(|probabilities| probabilities.into_iter().fold(1.0, f64::min)),
            Self::EditMean => {
                edited().map(|probabilities| probabilities.iter().sum::<f64>() / probabilities.len() as f64)
            }
            Self::LogEditSize => {
                trace.edit.as_ref().map(|edit| (edit.added_tokens as f64 + edit.removed_tokens as f64).ln_1p())
            }
            Self::LogLength => trace.logprobs.as_ref().map(|logprobs| (logprobs.len() as f64).ln()),
            Self::LogRank => trace.rank.map(|rank| (rank as f64).ln_1p()),
            Self::IsBranch => Some(trace.branch.is_some().into()),
            Self::BranchMargin => Some(trace.branch.map_or(0.0, |branch| branch.margin.into())),
            Self::HasInstruction => Some((trace.request != Some(Request::NoInstruction)).into()),
            Self::HasFailure => Some(matches!(trace.request, Some(Request::Failure | Request::FailureInLines)).into()),
            Self::IsSpan => Some(matches!(trace.request, Some(Request::Lines | Request::FailureInLines)).into()),
            Self::BreaksSyntax => Some(trace.edit.as_ref().is_some_and(|edit| edit.breaks_syntax()).into()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Term {
    feature: Feature,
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
}

impl Combined {
    pub fn fit(samples: &[&Sample]) -> Result<Self, String> {
        let folds = sample::deal(samples, FOLDS);
        let error_with = |penalty: f64| {
            let confidences = sample::out_of_fold(samples, &folds, |training| {
                let (fitted, rate) = (Self::fit_with(training, penalty).ok(), sample::smoothed_rate(training));
                move |sample: &Sample| {
                    fitted.as_ref().and_then(|fitted| fitted.probability(&sample.evidence)).unwrap_or(rate)
                }
            });
            (selection::brier(samples, &confidences), penalty)
        };
        let best = PENALTIES.map(error_with).into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        Self::fit_with(samples, best.map_or(1.0, |(_, penalty)| penalty))
    }

    /// `None` if the row lacks a feature.
    pub fn probability(&self, evidence: &Evidence) -> Option<f64> {
        let terms = self.terms.iter().map(|term| Some(term.weight * term.input(evidence)?));
        Some(logistic::sigmoid(terms.sum::<Option<f64>>()? + self.intercept))
    }

    pub fn features(&self) -> Vec<String> {
        self.terms.iter().map(|term| crate::trace::stored_name(term.feature)).collect()
    }

    pub fn is_sound(&self) -> bool {
        !self.terms.is_empty() && self.terms.iter().all(|term| term.scale > 0.0)
    }

    fn fit_with(samples: &[&Sample], penalty: f64) -> Result<Self, String> {
        let term = |feature: Feature| {
            let values: Vec<f64> = samples.iter().map(|sample| feature.of(&sample.evidence)).collect::<Option<_>>()?;
            let (center, scale) = logistic::mean_and_deviation(&values);
            values.iter().any(|&value| value != values[0]).then_some(Term { feature, center, scale, weight: 0.0 })
        };
        let mut terms: Vec<Term> = Feature::all().filter_map(term).collect();
        if terms.is_empty() {
            return Err("no feature differs between the rows".into());
        }
        let input = |(row, column): (usize, usize)| terms[column].input(&samples[row].evidence).unwrap_or(f64::NAN);
        let inputs = Array2::from_shape_fn((samples.len(), terms.len()), input);
        let (weights, intercept) =
            logistic::fit(inputs, samples.iter().map(|sample| sample.correct).collect(), penalty)?;
        terms.iter_mut().zip(weights).for_each(|(term, weight)| term.weight = weight);
        Ok(Self { terms, intercept, penalty })
    }
}
