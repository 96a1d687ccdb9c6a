//! Paired tests and intervals.

use statrs::distribution::{Binomial, DiscreteCDF};

use crate::support::bootstrap;

const RESAMPLES: usize = 2000;

/// The two-sided exact McNemar test, from the programs that only one arm fixed and those that only the other did.
pub fn mcnemar(only_first: usize, only_second: usize) -> f64 {
    let coin = Binomial::new(0.5, (only_first + only_second) as u64).expect("a half is a probability");
    (2.0 * coin.cdf(only_first.min(only_second) as u64)).min(1.0)
}

/// Holm's adjusted p-values, in the same order.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut floor = 0.0_f64;
    for (rank, index) in order.into_iter().enumerate() {
        floor = floor.max(p_values[index] * (p_values.len() - rank) as f64).min(1.0);
        adjusted[index] = floor;
    }
    adjusted
}

/// The 95% interval of the ratio of two sums, from resampling the programs. `None` where it has no upper end,
/// or no width, which would claim a certainty.
pub fn ratio_interval(programs: &[(bool, bool)]) -> Option<[f64; 2]> {
    let [interval] = bootstrap::intervals(programs.len(), RESAMPLES, |drawn| {
        let above = drawn.iter().filter(|&&program| programs[program].0).count();
        let below = drawn.iter().filter(|&&program| programs[program].1).count();
        [Some(if below == 0 { f64::INFINITY } else { above as f64 / below as f64 })]
    });
    interval.filter(|[low, high]| high.is_finite() && low < high)
}
