"""Figures over rows that have a `confidence`. Those come from several fits, which `evaluate` cannot pool."""

import statistics
from typing import Any

Row = dict[str, Any]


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
    right, wrong = ([row["confidence"] for row in rows if passed(row) == label] for label in (True, False))
    wins = [(one > other) + (one == other) / 2 for one in right for other in wrong]
    return statistics.fmean(wins) if wins else None


def wins(fixes: list[Row], others: list[Row]) -> tuple[int, int]:
    """How many of the `others` that fail are under their own bug's fix, and how many have such a fix."""
    of_fix = {row["id"].split("#")[0]: row["confidence"] for row in fixes}
    pairs = [(of_fix.get(row["id"].split("#")[0]), row["confidence"]) for row in others if not passed(row)]
    outcomes = [fix > other for fix, other in pairs if fix is not None]
    return sum(outcomes), len(outcomes)
