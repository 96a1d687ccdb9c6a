//! An accept threshold with a guaranteed precision, by Learn-then-Test.
//!
//! The bound needs independent rows that the calibrator never saw. So half of the groups are reserved,
//! and one row of each is tested, at thresholds that the other half alone has fixed.

use std::collections::BTreeMap;
use std::fmt;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::metrics::{self, Observation};
use super::sample::{self, Group, Sample};

/// The chance that a certified threshold falls short all the same.
const RISK: f64 = 0.05;
/// One part in this many is reserved.
const PARTS: usize = 2;
/// Thresholds in the sequence. With finer steps, one unlucky row is likelier to end it early.
const STEPS: usize = 50;
const MOST_ROWS_WORTH_NAMING: u64 = 10_000_000;
const SEED: u64 = 1;

/// The outcome of asking for a precision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Certificate {
    /// The precision that was asked for.
    pub precision: f64,
    /// From this confidence up, the precision holds with 95% confidence. `None` if none was certified: then nothing is accepted.
    pub threshold: Option<f64>,
    /// How many groups were kept out of the fit, to test thresholds on.
    pub reserved_groups: usize,
    /// Reserved rows at or above the threshold, or above the first one tried if none was certified.
    pub accepted: usize,
    /// How many of the accepted rows are right.
    pub correct: usize,
    /// The precision at the threshold that `accepted` counts from, over every row of the reserved groups, where large groups weigh more.
    pub precision_by_row: Option<f64>,
    /// Without a threshold: about how many rows like these would give one. Where the rows never
    /// reach the precision, this is the least that even flawless rows would need.
    pub rows_needed: Option<u64>,
    /// Whether any threshold reaches the precision on the rows at hand.
    pub within_reach: bool,
}

pub struct Split<'a> {
    pub training: Vec<&'a Sample<'a>>,
    pub reserved: Vec<&'a Sample<'a>>,
    /// One random row of each reserved group.
    pub drawn: Vec<&'a Sample<'a>>,
}

pub fn reserve<'a>(samples: &[&'a Sample<'a>]) -> Split<'a> {
    let mut training = Vec::new();
    let mut reserved = BTreeMap::<Group, Vec<_>>::new();
    for (&sample, part) in samples.iter().zip(sample::deal(samples, PARTS)) {
        if part == 0 { training.push(sample) } else { reserved.entry(sample.group).or_default().push(sample) }
    }
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let drawn = reserved.values().filter_map(|rows| rows.choose(&mut random).copied()).collect();
    Split { training, reserved: reserved.into_values().flatten().collect(), drawn }
}

/// What some rows lead us to expect of a threshold.
#[derive(Clone, Copy)]
struct Outlook {
    threshold: f64,
    share: f64,
    precision: f64,
}

impl Certificate {
    /// `confidences` are the out-of-fold ones of `training`. The frozen calibrator gave
    /// those of `reserved`, one row for each group, and of `every_row` in those groups.
    pub(super) fn test(
        precision: f64,
        training: &[&Sample],
        confidences: &[f64],
        reserved: &[Observation],
        every_row: &[Observation],
    ) -> Self {
        let weighted = weigh_by_group(training, confidences);
        let outlooks = outlooks(weighted.clone());
        let promise = |outlook: &Outlook| {
            let rows = (outlook.share * reserved.len() as f64).floor();
            // The second term prefers more rows among thresholds too high to pass at all.
            chance_to_pass(rows as u64, outlook.precision, precision)
                + 1e-9 * (outlook.precision - precision) * outlook.share.sqrt()
        };
        let start =
            (0..outlooks.len()).max_by(|&a, &b| promise(&outlooks[a]).total_cmp(&promise(&outlooks[b]))).unwrap_or(0);
        let tally = |outlook: &Outlook| {
            let accepted: Vec<_> = reserved.iter().filter(|row| row.value >= outlook.threshold).collect();
            (outlook.threshold, accepted.len(), accepted.iter().filter(|row| row.correct).count())
        };
        // The sequence stops at its first failure, which is what keeps the risk at 5% over all of it.
        let sequence = outlooks[start..].iter().map(tally);
        // Stopping sooner costs no validity, and it protects users whose hard cases have the most rows.
        let by_row = |threshold: f64| metrics::accepting(every_row, threshold).map(|accepted| accepted.precision);
        let holds = |&(threshold, accepted, correct): &(f64, usize, usize)| {
            passes(accepted as u64, correct as u64, precision) && by_row(threshold) >= Some(precision)
        };
        let certified = sequence.take_while(holds).last();
        let (last_tried, accepted, correct) =
            certified.or(outlooks.get(start).map(tally)).unwrap_or((f64::INFINITY, 0, 0));

        let rows_per_group = training.len() as f64 / sample::groups(training).len().max(1) as f64;
        let in_all = |reserved_groups: f64| (reserved_groups * PARTS as f64 * rows_per_group).ceil() as u64;
        let needed = |outlook: &Outlook| {
            Some(in_all(accepted_rows_needed(outlook.precision, precision)? as f64 / outlook.share))
        };
        // An estimate guarantees nothing, so the reserved rows may inform it.
        let pooled = self::outlooks(weighted.into_iter().chain(reserved.iter().copied()).collect());
        let estimate = pooled.iter().filter_map(needed).min().filter(|&rows| rows <= MOST_ROWS_WORTH_NAMING);
        // The estimate may be for fewer rows than just failed, by bad luck.
        let rows_needed = estimate.map(|rows| rows.max(in_all(1.5 * reserved.len() as f64)));
        Self {
            precision,
            threshold: certified.map(|(threshold, ..)| threshold),
            reserved_groups: reserved.len(),
            accepted,
            correct,
            precision_by_row: by_row(last_tried),
            rows_needed: certified.is_none().then(|| rows_needed.unwrap_or(in_all(fewest_flawless(precision) as f64))),
            within_reach: estimate.is_some(),
        }
    }
}

