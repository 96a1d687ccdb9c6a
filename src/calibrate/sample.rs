//! The rows that a calibrator is fitted or measured on, and their folds.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::files;
use crate::score::{Score, Scores};
use crate::trace::{Label, Row, Status, Traces};

pub const FOLDS: usize = 5;

/// A changed revision with its score and label.
pub struct Sample<'a> {
    pub row: &'a Row,
    pub score: f64,
    pub correct: bool,
    /// A digest, so that a calibrator can remember its groups without holding their names.
    pub group: String,
}

pub struct Samples<'a> {
    pub samples: Vec<Sample<'a>>,
    /// Counts of the other rows, by status. An unchanged output is the most confident of all and
    /// nearly always wrong, and spotting that is no skill.
    pub left_out: BTreeMap<String, usize>,
}

impl<'a> Samples<'a> {
    pub fn collect(traces: &'a Traces, score: Score, label: Label) -> Result<Self> {
        let (mut samples, mut left_out) = (Vec::new(), BTreeMap::new());
        for row in &traces.rows {
            let trace = &row.trace;
            if trace.error.is_some() || trace.status() != Status::Changed {
                let reason = if trace.error.is_some() { "failed".into() } else { trace.status().to_string() };
                *left_out.entry(reason).or_default() += 1;
                continue;
            }
            let value = required_score(&Scores::of(trace), score).map_err(|reason| row.error(reason))?;
            let field = if label == Label::Correct { label.to_string() } else { format!("labels.{label}") };
            let correct =
                trace.label(label).ok_or_else(|| row.error(format!("field `{field}`: the label is missing")))?;
            // A row without a name is its own group, known by its place and content.
            let name = trace
                .group
                .clone()
                .or(trace.id.clone())
                .unwrap_or_else(|| format!("{} {value} {correct}", row.ordinal));
            samples.push(Sample { row, score: value, correct, group: files::digest([name]) });
        }
        Ok(Self { samples, left_out })
    }

    pub fn groups(&self) -> BTreeSet<&str> {
        self.samples.iter().map(|sample| sample.group.as_str()).collect()
    }

    /// Each sample's fold. Groups are dealt out whole, in the order of their digests.
    pub fn folds(&self) -> Vec<usize> {
        let fold_of: BTreeMap<&str, usize> = self.groups().into_iter().zip((0..FOLDS).cycle()).collect();
        self.samples.iter().map(|sample| fold_of[sample.group.as_str()]).collect()
    }

    /// Each sample's prediction by a model that `train` made from the other folds.
    pub fn out_of_fold<P: Fn(&Sample) -> f64>(&self, mut train: impl FnMut(&[&Sample]) -> P) -> Vec<f64> {
        let folds = self.folds();
        let mut predictions = vec![0.0; folds.len()];
        for fold in (0..FOLDS).filter(|fold| folds.contains(fold)) {
            let training: Vec<_> =
                self.samples.iter().zip(&folds).filter(|(_, own)| **own != fold).map(|(sample, _)| sample).collect();
            let predict = train(&training);
            for index in (0..folds.len()).filter(|&index| folds[index] == fold) {
                predictions[index] = predict(&self.samples[index]);
            }
        }
        predictions
    }
}

/// The share correct, pulled off 0 and 1 by Laplace's rule.
pub fn smoothed_rate(samples: &[&Sample]) -> f64 {
    (samples.iter().filter(|sample| sample.correct).count() + 1) as f64 / (samples.len() + 2) as f64
}

pub fn required_score(scores: &Scores, score: Score) -> Result<f64, String> {
    scores.get(score).ok_or_else(|| {
        let field = match score {
            Score::Given => "score",
            Score::Attention | Score::AttentionUncertainty if scores.get(Score::Min).is_some() => "attention",
            _ => "logprobs",
        };
        format!("field `{field}` is missing, and the score `{score}` needs it")
    })
}
