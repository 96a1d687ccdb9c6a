//! The map on which rows are clustered: reduced embeddings, with the score as one more axis. It reads no label.

use hdbscan::{Hdbscan, HdbscanHyperParams};
use serde::{Deserialize, Serialize};

use super::anchors::{Anchors, Sighting};
use super::{pca, umap};
use crate::calibration::logistic::mean_and_deviation;

/// The paper allows up to 20. Clustering takes time in proportion, and a neighbour graph needs far fewer.
const UMAP_DIMENSIONS: usize = 8;

/// HDBSCAN's two settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Density {
    pub min_cluster_size: usize,
    pub min_samples: usize,
}

/// UMAP finds fine structure, but draws an odd row into the nearest cluster. A projection leaves it outside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reduction {
    Pca { axes: Vec<Vec<f32>> },
    Umap,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Map {
    reduction: Reduction,
    /// By anchor. The last coordinate is the score's.
    pub points: Vec<Vec<f32>>,
    /// The score is standardised, then given the mean spread of the other axes.
    score_center: f64,
    score_scale: f64,
    spread: f64,
}

impl Map {
    /// One map for each reduction. `scores` are the anchors'.
    pub fn all(anchors: &Anchors, scores: &[f64]) -> [Self; 2] {
        let by_pca = || {
            let vectors = anchors.vectors();
            let axes = pca::axes(&vectors);
            let points = vectors.iter().map(|vector| pca::project(&axes, vector)).collect();
            Self::new(Reduction::Pca { axes }, points, scores)
        };
        let by_umap = || {
            Self::new(
                Reduction::Umap,
                umap::lay_out::<UMAP_DIMENSIONS>(&anchors.graph()).into_iter().map(Vec::from).collect(),
                scores,
            )
        };
        rayon::join(by_pca, by_umap).into()
    }

    fn new(reduction: Reduction, points: Vec<Vec<f32>>, scores: &[f64]) -> Self {
        let deviation =
            |axis: usize| mean_and_deviation(&points.iter().map(|point| point[axis].into()).collect::<Vec<_>>()).1;
        let spread = (0..points[0].len()).map(deviation).sum::<f64>() / points[0].len() as f64;
        let (score_center, score_deviation) = mean_and_deviation(scores);
        let mut map = Self {
            reduction,
            points: Vec::new(),
            score_center,
            score_scale: score_deviation.max(f64::MIN_POSITIVE),
            spread,
        };
        map.points = points.into_iter().zip(scores).map(|(point, &score)| map.with_score(point, score)).collect();
        map
    }

    pub fn name(&self) -> &'static str {
        if self.reduction == Reduction::Umap { "UMAP" } else { "PCA" }
    }

    /// The eligible anchor that lies nearest to a row on this map.
    pub fn locate(&self, sighting: &Sighting, score: f64, is_eligible: impl Fn(usize) -> bool) -> usize {
        let mut reduced = match &self.reduction {
            Reduction::Pca { axes } => pca::project(axes, &sighting.vector),
            Reduction::Umap => umap::place(&sighting.neighbours, &self.points),
        };
        // The row has a score of its own, and does not take its neighbours'.
        reduced.truncate(self.points[0].len() - 1);
        let point = self.with_score(reduced, score);
        let distance =
            |anchor: usize| (anchor, point.iter().zip(&self.points[anchor]).map(|(a, b)| (a - b).powi(2)).sum::<f32>());
        let distances = (0..self.points.len()).filter(|&anchor| is_eligible(anchor)).map(distance);
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(anchor, _)| anchor)
    }

    pub fn is_sound(&self, embedding_length: usize) -> bool {
        let (dimensions, fits) = match &self.reduction {
            Reduction::Pca { axes } => (axes.len(), axes.iter().all(|axis| axis.len() == embedding_length)),
            Reduction::Umap => (UMAP_DIMENSIONS, true),
        };
        fits && self.score_scale > 0.0 && self.points.iter().all(|point| point.len() == dimensions + 1)
    }

    fn with_score(&self, mut point: Vec<f32>, score: f64) -> Vec<f32> {
        point.push((((score - self.score_center) / self.score_scale).clamp(-1e6, 1e6) * self.spread) as f32);
        point
    }
}

/// Each point's cluster, or `None` for noise. Clusters are numbered as they first appear, so equal partitions are equal.
pub fn cluster(points: &[Vec<f32>], density: Density) -> Vec<Option<usize>> {
    // hdbscan panics on too few points, and on a number that is not finite.
    if points.len() <= density.min_samples || points.iter().flatten().any(|value| !value.is_finite()) {
        return vec![None; points.len()];
    }
    let settings =
        HdbscanHyperParams::builder().min_cluster_size(density.min_cluster_size).min_samples(density.min_samples);
    let labels = Hdbscan::new(points, settings.build()).cluster().unwrap_or_else(|_| vec![-1; points.len()]);
    let mut seen = Vec::new();
    let mut renumber = |label: i32| {
        if !seen.contains(&label) {
            seen.push(label);
        }
        seen.iter().position(|&known| known == label)
    };
    labels.into_iter().map(|label| if label < 0 { None } else { renumber(label) }).collect()
}
