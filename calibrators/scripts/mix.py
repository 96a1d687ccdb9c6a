"""What a confidence assumes of the work that it meets, and the weights that make the rows look like that.

The shares are judgements of what users send. A fit knows a real bug by its long prompt, so those need no more than
their rows' own share. It cannot tell the other sources apart, so their shares decide what a short program gets.
"""

from collections import Counter
from typing import Any

Row = dict[str, Any]

REAL, WRITTEN, PLANTED, CORRECT = "real bugs", "models' bugs", "planted bugs", "correct code"
SOURCES = {REAL: 0.2, WRITTEN: 0.35, PLANTED: 0.35, CORRECT: 0.1}
# Of supplied edits, which are of real and of planted bugs in equal parts.
KINDS = {
    "references": 0.35,
    "candidates": 0.2,
    "near-misses": 0.15,
    "undone": 0.15,
    "gutted": 0.075,
    "deleted-guards": 0.075,
}


def source(row: Row) -> str:
    dataset = row["dataset"]
    if dataset.endswith("-history"):
        return REAL
    if dataset.startswith("ldb-") or dataset == "own-solutions":
        return WRITTEN
    return CORRECT if dataset == "correct-code" else PLANTED


def kind(row: Row) -> str | None:
    name = row["dataset"].removesuffix("-history")
    return name if name in KINDS else None


def as_repair(row: Row) -> Row:
    """A change to correct code mends nothing, so it is no success even where the tests still pass."""
    return row | {"labels": {"checks_passed": False}} if source(row) == CORRECT else row


def weighted(rows: list[Row]) -> list[Row]:
    """The weights average 1. A part of the mix that has no rows leaves its share to the others."""
    parts = [(source(row), kind(row)) for row in rows]
    sizes = Counter(parts)
    shares = {(origin, name): KINDS[name] if name else SOURCES[origin] for origin, name in sizes}
    scale = len(rows) / sum(shares.values())
    return [row | {"weight": scale * shares[part] / sizes[part]} for row, part in zip(rows, parts, strict=True)]
