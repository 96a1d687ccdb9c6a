//! Choosing between predictors by their out-of-fold Brier scores, with ties going to the simpler.

use std::collections::BTreeMap;

use super::metrics;
use super::sample::{Group, Sample, total_weight, with_labels};

pub fn brier(samples: &[&Sample], confidences: &[f64]) -> f64 {
    metrics::brier(&with_labels(samples, confidences))
}

/// Whether `challenger` gains more than one standard error. Groups, not rows, are taken to be independent.
pub fn clearly_beats(samples: &[&Sample], challenger: &[f64], holder: &[f64]) -> bool {
    let mut groups = BTreeMap::<Group, (f64, f64)>::new();
    for (index, sample) in samples.iter().enumerate() {
        let (gain, rows) = groups.entry(sample.group).or_default();
        *gain = *gain + loss(sample, holder[index]) - loss(sample, challenger[index]);
        *rows += sample.weight;
    }
    let total = groups.values().map(|(gain, _)| gain).sum::<f64>();
    let count = groups.len() as f64;
    let weight = total_weight(samples);
    let scatter: f64 = groups.values().map(|(gain, rows)| (gain - total * rows / weight).powi(2)).sum();
    groups.len() > 1 && total > (scatter * count / (count - 1.0)).sqrt()
}

/// The index of the winner among `candidates`, which go from simple to complex.
pub fn choose(samples: &[&Sample], candidates: &[Vec<f64>]) -> usize {
    (1..candidates.len()).fold(0, |holder, index| {
        if clearly_beats(samples, &candidates[index], &candidates[holder]) { index } else { holder }
    })
}

/// For each sample, the winner on the folds that do not hold it. The winner's own figures would flatter the choice.
pub fn choose_out_of_fold(samples: &[&Sample], folds: &[usize], candidates: &[Vec<f64>]) -> Vec<usize> {
    let indices: Vec<usize> = (0..samples.len()).collect();
    super::sample::out_of_fold(&indices, folds, |others| {
        let theirs: Vec<Vec<f64>> =
            candidates.iter().map(|all| others.iter().map(|&index| all[index]).collect()).collect();
        let winner = choose(&others.iter().map(|&index| samples[index]).collect::<Vec<_>>(), &theirs);
        move |_| winner
    })
}

fn loss(sample: &Sample, confidence: f64) -> f64 {
    sample.weight * (confidence - f64::from(sample.correct)).powi(2)
}
