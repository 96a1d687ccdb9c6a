"""The search of `fit --method local`, done with umap-learn and scikit-learn, as the peer for benches/local_fit.rs.

It has the same folds within folds, reductions, grid, dimensions and epochs, skips the same settings as ours,
and uses every core. Numba's compilation is not timed. It also checks a calibrator's clusters against scikit-learn's.

    python benches/local_fit_peer.py ROWS.jsonl CALIBRATOR.json
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.cluster import HDBSCAN
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, euclidean_distances
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import normalize

GRID = [(samples, list(range(50, 151, 25))) for samples in range(5, 81, 15)] + [(120, [200]), (160, [300])]
SHRINKAGES = [400, 100, 25, 0]


def reducer() -> Any:
    # Imported here, so that the worker processes need not load it.
    from umap import UMAP

    return UMAP(n_components=8, n_neighbors=15, n_epochs=200, metric="cosine", a=1.0, b=1.0, init="random")


def cluster(points: Any, size: int, samples: int) -> Any:
    return HDBSCAN(min_cluster_size=size, min_samples=samples, copy=True).fit_predict(points)


def climb(points: Any, samples: int, sizes: list[int]) -> list[Any]:
    """Skips a size that rules out no cluster found so far."""
    found, smallest = [], 0
    for size in sizes:
        if size > smallest:
            labels = cluster(points, size, samples)
            if labels.max() < 0:
                break
            smallest = np.bincount(labels[labels >= 0]).min()
            found.append(labels)
    return found


def curve(scores: Any, labels: Any) -> Any:
    """The slope and the intercept, on the raw score."""
    model = LogisticRegression().fit(((scores - scores.mean()) / scores.std())[:, None], labels)
    slope = model.coef_[0, 0] / scores.std()
    return np.array([slope, model.intercept_[0] - slope * scores.mean()])


def predict(scores: Any, labels: Any, clusters: Any, new_scores: Any, new_clusters: Any) -> Any:
    """One row of confidences for each shrinkage."""
    overall = curve(scores, labels)
    curves = np.tile(overall, (len(SHRINKAGES), len(new_scores), 1))
    for name in set(clusters) - {-1}:
        own = clusters == name
        if len(set(labels[own])) == 2:
            share = own.sum() / (own.sum() + np.array(SHRINKAGES))[:, None, None]
            curves[:, new_clusters == name] = share * curve(scores[own], labels[own]) + (1 - share) * overall
    return 1 / (1 + np.exp(-curves[..., 0] * new_scores - curves[..., 1]))


def errors(scores: Any, labels: Any, groups: Any, clusters: Any) -> Any:
    total = np.zeros(len(SHRINKAGES))
    for train, test in GroupKFold(5).split(scores, groups=groups):
        confidences = predict(scores[train], labels[train], clusters[train], scores[test], clusters[test])
        total += ((confidences - labels[test]) ** 2).sum(axis=1)
    return total


class Map:
    """Reduced embeddings with the score appended. `place` reduces new rows, given their neighbours."""

    def __init__(self, reduced: Any, scores: Any, place: Callable[[Any, Any], Any]) -> None:
        self.place = place
        self.center, self.factor = scores.mean(), reduced.std(axis=0).mean() / scores.std()
        self.points = self.with_score(reduced, scores)

    def with_score(self, reduced: Any, scores: Any) -> Any:
        return np.column_stack([reduced, (scores - self.center) * self.factor])

    def locate(self, vectors: Any, neighbours: Any, scores: Any, barred: Any) -> Any:
        distances = euclidean_distances(self.with_score(self.place(vectors, neighbours), scores), self.points)
        return np.where(barred, np.inf, distances).argmin(axis=1)


def fit(pool: Any, embeddings: Any, scores: Any, labels: Any, groups: Any) -> Callable[[Any, Any], Any]:
    center = normalize(embeddings).mean(axis=0)
    vectors = normalize(normalize(embeddings) - center)
    pca, laid_out = PCA(3).fit(vectors), reducer().fit_transform(vectors)
    maps = [
        Map(normalize(pca.transform(vectors)), scores, lambda rows, _: normalize(pca.transform(rows))),
        # Placed among its neighbours, as ours is. UMAP's own `transform` is much slower.
        Map(laid_out, scores, lambda _, neighbours: laid_out[neighbours].mean(axis=1)),
    ]

    def neighbours_of(rows: Any, barred: Any) -> Any:
        return np.argpartition(np.where(barred, np.inf, -rows @ vectors.T), 15, axis=1)[:, :15]

    same_group = groups[:, None] == groups
    neighbours = neighbours_of(vectors, same_group)
    candidates = {}
    for chart in maps:
        anchors = chart.locate(vectors, neighbours, scores, same_group)
        for of_anchor in chain(*pool(delayed(climb)(chart.points, *row) for row in GRID)):
            candidates[of_anchor[anchors].tobytes()] = (chart, of_anchor, of_anchor[anchors])
    table = np.array(pool(delayed(errors)(scores, labels, groups, routed) for *_, routed in candidates.values()))
    best, shrinkage = np.unravel_index(table.argmin(), table.shape)
    chart, of_anchor, routed = list(candidates.values())[best]

    def apply(new_embeddings: Any, new_scores: Any) -> Any:
        rows = normalize(normalize(new_embeddings) - center)
        anchors = chart.locate(rows, neighbours_of(rows, False), new_scores, False)
        return predict(scores, labels, routed, new_scores, of_anchor[anchors])[shrinkage]

    return apply


def agreement(calibrator: Path) -> float:
    found = json.loads(calibrator.read_text(encoding="utf-8"))["method"]["local"]["clustering"]["found"]
    points = np.array(found["map"]["points"])
    theirs = cluster(points, found["density"]["min_cluster_size"], found["density"]["min_samples"])
    return adjusted_rand_score([-1 if name is None else name for name in found["of_anchor"]], theirs)


def main() -> None:
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()]
    columns = [np.array([row[field] for row in rows]) for field in ["embedding", "score", "correct", "group"]]
    embeddings, scores, labels, groups = columns
    with Parallel(n_jobs=-1) as pool:
        fit(pool, *(column[:300] for column in columns))
        start = time.perf_counter()
        confidences = np.zeros(len(rows))
        for train, test in GroupKFold(5).split(scores, groups=groups):
            confidences[test] = fit(pool, *(column[train] for column in columns))(embeddings[test], scores[test])
        fit(pool, *columns)
        seconds = time.perf_counter() - start
    print(f"{len(rows)} rows: fit {seconds:.1f} s, Brier {((confidences - labels) ** 2).mean():.4f} out of fold")
    print(
        f"adjusted Rand index of the calibrator's clusters against scikit-learn's: {agreement(Path(sys.argv[2])):.4f}"
    )


if __name__ == "__main__":
    main()
