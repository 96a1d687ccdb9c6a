//! The rows that a calibrator is fitted or measured on, and their folds.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rayon::prelude::*;

use super::metrics::Observation;
use crate::calibration::score::{Score, Scores};
use crate::calibration::trace::{Row, Trace};

pub const FOLDS: usize = 5;

/// A digest, so that a calibrator can remember its groups without holding their names.
pub type Group = u64;

/// What a method predicts from. `trace` may hold labels too, which no prediction may read.
pub struct Evidence<'a> {
    pub trace: &'a Trace,
    pub scores: Scores,
    /// The one of `scores` that is being calibrated.
    pub score: f64,
    pub score_name: Score,
    /// Set only where a local calibrator needs it.
    pub embedding: Option<Cow<'a, [f32]>>,
    /// The features that go through every token, which a fit asks for hundreds of times.
    pub token_features: OnceLock<Box<[Option<f64>]>>,
}

impl<'a> Evidence<'a> {
    pub fn new(trace: &'a Trace, score: Score) -> Result<Self, String> {
        let scores = Scores::of(trace);
        let field = match score {
            Score::Given => "score",
            Score::Attention | Score::AttentionUncertainty if trace.logprobs.is_some() => "attention",
            _ => "logprobs",
        };
        let value =
            scores.get(score).ok_or_else(|| format!("field `{field}` is missing, and the score `{score}` needs it"))?;
        Ok(Self { trace, scores, score: value, score_name: score, embedding: None, token_features: OnceLock::new() })
    }
}

/// A changed revision with its label.
pub struct Sample<'a> {
    pub row: &'a Row,
    pub evidence: Evidence<'a>,
    pub correct: bool,
    pub weight: f64,
    /// The group that the row names.
    pub named_group: Group,
    /// The group that splits and resamples go by: `named_group`, unless copies have joined that to another.
    pub group: Group,
}

impl Sample<'_> {
    pub fn observed(&self, value: f64) -> Observation {
        Observation { value, correct: self.correct, weight: self.weight }
    }

    /// Empty unless the samples have been embedded.
    pub fn embedding(&self) -> &[f32] {
        self.evidence.embedding.as_deref().unwrap_or_default()
    }
}

pub fn groups(samples: &[&Sample]) -> BTreeSet<Group> {
    samples.iter().map(|sample| sample.group).collect()
}

/// The users' own columns that any of them has.
pub fn own_columns<'a>(samples: &[&'a Sample]) -> BTreeSet<&'a String> {
    samples.iter().flat_map(|sample| &sample.row.trace.own_columns).flat_map(BTreeMap::keys).collect()
}

/// Each sample's part, out of `parts`. Groups are dealt out whole, in the order of their digests.
pub fn deal(samples: &[&Sample], parts: usize) -> Vec<usize> {
    let part_of: BTreeMap<Group, usize> = groups(samples).into_iter().zip((0..parts).cycle()).collect();
    samples.iter().map(|sample| part_of[&sample.group]).collect()
}

/// Each item's prediction by a predictor that `train` made from the items of the other folds.
pub fn out_of_fold<I: Copy + Sync, T: Send, P: Fn(I) -> T>(
    items: &[I],
    folds: &[usize],
    train: impl Fn(&[I]) -> P + Sync,
) -> Vec<T> {
    let predict_fold = |fold: usize| {
        let (own, others): (Vec<usize>, Vec<usize>) = (0..items.len()).partition(|&index| folds[index] == fold);
        let predict = train(&others.into_iter().map(|index| items[index]).collect::<Vec<_>>());
        own.into_iter().map(|index| (index, predict(items[index]))).collect::<Vec<_>>()
    };
    let mut predictions: Vec<_> =
        folds.iter().copied().collect::<BTreeSet<_>>().into_par_iter().flat_map_iter(predict_fold).collect();
    predictions.sort_by_key(|(index, _)| *index);
    predictions.into_iter().map(|(_, prediction)| prediction).collect()
}

/// The share correct, pulled off 0 and 1 by Laplace's rule.
pub fn smoothed_rate(samples: &[&Sample]) -> f64 {
    rate_with_prior(samples, 0.5, 2.0)
}

/// The share correct, as if there were `rows` more at the rate `prior`.
pub fn rate_with_prior(samples: &[&Sample], prior: f64, rows: f64) -> f64 {
    let correct: f64 = samples.iter().map(|sample| sample.weight * f64::from(sample.correct)).sum();
    (correct + rows * prior) / (total_weight(samples) + rows)
}

pub fn total_weight(samples: &[&Sample]) -> f64 {
    samples.iter().map(|sample| sample.weight).sum()
}

pub fn with_labels(samples: &[&Sample], confidences: &[f64]) -> Vec<Observation> {
    confidences.iter().zip(samples).map(|(&confidence, sample)| sample.observed(confidence)).collect()
}
