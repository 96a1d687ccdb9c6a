//! The rows that a calibrator is fitted or measured on, and their folds.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::embeddings::Space;
use super::metrics::Pair;
use crate::error::Result;
use crate::hash;
use crate::score::{Score, Scores};
use crate::trace::{Label, Row, Trace, Traces};

pub const FOLDS: usize = 5;

/// What a method predicts from. `trace` may hold labels too, which no prediction may read.
pub struct Evidence<'a> {
    pub trace: &'a Trace,
    pub scores: Scores,
    /// The one of `scores` that is being calibrated.
    pub score: f64,
    /// Set only where a local calibrator needs it.
    pub embedding: Option<Cow<'a, [f32]>>,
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
        Ok(Self { trace, scores, score: value, embedding: None })
    }
}

/// A changed revision with its label.
pub struct Sample<'a> {
    pub row: &'a Row,
    pub evidence: Evidence<'a>,
    pub correct: bool,
    /// A digest, so that a calibrator can remember its groups without holding their names.
    pub group: String,
}

impl Sample<'_> {
    /// Empty unless the samples have been embedded.
    pub fn embedding(&self) -> &[f32] {
        self.evidence.embedding.as_deref().unwrap_or_default()
    }
}

pub struct Samples<'a> {
    samples: Vec<Sample<'a>>,
    /// Counts of the other rows, by status. An unchanged output is the most confident of all and
    /// nearly always wrong, and spotting that is no skill.
    pub left_out: BTreeMap<String, usize>,
}

impl<'a> Samples<'a> {
    pub fn collect(traces: &'a Traces, score: Score, label: Label) -> Result<Self> {
        let (mut samples, mut left_out) = (Vec::new(), BTreeMap::new());
        for row in &traces.rows {
            let trace = &row.trace;
            if !trace.is_changed() {
                let reason = if trace.error.is_some() { "failed".into() } else { trace.status().to_string() };
                *left_out.entry(reason).or_default() += 1;
                continue;
            }
            if !trace.is_scored() {
                *left_out.entry("unscored".into()).or_default() += 1;
                continue;
            }
            if row.may_lack_label && trace.label(label).is_none() {
                *left_out.entry("otherwise labelled".into()).or_default() += 1;
                continue;
            }
            let evidence = Evidence::new(trace, score).map_err(|reason| row.error(reason))?;
            let field = if label == Label::Correct { label.to_string() } else { format!("labels.{label}") };
            let correct =
                trace.label(label).ok_or_else(|| row.error(format!("field `{field}`: the label is missing")))?;
            let name = trace.group.clone().or(trace.id.clone()).unwrap_or_else(|| name_by_content(row));
            samples.push(Sample { row, evidence, correct, group: hash::digest([name]) });
        }
        Ok(Self { samples, left_out })
    }

    pub fn all(&self) -> Vec<&Sample<'a>> {
        self.samples.iter().collect()
    }

    pub fn embed(&mut self, space: Space) -> Result<()> {
        space.fill(self.samples.iter_mut().map(|sample| &mut sample.evidence).collect())
    }

    /// Turns to another score, keeping the embeddings and the groups. False if a row lacks it.
    pub fn switch_to(&mut self, score: Score) -> bool {
        self.samples
            .iter_mut()
            .all(|Sample { evidence, .. }| evidence.scores.get(score).map(|value| evidence.score = value).is_some())
    }
}

/// Copies of one row must not count as independent, so rows without a name are grouped by content. Where that is
/// so short that strangers share it, as with a score of 0.9, the row's place tells them apart. Labels play no part.
fn name_by_content(row: &Row) -> String {
    const DISTINCTIVE_LENGTH: usize = 12;
    let Trace { score, logprobs, text, .. } = &row.trace;
    let numbers = score.iter().chain(logprobs.iter().flatten()).map(f64::to_string);
    let content: String =
        numbers.chain(text.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned)).collect();
    if content.len() >= DISTINCTIVE_LENGTH { content } else { format!("{} {content}", row.ordinal) }
}

pub fn groups<'a>(samples: &[&'a Sample]) -> BTreeSet<&'a str> {
    samples.iter().map(|sample| sample.group.as_str()).collect()
}

/// Each sample's part, out of `parts`. Groups are dealt out whole, in the order of their digests.
pub fn deal(samples: &[&Sample], parts: usize) -> Vec<usize> {
    let part_of: BTreeMap<&str, usize> = groups(samples).into_iter().zip((0..parts).cycle()).collect();
    samples.iter().map(|sample| part_of[sample.group.as_str()]).collect()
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
    (samples.iter().filter(|sample| sample.correct).count() + 1) as f64 / (samples.len() + 2) as f64
}

pub fn with_labels(samples: &[&Sample], confidences: &[f64]) -> Vec<Pair> {
    confidences.iter().zip(samples).map(|(&confidence, sample)| (confidence, sample.correct)).collect()
}
