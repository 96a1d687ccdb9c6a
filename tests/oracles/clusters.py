"""Clusters by scikit-learn's HDBSCAN, on blobs of unequal size and density among scattered points."""

import numpy as np
from common import save
from sklearn.cluster import HDBSCAN


def main() -> None:
    random = np.random.default_rng(0)
    blobs = [
        random.normal(random.uniform(-4, 4, 9), spread, (size, 9))
        for size, spread in [(220, 0.9), (170, 0.5), (130, 1.2), (90, 0.3), (60, 0.7)]
    ]
    points = random.permutation(np.vstack([*blobs, random.uniform(-6, 6, (80, 9))])).round(2)
    runs = []
    for size, samples in [(50, 5), (50, 35), (75, 20), (100, 50), (150, 5), (150, 80)]:
        labels = HDBSCAN(min_cluster_size=size, min_samples=samples, copy=True).fit_predict(points)
        runs.append({"density": {"min_cluster_size": size, "min_samples": samples}, "labels": labels.tolist()})
    save("clusters-expected.json", {"points": points.tolist(), "runs": runs})


if __name__ == "__main__":
    main()
