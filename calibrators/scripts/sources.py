"""Fits that know or guess a row's source. No user's row names one, so they show how much is lost for want of it."""

import statistics

import measure
import mix
from measure import Json, Shipped

COLUMNS = {"is_real": mix.REAL, "is_written": mix.WRITTEN, "is_correct": mix.CORRECT}
TOLD = (*measure.COMBINED, *(flag for column in COLUMNS for flag in ("--feature", column)))


def marked(row: Json, source: str) -> Json:
    return row | {column: int(source == name) for column, name in COLUMNS.items()}


def truly_marked(rows: list[Json]) -> list[Json]:
    return [marked(row, mix.source(row)) for row in rows]


def told(one: Shipped) -> list[Json]:
    return one.held_out(truly_marked, None, *TOLD)


def guessed(one: Shipped) -> list[Json]:
    """Each row gets what it would be told for each source, averaged by how much it looks like that source."""

    def judged(groups: list[str]) -> list[Json]:
        own = [row for row in one.measured_rows() if row["group"] in groups]
        knowing = one.fit_on(lambda rows: truly_marked(measure.outside(rows, groups)), *TOLD)[0]

        def likeness(source: str) -> list[float]:
            def relabelled(rows: list[Json]) -> list[Json]:
                others = measure.outside(rows, groups)
                return [row | {"labels": {one.label: mix.source(row) == source}} for row in others]

            return measure.confidences(one.fit_on(relabelled, *measure.COMBINED)[0], own)

        shares = zip(*map(likeness, mix.SOURCES), strict=True)
        chances = zip(
            *(measure.confidences(knowing, [marked(row, name) for row in own]) for name in mix.SOURCES), strict=True
        )
        means = map(statistics.fmean, chances, shares)
        return [row | {"confidence": mean} for row, mean in zip(own, means, strict=True)]

    return [row for groups in measure.folds(one.measured_rows()) for row in judged(groups)]
