"""The raw scores of any model's reply."""

import json
from collections.abc import Iterable

from . import _native


def scores(logprobs: Iterable[float], attention: Iterable[float] | None = None) -> dict[str, float]:
    """`min`, `lowest_k`, `mean` and `likelihood`, from each token's natural log-probability.

    Each token's attention mass, from 0 to 1, adds `attention` and `attention_uncertainty`.
    """
    row = {
        "logprobs": list(map(float, logprobs)),
        "attention": None if attention is None else list(map(float, attention)),
    }
    found: dict[str, float] = json.loads(_native.scores(json.dumps(row)))
    return found
