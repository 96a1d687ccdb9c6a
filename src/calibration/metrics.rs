//! Measures of forecasts against outcomes. Each takes at least one observation.

use serde::{Deserialize, Serialize};

const BINS: usize = 10;
/// A bin with fewer rows says little about its own calibration.
pub const COVERED_BIN_ROWS: usize = 30;

/// A confidence or a raw score, and what came of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Observation {
    pub value: f64,
    pub correct: bool,
    pub weight: f64,
}

impl From<(f64, bool)> for Observation {
    fn from((value, correct): (f64, bool)) -> Self {
        Self { value, correct, weight: 1.0 }
    }
}

/// One of ten equal ranges of confidence. An inner edge belongs to the upper bin, and 1 to the last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "reviser", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Bin {
    /// The lowest confidence that belongs to it.
    pub from: f64,
    /// The upper edge, which belongs to the next bin unless it is 1.
    pub to: f64,
    /// How many rows it holds.
    pub n: usize,
    /// The mean confidence of its rows.
    pub mean_confidence: f64,
    /// The share of its rows that is correct.
    pub share_correct: f64,
}

/// What accepting every row from a confidence upwards would give.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Acceptance {
    /// The lowest confidence that is accepted.
    pub threshold: f64,
    /// The share of all rows that is accepted.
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

/// The bins that hold any rows, each with its weight.
fn weighed_bins(rows: &[Observation]) -> impl Iterator<Item = (Bin, f64)> {
    #[derive(Clone, Copy, Default)]
    struct Sums {
        n: usize,
        weight: f64,
        confidence: f64,
        correct: f64,
    }
    let mut bins = [Sums::default(); BINS];
    for row in rows {
        let sums = &mut bins[bin_of(row.value)];
        sums.n += 1;
        sums.weight += row.weight;
        sums.confidence += row.weight * row.value;
        sums.correct += row.weight * f64::from(row.correct);
    }
    let bin = |(index, Sums { n, weight, confidence, correct }): (usize, Sums)| {
        let mean_confidence = confidence / weight;
        let share_correct = correct / weight;
        (Bin { from: edge(index), to: edge(index + 1), n, mean_confidence, share_correct }, weight)
    };
    bins.into_iter().enumerate().filter(|(_, sums)| sums.n > 0).map(bin)
}

pub fn bins(rows: &[Observation]) -> Vec<Bin> {
    weighed_bins(rows).map(|(bin, _)| bin).collect()
}

pub fn ece(rows: &[Observation]) -> f64 {
    let gaps = weighed_bins(rows).map(|(bin, weight)| weight * (bin.mean_confidence - bin.share_correct).abs());
    gaps.sum::<f64>() / total_weight(rows)
}

pub fn bin_coverage(rows: &[Observation]) -> usize {
    bins(rows).iter().filter(|bin| bin.n >= COVERED_BIN_ROWS).count()
}

pub fn total_weight(rows: &[Observation]) -> f64 {
    rows.iter().map(|row| row.weight).sum()
}

fn mean(rows: &[Observation], of: impl Fn(&Observation) -> f64) -> f64 {
    rows.iter().map(|row| row.weight * of(row)).sum::<f64>() / total_weight(rows)
}

pub fn base_rate(rows: &[Observation]) -> f64 {
    mean(rows, |row| row.correct.into())
}

pub fn mean_value(rows: &[Observation]) -> f64 {
    mean(rows, |row| row.value)
}

pub fn brier(rows: &[Observation]) -> f64 {
    mean(rows, |row| (row.value - f64::from(row.correct)).powi(2))
}

/// 0 for always guessing the base rate, 1 for never being wrong. Undefined with one label.
pub fn skill(rows: &[Observation]) -> Option<f64> {
    let rate = base_rate(rows);
    (0.0 < rate && rate < 1.0).then(|| 1.0 - brier(rows) / (rate * (1.0 - rate)))
}

/// `None` if no row reaches the threshold.
pub fn accepting(rows: &[Observation], threshold: f64) -> Option<Acceptance> {
    let accepted: Vec<Observation> = rows.iter().copied().filter(|row| row.value >= threshold).collect();
    let share_accepted = total_weight(&accepted) / total_weight(rows);
    (!accepted.is_empty()).then(|| Acceptance { threshold, share_accepted, precision: base_rate(&accepted) })
}

pub fn acceptance(rows: &[Observation]) -> Vec<Acceptance> {
    (0..BINS).filter_map(|index| accepting(rows, edge(index))).collect()
}

/// How well a value separates right from wrong.
pub struct Separation {
    pub auroc: f64,
    /// Kendall's τ-b between the value and the label. Undefined if all values are equal.
    pub kendall_tau: Option<f64>,
    /// The Wasserstein distance between the values of the correct rows and those of the wrong ones.
    pub wasserstein: f64,
}

/// One sweep over the sorted values gives every figure of a [`Separation`]. `None` with one label.
pub fn separation(rows: &[Observation]) -> Option<Separation> {
    let mut sorted = rows.to_vec();
    sorted.sort_by(|a, b| a.value.total_cmp(&b.value));
    let count = |rows: &[Observation], label: bool| {
        rows.iter().map(|row| row.weight * f64::from(row.correct == label)).sum::<f64>()
    };
    let all_right = count(rows, true);
    let all_wrong = count(rows, false);
    let mixed_pairs = Some(all_right * all_wrong).filter(|&product| product > 0.0)?;

    let mut right_below = 0.0;
    let mut wrong_below = 0.0;
    let mut previous = sorted[0].value;
    let mut ordered_pairs = 0.0;
    let mut untied_pairs = 0.0;
    let mut wasserstein = 0.0;
    for tie in sorted.chunk_by(|a, b| a.value == b.value) {
        let right = count(tie, true);
        let wrong = count(tie, false);
        wasserstein += (tie[0].value - previous) * f64::abs(right_below / all_right - wrong_below / all_wrong);
        ordered_pairs += right * (wrong_below + wrong / 2.0);
        untied_pairs += (right + wrong) * (right_below + wrong_below);
        right_below += right;
        wrong_below += wrong;
        previous = tie[0].value;
    }
    let kendall_tau =
        (untied_pairs > 0.0).then(|| (2.0 * ordered_pairs - mixed_pairs) / f64::sqrt(untied_pairs * mixed_pairs));
    Some(Separation { auroc: ordered_pairs / mixed_pairs, kendall_tau, wasserstein })
}
