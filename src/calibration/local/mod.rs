//! Local calibration: embed, reduce, append the score, cluster, and fit one curve for each cluster.

mod anchors;
mod backoff;
mod map;
mod pca;
mod search;
#[cfg(test)]
mod tests;
mod umap;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::embeddings::Space;
use super::forecast::{Forecast, Route};
use super::platt::{Curve, Recipe};
use super::sample::{self, Evidence, Sample};
use anchors::Anchors;
pub use backoff::Backoff;
use map::{Density, Map};

/// HDBSCAN finds two clusters or none.
pub const FEWEST_ROWS: usize = 2 * search::MIN_CLUSTER_SIZE;
/// Clustering is quadratic, so it sees a seeded sample of at most this many rows. The curves see them all.
const MOST_ANCHORS: usize = 2000;
const SEED: u64 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Local {
    recipe: Recipe,
    pub global: Curve,
    backoff: Backoff,
    clustering: Clustering,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Clustering {
    /// No clusters, with the reason.
    None(String),
    Found(Box<Clusters>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Clusters {
    space: Space,
    density: Density,
    shrinkage: f64,
    /// By cluster. `None` where it held one label or one score.
    pub curves: Vec<Option<Curve>>,
    /// By anchor. `None` for noise.
    pub of_anchor: Vec<Option<usize>>,
    map: Map,
    anchors: Anchors,
    /// No training row is further than this from the anchors of other groups.
    reach: f32,
}

impl Local {
    /// Every sample has an embedding in `space`.
    pub fn fit(samples: &[&Sample], recipe: Recipe, global: Curve, space: Space, backoff: Backoff) -> Self {
        let clustering = match Clusters::fit(samples, recipe, &global, space, backoff) {
            Ok(clusters) => Clustering::Found(Box::new(clusters)),
            Err(reason) => Clustering::None(reason),
        };
        Self { recipe, global, backoff, clustering }
    }

    pub fn predict(&self, evidence: &Evidence) -> Forecast {
        let by_global_curve = self.global.probability(evidence.score);
        let Some(clusters) = self.clusters() else { return Forecast::new(by_global_curve, Route::Backoff) };
        let backoff = |doubt| Forecast {
            probability: self.backoff.probability(evidence.score, by_global_curve),
            route: Route::Backoff,
            doubt,
        };
        let Some(embedding) =
            evidence.embedding.as_deref().filter(|embedding| embedding.len() == clusters.anchors.dimensions())
        else {
            return backoff(Some(
                "a row has no embedding or text of the kind that the calibrator was fitted on, so it backed off",
            ));
        };
        let sighting = clusters.anchors.sight(embedding, |_| true);
        let anchor = clusters.map.locate(&sighting, evidence.score, |_| true);
        // Fresh rows of the same kind stray a little further than any sample did, and twins differ by rounding.
        let is_strange = sighting.neighbours[0].distance > 1.1 * clusters.reach + 0.01;
        let forecast = match clusters.of_anchor[anchor].and_then(|cluster| Some((cluster, clusters.curves[cluster]?))) {
            Some((cluster, curve)) => Forecast::new(curve.probability(evidence.score), Route::Cluster(cluster)),
            None => backoff(
                (self.backoff == Backoff::Raw).then_some("a row backed off to its raw score, which is not calibrated"),
            ),
        };
        let strangeness =
            is_strange.then_some("a row is unlike any that the calibrator was fitted on, so its confidence may be off");
        Forecast { doubt: forecast.doubt.or(strangeness), ..forecast }
    }

    pub fn clusters(&self) -> Option<&Clusters> {
        if let Clustering::Found(clusters) = &self.clustering { Some(clusters) } else { None }
    }

    pub fn space(&self) -> Option<Space> {
        self.clusters().map(|clusters| clusters.space)
    }

    pub fn describe(&self) -> String {
        let clusters = match &self.clustering {
            Clustering::None(reason) => return format!("{reason}, so every row backs off to the global fit"),
            Clustering::Found(clusters) => clusters,
        };
        let Density { min_cluster_size, min_samples } = clusters.density;
        let noise =
            100 * clusters.of_anchor.iter().filter(|cluster| cluster.is_none()).count() / clusters.of_anchor.len();
        let curveless = match clusters.curves.iter().filter(|curve| curve.is_none()).count() {
            0 => String::new(),
            count => format!("; {count} with one label or one score back off too"),
        };
        format!(
            "{} clusters ({}, minimum size {min_cluster_size}, minimum samples {min_samples}, shrinkage {}); {noise}% of rows are noise and back off{curveless}",
            clusters.curves.len(),
            clusters.map.name(),
            clusters.shrinkage
        )
    }

    pub fn is_sound(&self) -> bool {
        self.global.is_sound()
            && self.clusters().is_none_or(|Clusters { curves, of_anchor, map, anchors, .. }| {
                map.is_sound(anchors.dimensions())
                    && anchors.is_sound()
                    && anchors.count() <= MOST_ANCHORS
                    && [of_anchor.len(), map.points.len()] == [anchors.count(); 2]
                    && of_anchor.iter().flatten().all(|&cluster| cluster < curves.len())
                    && curves.iter().flatten().all(Curve::is_sound)
            })
    }
}

impl Clusters {
    fn fit(
        samples: &[&Sample],
        recipe: Recipe,
        global: &Curve,
        space: Space,
        backoff: Backoff,
    ) -> Result<Self, String> {
        if samples.len() < FEWEST_ROWS {
            return Err(format!("two clusters need {FEWEST_ROWS} rows"));
        }
        if samples.iter().all(|sample| sample.embedding() == samples[0].embedding()) {
            return Err("every row has the same embedding".into());
        }
        let chosen = rand::seq::index::sample(
            &mut ChaCha8Rng::seed_from_u64(SEED),
            samples.len(),
            samples.len().min(MOST_ANCHORS),
        );
        let mut chosen = chosen.into_vec();
        chosen.sort_unstable();
        let chosen: Vec<&Sample> = chosen.into_iter().map(|index| samples[index]).collect();
        if sample::groups(&chosen).len() < 2 {
            return Err("clusters cannot be validated on one group".into());
        }
        let anchors = Anchors::new(&chosen.iter().map(|sample| sample.embedding()).collect::<Vec<_>>());
        let maps = Map::all(&anchors, &chosen.iter().map(|sample| sample.evidence.score).collect::<Vec<_>>());

        // Each sample is routed as if its group were new. Near twins form tight clusters that no new row would reach.
        let route = |sample: &&Sample| {
            let outsiders: Vec<bool> = chosen.iter().map(|anchor| anchor.group != sample.group).collect();
            let is_outsider = |anchor: usize| outsiders[anchor];
            let sighting = anchors.sight(sample.embedding(), is_outsider);
            (
                sighting.neighbours[0].distance,
                maps.each_ref().map(|map| map.locate(&sighting, sample.evidence.score, is_outsider)),
            )
        };
        let (distances, places): (Vec<f32>, Vec<_>) = samples.par_iter().map(route).unzip();
        let by_map: Vec<Vec<usize>> =
            (0..maps.len()).map(|map| places.iter().map(|place| place[map]).collect()).collect();

        let partitions = search::partitions(&maps, &by_map);
        let (best, shrinkage) = search::choose(samples, &partitions, recipe, backoff)?;
        let curves = search::fit_clusters(samples.iter().copied().zip(best.of_sample.iter().copied()), best, recipe);
        Ok(Self {
            space,
            density: best.density,
            shrinkage,
            curves: curves.into_iter().map(|own| Some(own?.shrunk(shrinkage, global))).collect(),
            of_anchor: best.of_anchor.clone(),
            map: maps[best.map].clone(),
            anchors,
            reach: distances.into_iter().fold(0.0, f32::max),
        })
    }

    /// The anchors on a plane, for a picture.
    pub fn flattened(&self) -> Vec<[f32; 2]> {
        umap::lay_out(&self.anchors.graph())
    }
}
