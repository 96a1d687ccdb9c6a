//! Raw scores: pure functions of a trace. They rank revisions, and are never shown as probabilities.

#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::calibration::trace::{self, Trace, Traces};

/// The name of a raw score.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "reviser", value(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Score {
    /// The smallest token probability
    Min,
    /// The mean of the smallest probabilities, up to the knee
    LowestK,
    /// The mean probability of the tokens that are both doubtful and attended to
    Attention,
    /// The mean weighted doubt of those tokens; higher is worse
    AttentionUncertainty,
    /// The mean token probability
    Mean,
    /// The geometric mean of the token probabilities
    Likelihood,
    /// The `score` field of your own rows
    #[serde(rename = "score")]
    #[cfg_attr(feature = "reviser", value(name = "score"))]
    Given,
}

impl Score {
    pub(crate) const ALL: [Self; 7] = [
        Self::Min,
        Self::LowestK,
        Self::Attention,
        Self::AttentionUncertainty,
        Self::Mean,
        Self::Likelihood,
        Self::Given,
    ];
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&trace::stored_name(self))
    }
}

/// Every score that a trace allows. One without attention has no attention scores.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scores(Vec<(Score, f64)>);

impl Scores {
    /// `None` where the trace lacks what that score needs.
    pub fn get(&self, score: Score) -> Option<f64> {
        self.0.iter().find(|(name, _)| *name == score).map(|(_, value)| *value)
    }

    pub(crate) fn of(trace: &Trace) -> Self {
        let mut scores = Vec::new();
        if let Some(logprobs) = trace.logprobs.as_deref().filter(|logprobs| !logprobs.is_empty()) {
            let probabilities: Vec<f64> = logprobs.iter().map(|logprob| logprob.exp()).collect();
            let mut ascending = probabilities.clone();
            ascending.sort_by(f64::total_cmp);
            scores.extend([(Score::Min, ascending[0]), (Score::LowestK, mean(&ascending[..up_to_knee(&ascending)]))]);
            if let Some(attention) = &trace.attention {
                scores.extend(attention_scores(&probabilities, attention));
            }
            scores.extend([(Score::Mean, mean(&probabilities)), (Score::Likelihood, mean(logprobs).exp())]);
        }
        scores.extend(trace.score.map(|value| (Score::Given, value)));
        Self(scores)
    }
}

impl Traces {
    /// Each row's raw scores.
    pub fn scores(&self) -> impl Iterator<Item = Scores> {
        self.rows.iter().map(|row| Scores::of(&row.trace))
    }
}

impl Serialize for Scores {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

fn attention_scores(probabilities: &[f64], attention: &[f64]) -> [(Score, f64); 2] {
    let mut ranked: Vec<(f64, f64)> =
        probabilities.iter().zip(attention).map(|(&p, mass)| ((1.0 + mass) * (1.0 - p), p)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (uncertainties, probabilities): (Vec<f64>, Vec<f64>) = ranked.into_iter().unzip();
    let count = up_to_knee(&uncertainties);
    [(Score::Attention, mean(&probabilities[..count])), (Score::AttentionUncertainty, mean(&uncertainties[..count]))]
}

/// How many of the `sorted` values count: the knee's index, or all if that is 0 or there is no knee.
///
/// With S = 0, Kneedle comes down to the first fall of the normalised curve minus the diagonal. A rising
/// curve is taken as concave and a falling one as convex. The arithmetic follows Python's `kneed`
/// step by step, so that ties round the same way.
fn up_to_knee(sorted: &[f64]) -> usize {
    let last = sorted.len() - 1;
    let low = sorted[0].min(sorted[last]);
    let high = sorted[0].max(sorted[last]);
    let gap = |index: usize| {
        let height = (sorted[index] - low) / (high - low);
        (if sorted[0] < sorted[last] { height } else { 1.0 - height }) - index as f64 / last as f64
    };
    // A flat curve gives NaN, which never falls.
    (0..last).find(|&index| gap(index + 1) < gap(index)).filter(|&knee| knee > 0).unwrap_or(sorted.len())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
