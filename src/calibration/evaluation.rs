//! The figures for a set of confidences, with their uncertainty and the baseline to beat.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::forecast::Route;
use super::metrics::{self, Acceptance, Bin, Observation};
use super::sample::{self, FOLDS, Sample, smoothed_rate, with_labels};
use crate::calibration::trace::{self, Label, Trace};
use crate::support::bootstrap;

const RESAMPLES: usize = 1000;
const SEED: u64 = 1;
/// The baseline adds this many rows at the overall rate to each kind, or small kinds would make it too easy to beat.
const PRIOR_ROWS: f64 = 20.0;
/// A field with more values names single rows, and no kinds of row.
const MOST_SLICES: usize = 100;

/// How well confidences match outcomes, over changed revisions only.
///
/// Intervals hold 95% and come from resampling whole groups. A figure that needs both labels is `None` without them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// What counts as correct.
    pub label: Label,
    /// How many rows count.
    pub n: usize,
    /// How many groups the rows fall into.
    pub groups: usize,
    /// The share that is correct.
    pub base_rate: f64,
    /// Expected calibration error over ten equal bins.
    pub ece: f64,
    /// The ECE's interval. It leans upward, since resampling adds noise. `None` for a single group.
    pub ece_interval: Option<[f64; 2]>,
    /// The mean ECE that these confidences would show if they were perfectly calibrated.
    pub ece_noise_floor: f64,
    /// The mean squared gap between confidence and outcome.
    pub brier: f64,
    /// `1 − brier / (base_rate · (1 − base_rate))`
    pub skill: Option<f64>,
    /// The skill's interval. `None` for a single group.
    pub skill_interval: Option<[f64; 2]>,
    /// The skill, out of fold, of knowing only a row's data set and rank, whether it is a branch and whether it parses.
    pub baseline_skill: Option<f64>,
    /// The chance that a correct row has a higher confidence than a wrong one.
    pub auroc: Option<f64>,
    /// Bins that hold at least 30 rows.
    pub bin_coverage: usize,
    /// The Wasserstein distance between the raw scores of correct and wrong rows.
    pub wasserstein: Option<f64>,
    /// Kendall's τ-b between the raw score and the label.
    pub kendall_tau: Option<f64>,
    /// The bins that hold any rows.
    pub bins: Vec<Bin>,
    /// Precision against the share accepted.
    pub acceptance: Vec<Acceptance>,
    /// What is accepted at the calibrator's certified threshold, if it has one and any row reaches it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certified: Option<Acceptance>,
    /// By data set, language, kind of request, rank, branching and route, wherever the rows differ in one.
    pub slices: Vec<Slice>,
    /// Rows that do not count, by status.
    pub left_out: BTreeMap<String, usize>,
    /// Reasons to doubt these figures.
    pub warnings: Vec<String>,
}

/// The figures for one kind of row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Slice {
    /// Such as `language python` or `rank 1`.
    pub name: String,
    /// How many rows are of this kind.
    pub n: usize,
    /// The share of this kind's rows that is correct.
    pub base_rate: f64,
    /// Near `base_rate` if the calibrator holds for this kind.
    pub mean_confidence: f64,
    /// As [`Evaluation::ece`].
    pub ece: f64,
    /// The skill against this kind's own base rate.
    pub skill: Option<f64>,
}

/// How confidences that were served have turned out.
pub(crate) struct Drift {
    pub rows: usize,
    pub ece: f64,
    pub noise_floor: f64,
    pub brier: f64,
    pub mean_confidence: f64,
    pub share_correct: f64,
}

impl Drift {
    pub fn of(outcomes: &[(f64, bool)]) -> Self {
        let rows = &outcomes.iter().copied().map(Observation::from).collect::<Vec<_>>();
        Self {
            rows: rows.len(),
            ece: metrics::ece(rows),
            noise_floor: noise_floor(rows),
            brier: metrics::brier(rows),
            mean_confidence: metrics::mean_value(rows),
            share_correct: metrics::base_rate(rows),
        }
    }
}

impl Evaluation {
    /// The base rate, unless the confidences clearly beat it.
    pub(super) fn unskilled_rate(&self) -> Option<f64> {
        self.skill_interval.is_none_or(|[low, _]| low <= 0.0).then_some(self.base_rate)
    }