impl Certificate {
    pub(super) fn is_sound(&self) -> bool {
        [Some(self.precision), self.threshold].iter().flatten().all(|value| (0.0..=1.0).contains(value))
    }
}

impl fmt::Display for Certificate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { precision, reserved_groups, accepted, correct, .. } = *self;
        let evidence = format!(
            "of one random row from each of {reserved_groups} reserved groups, {correct} of the best {accepted} were right"
        );
        if let Some(threshold) = self.threshold {
            return write!(
                formatter,
                "precision {precision} is certified from a confidence of {threshold:.3}, with 95% confidence: {evidence}"
            );
        }
        if let Some(by_row) = self.precision_by_row.filter(|_| passes(accepted as u64, correct as u64, precision)) {
            let cause = format!("over all their rows the precision is {by_row:.3}, because the larger groups do worse");
            return write!(
                formatter,
                "precision {precision} is not certified, so nothing will be accepted: {evidence}, but {cause}"
            );
        }
        let rows = format!("{} rows, in groups of the present size", self.rows_needed.unwrap_or_default());
        let outlook = if self.within_reach {
            format!("It would take about {rows}")
        } else {
            format!(
                "Even if flawless it would take {rows}; no threshold reaches that precision on these, so more of the same may not help"
            )
        };
        write!(
            formatter,
            "not enough data to certify precision {precision}, so nothing will be accepted: {evidence}. {outlook}"
        )
    }
}

/// Each group weighs 1 in all, as in the test.
fn weigh_by_group(samples: &[&Sample], confidences: &[f64]) -> Vec<Observation> {
    let mut sizes = BTreeMap::<Group, f64>::new();
    samples.iter().for_each(|sample| *sizes.entry(sample.group).or_default() += 1.0);
    confidences
        .iter()
        .zip(samples)
        .map(|(&confidence, sample)| Observation { weight: 1.0 / sizes[&sample.group], ..sample.observed(confidence) })
        .collect()
}

/// Falling thresholds at even steps of the share accepted.
fn outlooks(mut rows: Vec<Observation>) -> Vec<Outlook> {
    rows.sort_by(|a, b| b.value.total_cmp(&a.value));
    let all_groups = metrics::total_weight(&rows);
    let mut groups = 0.0;
    let mut right = 0.0;
    let mut outlooks = Vec::new();
    for tie in rows.chunk_by(|a, b| a.value == b.value) {
        for &Observation { correct, weight, .. } in tie {
            groups += weight;
            right += weight * f64::from(correct);
        }
        let threshold = tie[0].value;
        let share = groups / all_groups;
        let last_share = outlooks.last().map_or(0.0, |last: &Outlook| last.share);
        if share >= (last_share + 1.0 / STEPS as f64).min(1.0) - 1e-9 {
            // Half a miss is added, since a few rows without one do not promise perfection.
            outlooks.push(Outlook { threshold, share, precision: right / (groups + 0.5) });
        }
    }
    outlooks
}

/// The chance of at least `correct` successes in `rows` trials.
fn tail(rows: u64, correct: u64, rate: f64) -> f64 {
    let binomial = Binomial::new(rate.clamp(0.0, 1.0), rows).ok();
    correct.checked_sub(1).zip(binomial).map_or(1.0, |(fewer, binomial)| binomial.sf(fewer))
}

/// The exact one-sided test of "the true precision is no better than `precision`".
fn passes(accepted: u64, correct: u64, precision: f64) -> bool {
    tail(accepted, correct, precision) <= RISK
}

fn chance_to_pass(rows: u64, true_precision: f64, precision: f64) -> f64 {
    let mut failing = 0;
    let mut passing = rows + 1;
    while passing - failing > 1 {
        let middle = failing.midpoint(passing);
        if passes(rows, middle, precision) { passing = middle } else { failing = middle }
    }
    if passing > rows { 0.0 } else { tail(rows, passing, true_precision) }
}

fn fewest_flawless(precision: f64) -> u64 {
    (RISK.ln() / precision.ln()).ceil() as u64
}

/// How many accepted rows pass the test four times in five.
fn accepted_rows_needed(true_precision: f64, precision: f64) -> Option<u64> {
    let sizes = std::iter::successors(Some(fewest_flawless(precision)), |rows| Some(rows + rows.div_ceil(10)));
    let mut sizes = sizes.take_while(|&rows| true_precision > precision && rows <= MOST_ROWS_WORTH_NAMING / 100);
    sizes.find(|&rows| chance_to_pass(rows, true_precision, precision) >= 0.8)
}
