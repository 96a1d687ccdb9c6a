"""Platt scaling by scikit-learn, a fit from another's weights by SciPy, and the metrics by both."""

from typing import Any

import numpy as np
from common import save
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

PENALTIES = [1.0, 10.0, 100.0]


def fitted(inputs: Any, labels: Any, penalty: float = 1) -> Any:
    model = LogisticRegression(C=1 / penalty, tol=1e-10, max_iter=10_000)
    return model.fit(inputs, labels).predict_proba(inputs)[:, 1]


def combined_features(scores: Any) -> Any:
    """All that rows with only a score offer: the score and, if it is a probability, its log-odds."""
    is_probability = 0 <= scores.min() and scores.max() <= 1
    columns = [scores, np.log((scores + 1e-9) / (1 - scores + 1e-9))] if is_probability else [scores]
    return StandardScaler().fit_transform(np.column_stack(columns)).clip(-5, 5)


def data_set(name: str, scores: Any, labels: Any) -> dict[str, Any]:
    inputs = scores[:, None]
    confidences = fitted(StandardScaler().fit_transform(inputs), labels)
    correct, mean = calibration_curve(labels, confidences, n_bins=10)
    counts = np.histogram(confidences, bins=10, range=(0, 1))[0]
    return {
        "name": name,
        "scores": scores.tolist(),
        "labels": labels.tolist(),
        "paper": fitted(inputs, labels).round(6).tolist(),
        "standardised": confidences.round(6).tolist(),
        "combined": {str(c): fitted(combined_features(scores), labels, c).round(5).tolist() for c in PENALTIES},
        "metrics": {
            "base_rate": labels.mean(),
            "ece": np.average(abs(correct - mean), weights=counts[counts > 0]),
            "brier": metrics.brier_score_loss(labels, confidences),
            "skill": metrics.r2_score(labels, confidences),
            "auroc": metrics.roc_auc_score(labels, confidences),
            "bin_coverage": int((counts >= 30).sum()),
            "wasserstein": stats.wasserstein_distance(scores[labels], scores[~labels]),
            "kendall_tau": stats.kendalltau(scores, labels).statistic,
        },
    }


def started_from(scores: Any, labels: Any, few: int) -> dict[str, Any]:
    """By the penalties of a fit on all rows, and of one that starts from it on the first few, some labels flipped."""
    inputs, others = combined_features(scores), labels[:few] ^ (np.arange(few) % 4 == 0)

    def confidences(first_penalty: float, penalty: float) -> Any:
        first = LogisticRegression(C=1 / first_penalty, tol=1e-10).fit(inputs, labels)
        start, penalties = np.r_[first.intercept_, first.coef_[0]], np.array([1, penalty, penalty])

        def loss(terms: Any) -> Any:
            chances = special.expit(inputs[:few] @ terms[1:] + terms[0])
            return metrics.log_loss(others, chances, normalize=False) + penalties @ (terms - start) ** 2 / 2

        best = optimize.minimize(loss, np.zeros(3), tol=1e-10).x
        return special.expit(inputs[:few] @ best[1:] + best[0]).round(5).tolist()

    found = {f"{first} {second}": confidences(first, second) for first in PENALTIES for second in PENALTIES}
    return {"labels": others.tolist(), "confidences": found}


def main() -> None:
    random = np.random.default_rng(0)
    # Two digits, so that scores tie.
    scores = random.uniform(0, 1, 300).round(2)
    labels = random.uniform(0, 1, 300) < scores**2.5
    save("start-expected.json", started_from(scores, labels, 40))
    save(
        "calibration-expected.json",
        [
            data_set("mostly wrong", scores, labels),
            data_set("mostly correct", scores, ~labels),
            data_set("a narrow score", 0.98 + scores / 50, labels),
            data_set("a wide score", 500 * scores - 900, labels),
            data_set("separable", scores, scores > 0.7),
        ],
    )


if __name__ == "__main__":
    main()