    /// One confidence for each sample, and at least one. `routes` add slices where all come from one calibrator.
    pub(super) fn new(label: Label, samples: &[&Sample], confidences: &[f64], routes: Option<&[Route]>) -> Self {
        let rows = with_labels(samples, confidences);
        let scores: Vec<Observation> = samples.iter().map(|sample| sample.observed(sample.evidence.score)).collect();
        let by_score = metrics::separation(&scores);
        let groups: Vec<Vec<Observation>> =
            split_by(&rows, samples.iter().map(|sample| Some(&sample.group))).into_values().collect();
        let [ece_interval, skill_interval] = ece_and_skill_intervals(&groups);
        Self {
            label,
            n: rows.len(),
            groups: groups.len(),
            base_rate: metrics::base_rate(&rows),
            ece: metrics::ece(&rows),
            ece_interval,
            ece_noise_floor: noise_floor(&rows),
            brier: metrics::brier(&rows),
            skill: metrics::skill(&rows),
            skill_interval,
            baseline_skill: metrics::skill(&with_labels(samples, &baseline(samples))),
            auroc: metrics::separation(&rows).map(|separation| separation.auroc),
            bin_coverage: metrics::bin_coverage(&rows),
            wasserstein: by_score.as_ref().map(|separation| separation.wasserstein),
            kendall_tau: by_score.and_then(|separation| separation.kendall_tau),
            bins: metrics::bins(&rows),
            acceptance: metrics::acceptance(&rows),
            certified: None,
            slices: slices(samples, &rows, routes.unwrap_or_default()),
            left_out: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    /// A warning, if too few rows got about this `confidence` or more to show what it is worth.
    pub(super) fn thin_support(&self, confidence: f64) -> Option<String> {
        let from = metrics::edge(metrics::bin_of(confidence));
        let as_high = || self.bins.iter().filter(|bin| bin.from >= from);
        let rows: usize = as_high().map(|bin| bin.n).sum();
        let correct: usize = as_high().map(|bin| (bin.n as f64 * bin.share_correct).round() as usize).sum();
        (rows < metrics::COVERED_BIN_ROWS).then(|| {
            format!(
                "few rows back a confidence this high: the calibrator gave {from:.1} or more to {rows} of its {}, and {correct} of those were correct",
                self.n
            )
        })
    }
}

fn split_by<K: Ord>(rows: &[Observation], keys: impl Iterator<Item = Option<K>>) -> BTreeMap<K, Vec<Observation>> {
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for (key, &row) in keys.zip(rows).filter_map(|(key, row)| Some((key?, row))) {
        parts.entry(key).or_default().push(row);
    }
    parts
}

fn ece_and_skill_intervals(groups: &[Vec<Observation>]) -> [Option<[f64; 2]>; 2] {
    // Draws from one block of memory miss the cache far less often than draws from a vector for each group.
    let rows = groups.concat();
    let ends = groups.iter().scan(0, |end, group| {
        *end += group.len();
        Some(*end)
    });
    let bounds: Vec<usize> = std::iter::once(0).chain(ends).collect();
    let mut drawn = Vec::new();
    bootstrap::intervals(groups.len(), RESAMPLES, |picks| {
        drawn.clear();
        let ranges: Vec<_> = picks.iter().map(|&group| bounds[group]..bounds[group + 1]).collect();
        ranges.into_iter().flatten().for_each(|index| drawn.push(rows[index]));
        [Some(metrics::ece(&drawn)), metrics::skill(&drawn)]
    })
}

fn noise_floor(rows: &[Observation]) -> f64 {
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let mut simulated = rows.to_vec();
    let mut simulate = |_| {
        simulated.iter_mut().for_each(|row| row.correct = random.random::<f64>() < row.value);
        metrics::ece(&simulated)
    };
    (0..RESAMPLES).map(&mut simulate).sum::<f64>() / RESAMPLES as f64
}

/// Predicts each row's success by that of its kind, without looking at any probability.
fn baseline(samples: &[&Sample]) -> Vec<f64> {
    let kind = |sample: &Sample| {
        let trace = &sample.row.trace;
        (trace.dataset.clone(), trace.rank, trace.branch.is_some(), trace.edit.as_ref().and_then(|edit| edit.parses))
    };
    sample::out_of_fold(samples, &sample::deal(samples, FOLDS), |training| {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        training.iter().for_each(|&sample| kinds.entry(kind(sample)).or_default().push(sample));
        let overall = smoothed_rate(training);
        let rate = |samples: Vec<&Sample>| sample::rate_with_prior(&samples, overall, PRIOR_ROWS);
        let rates: BTreeMap<_, _> = kinds.into_iter().map(|(kind, samples)| (kind, rate(samples))).collect();
        move |sample: &Sample| rates.get(&kind(sample)).copied().unwrap_or(overall)
    })
}

fn slices(samples: &[&Sample], rows: &[Observation], routes: &[Route]) -> Vec<Slice> {
    let facets: [fn(&Trace) -> Option<String>; 5] = [
        |trace| Some(format!("data set {}", trace.dataset.as_ref()?)),
        |trace| Some(format!("language {}", trace.language.as_ref()?)),
        |trace| Some(format!("request {}", trace::stored_name(trace.request?))),
        |trace| Some(format!("rank {}", trace.rank?)),
        |trace| trace.rank.map(|_| if trace.branch.is_some() { "branch" } else { "greedy answer" }.into()),
    ];
    let slice = |(name, rows): (String, Vec<Observation>)| Slice {
        name,
        n: rows.len(),
        base_rate: metrics::base_rate(&rows),
        mean_confidence: metrics::mean_value(&rows),
        ece: metrics::ece(&rows),
        skill: metrics::skill(&rows),
    };
    let by_facet = |facet: fn(&Trace) -> Option<String>| {
        split_by(rows, samples.iter().map(|sample| facet(&sample.row.trace))).into_iter().collect()
    };
    let by_route =
        split_by(rows, routes.iter().map(Some)).into_iter().map(|(route, rows)| (route.to_string(), rows)).collect();
    let splits = facets.into_iter().map(by_facet).chain([by_route]);
    splits.filter(|parts: &Vec<_>| (2..=MOST_SLICES).contains(&parts.len())).flatten().map(slice).collect()
}
