//! The search for HDBSCAN's settings and the shrinkage, by grouped cross-validation inside the training rows.

use std::collections::HashSet;

use rayon::prelude::*;

use super::backoff::Backoff;
use super::map::{self, Density, Map};
use crate::calibration::platt::{Curve, Recipe};
use crate::calibration::sample::{self, FOLDS, Sample};
use crate::calibration::selection;

pub const MIN_CLUSTER_SIZE: usize = 50;
/// A cluster of this many rows gets a curve halfway between its own and the global one.
const SHRINKAGES: [f64; 4] = [400.0, 100.0, 25.0, 0.0];

/// One way to cluster the anchors.
pub struct Partition {
    /// The index of its map.
    pub map: usize,
    pub density: Density,
    /// `None` for noise.
    pub of_anchor: Vec<Option<usize>>,
    /// Where each sample would go if its group were new.
    pub of_sample: Vec<Option<usize>>,
}

/// Each minimum of samples with its cluster sizes: the paper's grid, and two coarser settings, since that
/// grid ends where large kinds of row only begin to stand out.
fn grid() -> Vec<(usize, Vec<usize>)> {
    let papers = (5..=80).step_by(15).map(|min_samples| (min_samples, (MIN_CLUSTER_SIZE..=150).step_by(25).collect()));
    papers.chain([(120, vec![200]), (160, vec![300])]).collect()
}

/// Clusters at each of the rising `sizes` that rules out a cluster found so far. The others would find
/// much the same again, and HDBSCAN is most of a fit's time.
fn climb(map: &Map, min_samples: usize, sizes: Vec<usize>) -> Vec<(Density, Vec<Option<usize>>)> {
    let mut found = Vec::new();
    let mut smallest = 0;
    for min_cluster_size in sizes {
        if min_cluster_size > smallest {
            let density = Density { min_cluster_size, min_samples };
            let of_anchor = map::cluster(&map.points, density);
            let size = |cluster: usize| of_anchor.iter().filter(|own| **own == Some(cluster)).count();
            let Some(least) = (0..).map(size).take_while(|&size| size > 0).min() else { break };
            smallest = least;
            found.push((density, of_anchor));
        }
    }
    found
}

/// Every distinct partition that the grid finds. `anchors` gives, for each map, the anchor at which each sample lies.
pub fn partitions(maps: &[Map], anchors: &[Vec<usize>]) -> Vec<Partition> {
    let settings: Vec<_> = (0..maps.len()).flat_map(|map| grid().into_iter().map(move |row| (map, row))).collect();
    let partitions = |(map, (min_samples, sizes)): (usize, (usize, Vec<usize>))| {
        climb(&maps[map], min_samples, sizes).into_iter().map(move |(density, of_anchor)| Partition {
            map,
            density,
            of_sample: anchors[map].iter().map(|&anchor| of_anchor[anchor]).collect(),
            of_anchor,
        })
    };
    let mut found: Vec<Partition> = settings.into_par_iter().with_max_len(1).flat_map_iter(partitions).collect();
    let mut seen = HashSet::new();
    found.retain(|partition| seen.insert(partition.of_sample.clone()));
    found
}

/// The best partition and shrinkage, or why there is none. The paper's recipe takes the best as it is; ours
/// shrinks each curve, and keeps clusters only if they clearly beat the global curve.
pub fn choose<'a>(
    samples: &[&Sample],
    partitions: &'a [Partition],
    recipe: Recipe,
    backoff: Backoff,
) -> Result<(&'a Partition, f64), &'static str> {
    let folds = sample::deal(samples, FOLDS);
    // Fitted once for all settings. A fold that admits no global curve falls back on its base rate.
    let globals: Vec<(Option<Curve>, f64)> = sample::out_of_fold(samples, &folds, |training| {
        let fitted = (Curve::fit(training, recipe).ok(), sample::smoothed_rate(training));
        move |_| fitted
    });
    let by_global: Vec<f64> = samples
        .iter()
        .zip(&globals)
        .map(|(sample, (curve, rate))| curve.map_or(*rate, |curve| curve.probability(sample.evidence.score)))
        .collect();

    let shrinkages = if recipe == Recipe::Paper { &SHRINKAGES[3..] } else { &SHRINKAGES[..] };
    let try_partition = |partition: &'a Partition| {
        let rows: Vec<_> = samples.iter().copied().zip(partition.of_sample.iter().copied()).collect();
        let own_curves = sample::out_of_fold(&rows, &folds, |training| {
            let curves = fit_clusters(training.iter().copied(), partition, recipe);
            move |(_, cluster): (&Sample, Option<usize>)| curves[cluster?]
        });
        let trials = shrinkages.iter().map(|&shrinkage| {
            let confidence = |index: usize| {
                let score = samples[index].evidence.score;
                let shrunk =
                    own_curves[index].zip(globals[index].0).map(|(own, global)| own.shrunk(shrinkage, &global));
                shrunk.map_or_else(|| backoff.probability(score, by_global[index]), |curve| curve.probability(score))
            };
            let confidences: Vec<f64> = (0..samples.len()).map(confidence).collect();
            (
                selection::brier(samples, &confidences),
                selection::clearly_beats(samples, &confidences, &by_global),
                (partition, shrinkage),
            )
        });
        trials.collect::<Vec<_>>()
    };
    let trials: Vec<_> = partitions.par_iter().flat_map(try_partition).collect();
    let (_, is_clear_gain, winner) =
        trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).ok_or("HDBSCAN found no clusters")?;
    if is_clear_gain || recipe == Recipe::Paper {
        Ok(winner)
    } else {
        Err("no clusters predicted clearly better than one curve")
    }
}

/// A cluster's curve before shrinking.
#[derive(Clone, Copy)]
pub struct OwnCurve {
    curve: Curve,
    /// The total weight of the cluster's rows.
    rows: f64,
}

impl OwnCurve {
    pub fn shrunk(&self, shrinkage: f64, global: &Curve) -> Curve {
        Some(self.curve.blend(self.rows / (self.rows + shrinkage), global)).filter(Curve::is_sound).unwrap_or(*global)
    }
}

/// By cluster. One that holds a single label or a single score has no curve.
pub fn fit_clusters<'a>(
    rows: impl Iterator<Item = (&'a Sample<'a>, Option<usize>)>,
    partition: &Partition,
    recipe: Recipe,
) -> Vec<Option<OwnCurve>> {
    let mut members = vec![Vec::new(); partition.of_anchor.iter().flatten().max().map_or(0, |last| last + 1)];
    for (sample, cluster) in rows.filter_map(|(sample, cluster)| Some((sample, cluster?))) {
        members[cluster].push(sample);
    }
    members
        .iter()
        .map(|members| Some(OwnCurve { curve: Curve::fit(members, recipe).ok()?, rows: sample::total_weight(members) }))
        .collect()
}
