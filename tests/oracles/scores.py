"""The six scores by their definitions, with the knee from `kneed`."""

import warnings
from typing import TypeAlias

import numpy as np
from common import save
from kneed import KneeLocator
from numpy.typing import NDArray

Values: TypeAlias = NDArray[np.float64]


def count(values: Values, curve: str, direction: str) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A flat curve divides by zero, and then has no knee.
        knee = KneeLocator(np.arange(len(values)), values, S=0, curve=curve, direction=direction, online=False).knee
    return int(knee or len(values))


def scores(logprobs: Values, attention: Values) -> dict[str, float]:
    p = np.exp(logprobs)
    ascending = np.sort(p)
    doubt = (1 + attention) * (1 - p)
    order = np.argsort(-doubt, kind="stable")
    chosen = order[: count(doubt[order], "convex", "decreasing")]
    return {
        "min": p.min(),
        "lowest_k": ascending[: count(ascending, "concave", "increasing")].mean(),
        "attention": p[chosen].mean(),
        "attention_uncertainty": doubt[chosen].mean(),
        "mean": p.mean(),
        "likelihood": np.exp(logprobs.mean()),
    }


def main() -> None:
    random = np.random.default_rng(0)
    rows = []
    for length in [1, 2, 3, 4, 5, 8, 13, 40, 120]:
        skewed = -np.round(random.exponential(1, (4, length)) ** 4 / 20, 5)
        tied = random.choice([0.0, -0.01, -0.7, -2.0], (4, length), p=[0.55, 0.25, 0.1, 0.1])
        spread = np.round(np.log(random.uniform(0.01, 1, (2, length))), 5)
        for index, logprobs in enumerate([*skewed, *tied, *spread, np.zeros(length), np.full(length, -0.5)]):
            attention = np.round(random.uniform(0, 1, length), 3 * (index % 2))
            rows.append(
                {"logprobs": logprobs.tolist(), "attention": attention.tolist(), "scores": scores(logprobs, attention)}
            )
    save("scores-expected.json", rows)


if __name__ == "__main__":
    main()
