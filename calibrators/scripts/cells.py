"""What the pages' tables are made of, as Markdown."""

from collections.abc import Callable, Iterable
from typing import Any

import figures
import mix
from measure import MAIN_LABELS, Json, Shipped

FAULTY = (mix.REAL, mix.WRITTEN, mix.PLANTED)
SEPARATION = ["", "Fix above its near miss", "Above its undoing", "AUROC against near misses", "Against candidates"]


def number(value: float | None, digits: int = 3) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}".replace("-", "−")


def table(heading: list[str], rows: Iterable[list[Any]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def size(model: str) -> str:
    return model.split("-")[1].upper()


def with_main_label(shipped: list[Shipped]) -> list[Shipped]:
    return [one for one in shipped if one.label == MAIN_LABELS[one.page]]


def with_interval(own: Json, name: str) -> str:
    low, high = own[f"{name}_interval"]
    return f"{number(own[name])} ({number(low)} to {number(high)})"


def bracketed(figure: Callable[[list[Json]], float | None], rows: list[Json]) -> str:
    if figure(rows) is None:
        return "n/a"
    low, high = figures.interval(figure, rows)
    return f"{number(figure(rows), 2)} ({number(low, 2)} to {number(high, 2)})"


def of(rows: list[Json], source: str, *kinds: str) -> list[Json]:
    return [row for row in rows if mix.source(row) == source and (not kinds or mix.kind(row) in kinds)]


def separation(name: str, rows: list[Json], source: str) -> list[str]:
    fixes = of(rows, source, "references")
    pairs = ["{} of {}".format(*figures.wins(fixes, of(rows, source, kind))) for kind in ("near-misses", "undone")]
    others = [
        [row for row in of(rows, source, kind) if not figures.passed(row)] for kind in ("near-misses", "candidates")
    ]
    return [name, *pairs, *(number(figures.auroc(fixes + own), 2) for own in others)]
