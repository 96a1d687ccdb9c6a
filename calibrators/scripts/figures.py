"""Figures over rows that have a `confidence`. Those come from several fits, which `evaluate` cannot pool."""

import bisect
import random
import statistics
from collections import defaultdict
from collections.abc import Callable
from typing import Any

Row = dict[str, Any]

RESAMPLES = 1000


def passed(row: Row) -> bool:
    return bool(row["labels"]["checks_passed"])


def stated(rows: list[Row]) -> float:
    return statistics.fmean(row["confidence"] for row in rows)


def observed(rows: list[Row]) -> float:
    return statistics.fmean(map(passed, rows))


def skill(rows: list[Row]) -> float | None:
    spread = observed(rows) * (1 - observed(rows))
    return 1 - statistics.fmean((row["confidence"] - passed(row)) ** 2 for row in rows) / spread if spread else None


def auroc(rows: list[Row]) -> float | None:
    right, wrong = (sorted(row["confidence"] for row in rows if passed(row) == label) for label in (True, False))
    beaten = sum(bisect.bisect_left(wrong, one) + bisect.bisect_right(wrong, one) for one in right) / 2
    return beaten / (len(right) * len(wrong)) if right and wrong else None


def interval(figure: Callable[[list[Row]], float | None], rows: list[Row]) -> tuple[float, float]:
    """It holds 95% of the resamples of whole groups. The figure must be defined on all the rows."""
    groups, draw = defaultdict(list), random.Random(1)
    for row in rows:
        groups[row["group"]].append(row)
    resamples = (draw.choices(list(groups.values()), k=len(groups)) for _ in range(RESAMPLES))
    found = [figure([row for group in resample for row in group]) for resample in resamples]
    low, *_, high = statistics.quantiles([value for value in found if value is not None], n=40)
    return low, high


def wins(fixes: list[Row], others: list[Row]) -> tuple[int, int]:
    """How many of the `others` that fail are under their own bug's fix, and how many have such a fix."""
    of_fix = {row["id"].split("#")[0]: row["confidence"] for row in fixes}
    pairs = [(of_fix.get(row["id"].split("#")[0]), row["confidence"]) for row in others if not passed(row)]
    outcomes = [fix > other for fix, other in pairs if fix is not None]
    return sum(outcomes), len(outcomes)
