//! Measures of forecasts against outcomes. Each takes `(value, correct)` pairs, at least one.

use serde::{Deserialize, Serialize};

const BINS: usize = 10;
/// A bin with fewer rows says little about its own calibration.
pub const COVERED_BIN_ROWS: usize = 30;

pub type Pair = (f64, bool);

/// One of ten equal ranges of confidence. An inner edge belongs to the upper bin, and 1 to the last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bin {
    /// The lowest confidence that belongs to it.
    pub from: f64,
    /// This belongs to the next bin, unless it is 1.
    pub to: f64,
    /// How many rows it holds.
    pub n: usize,
    /// What was promised.
    pub mean_confidence: f64,
    /// What came of it.
    pub share_correct: f64,
}

/// What accepting every row from a confidence upwards would give.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Acceptance {
    /// The lowest confidence that is accepted.
    pub threshold: f64,
    /// Of all rows.
    pub share_accepted: f64,
    /// The share of the accepted rows that is correct.
    pub precision: f64,
}

pub fn edge(index: usize) -> f64 {
    index as f64 / BINS as f64
}

pub fn bin_of(confidence: f64) -> usize {
    (1..BINS).filter(|&index| confidence >= edge(index)).count()
}

/// The bins that hold any rows.
pub fn bins(pairs: &[Pair]) -> Vec<Bin> {
    let mut sums = [(0, 0.0, 0.0); BINS];
    for &(confidence, correct) in pairs {
        let (n, confidences, hits) = &mut sums[bin_of(confidence)];
        (*n, *confidences, *hits) = (*n + 1, *confidences + confidence, *hits + f64::from(correct));
    }
    let bin = |(index, (n, confidences, hits)): (usize, (usize, f64, f64))| Bin {
        from: edge(index),
        to: edge(index + 1),
        n,
        mean_confidence: confidences / n as f64,
        share_correct: hits / n as f64,
    };
    sums.into_iter().enumerate().filter(|(_, (n, ..))| *n > 0).map(bin).collect()
}

pub fn ece(pairs: &[Pair]) -> f64 {
    bins(pairs).iter().map(|bin| bin.n as f64 * (bin.mean_confidence - bin.share_correct).abs()).sum::<f64>()
        / pairs.len() as f64
}

pub fn bin_coverage(pairs: &[Pair]) -> usize {
    bins(pairs).iter().filter(|bin| bin.n >= COVERED_BIN_ROWS).count()
}

pub fn base_rate(pairs: &[Pair]) -> f64 {
    pairs.iter().filter(|(_, correct)| *correct).count() as f64 / pairs.len() as f64
}

pub fn mean_value(pairs: &[Pair]) -> f64 {
    pairs.iter().map(|(value, _)| value).sum::<f64>() / pairs.len() as f64
}

pub fn brier(pairs: &[Pair]) -> f64 {
    pairs.iter().map(|&(confidence, correct)| (confidence - f64::from(correct)).powi(2)).sum::<f64>()
        / pairs.len() as f64
}

/// 0 for always guessing the base rate, 1 for never being wrong. Undefined with one label.
pub fn skill(pairs: &[Pair]) -> Option<f64> {
    let rate = base_rate(pairs);
    (0.0 < rate && rate < 1.0).then(|| 1.0 - brier(pairs) / (rate * (1.0 - rate)))
}

/// `None` if no row reaches the threshold.
pub fn accepting(pairs: &[Pair], threshold: f64) -> Option<Acceptance> {
    let accepted: Vec<Pair> = pairs.iter().copied().filter(|(confidence, _)| *confidence >= threshold).collect();
    let share_accepted = accepted.len() as f64 / pairs.len() as f64;
    (!accepted.is_empty()).then(|| Acceptance { threshold, share_accepted, precision: base_rate(&accepted) })
}

pub fn acceptance(pairs: &[Pair]) -> Vec<Acceptance> {
    (0..BINS).filter_map(|index| accepting(pairs, edge(index))).collect()
}

/// How well a value separates right from wrong.
pub struct Separation {
    pub auroc: f64,
    /// Kendall's τ-b between the value and the label. Undefined if all values are equal.
    pub kendall_tau: Option<f64>,
    /// Between the values of the correct rows and those of the wrong ones.
    pub wasserstein: f64,
}

/// One sweep over the sorted values gives all three. `None` with one label.
pub fn separation(pairs: &[Pair]) -> Option<Separation> {
    let mut sorted = pairs.to_vec();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = |pairs: &[Pair], label: bool| pairs.iter().filter(|pair| pair.1 == label).count() as f64;
    let (all_right, all_wrong) = (count(pairs, true), count(pairs, false));
    let mixed_pairs = Some(all_right * all_wrong).filter(|&product| product > 0.0)?;

    let (mut right_below, mut wrong_below, mut previous) = (0.0, 0.0, sorted[0].0);
    let (mut ordered_pairs, mut untied_pairs, mut wasserstein) = (0.0, 0.0, 0.0);
    for tie in sorted.chunk_by(|a, b| a.0 == b.0) {
        let (right, wrong) = (count(tie, true), count(tie, false));
        wasserstein += (tie[0].0 - previous) * f64::abs(right_below / all_right - wrong_below / all_wrong);
        ordered_pairs += right * (wrong_below + wrong / 2.0);
        untied_pairs += (right + wrong) * (right_below + wrong_below);
        (right_below, wrong_below, previous) = (right_below + right, wrong_below + wrong, tie[0].0);
    }
    let kendall_tau =
        (untied_pairs > 0.0).then(|| (2.0 * ordered_pairs - mixed_pairs) / f64::sqrt(untied_pairs * mixed_pairs));
    Some(Separation { auroc: ordered_pairs / mixed_pairs, kendall_tau, wasserstein })
}
