"""The tables that set other scores, signals and methods beside the shipped fits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import figures
import measure
import mix
import plan
import sources
from cells import FAULTY, SEPARATION, bracketed, number, of, separation, size, table, with_interval, with_main_label
from measure import Json, Shipped, blind_figures, out_of_fold

SCORES = ("min", "lowest_k", "attention")
# Each model, with signals that it measured on the same rows.
SIGNALS = [
    (plan.DEFAULT, ("asked", "naturalness", "difficulty", "new_names")),
    (plan.DEFAULT, ("left_alone", "not_undone")),
    (plan.LARGE, ("asked", "naturalness")),
]
EXECUTION = ("reached", "suspicion", "in_traceback", "names_resolve")


def model_and_task(one: Shipped) -> str:
    return f"{size(one.model)} {one.page}"


def from_scratch(shipped: list[Shipped]) -> list[Shipped]:
    """Those with enough rows for any method."""
    return [one for one in with_main_label(shipped) if not one.start]


def fitted_skill(rows: list[Json], *flags: str) -> str:
    return number(measure.fit(rows, [], *measure.COMBINED, *flags)[1]["skill"])


def alone(shipped: list[Shipped]) -> str:
    """Each of the paper's scores as it is, beside the whole fit."""

    def row(source: str) -> list[str]:
        rows = of(out_of_fold(shipped[0]), source)
        scores = [one["scores"] for one in measure.judgements(shipped[0].own()[0], rows)]
        by_score = [[row | {"confidence": own[name]} for row, own in zip(rows, scores, strict=True)] for name in SCORES]
        return [source.capitalize(), *(number(figures.auroc(own), 2) for own in [*by_score, rows])]

    heading = ["AUROC", *(f"`{name}`" for name in SCORES), "Combined"]
    return table(heading, map(row, FAULTY))


def told(shipped: list[Shipped]) -> str:
    """The default model's repairs, from the shipped fit and from those that guess or are told each row's source."""
    fits = [fit(shipped[0]) for fit in (out_of_fold, sources.guessed, sources.told)]

    def cell(rows: list[Json]) -> str:
        return f"{figures.stated(rows):.0%}; {number(figures.skill(rows), 2)} / {number(figures.auroc(rows), 2)}"

    rows = [[source.capitalize(), *(cell(of(own, source)) for own in fits)] for source in FAULTY]
    return table(["Stated; skill / AUROC", "As shipped", "Guessing the source", "Told the source"], rows)


def execution(shipped: list[Shipped]) -> str:
    """Each signal multiplied by the confidence, and then as one more feature of a fit on these rows alone."""
    measured = {(row["id"], row["rank"]): row for row in plan.read(plan.TRACES / "pilot" / "execution.jsonl")}
    judged = (row for row in out_of_fold(shipped[0]) if (row["id"], row["rank"]) in measured)
    rows = [measured[row["id"], row["rank"]] | row for row in judged]

    def line(name: str) -> list[str]:
        def gain(rows: list[Json]) -> float | None:
            scaled = figures.auroc([row | {"confidence": row["confidence"] * row[name]} for row in rows])
            return scaled and scaled - (figures.auroc(rows) or 0)

        ruled_out = [row for row in rows if not row[name]]
        lost = f"{sum(map(figures.passed, ruled_out))} of {len(ruled_out)}"
        return [f"`{name}`", lost, bracketed(gain, rows), fitted_skill(rows, "--feature", name)]

    plain = [f"None, on these {len(rows)} rows", "", "", fitted_skill(rows)]
    return table(["", "Passed, where it is 0", "Gain in AUROC", "Skill with it"], [*map(line, EXECUTION), plain])


def pilot(shipped: list[Shipped]) -> str:
    """Each signal alone, and then as one more feature of a fit on the same rows, which are the default model's."""
    one = next(one for one in shipped if one.page == "supplied-repair")

    def lines(judge: str, signals: tuple[str, ...]) -> Iterator[list[str]]:
        measured = {row["id"]: row for row in plan.read(plan.TRACES / "pilot" / f"{judge}.jsonl") if signals[0] in row}
        rows = [measured[row["id"]] | row for row in one.measured_rows() if row["id"] in measured]
        for name in signals:
            alone = separation(f"{size(judge)}, `{name}`", [row | {"confidence": row[name]} for row in rows], mix.REAL)
            yield [*alone, fitted_skill(rows, "--feature", name)]
        yield [f"None, on these {len(rows)} rows", *[""] * 4, fitted_skill(rows)]

    return table([*SEPARATION, "Skill with it"], [line for own in SIGNALS for line in lines(*own)])


def scores(shipped: list[Shipped]) -> str:
    def cell(one: Shipped, score: str) -> str:
        own = one.figures("--method", "global", "--score", score, "--paper")
        return f"{number(own['wasserstein'], 2)} / {number(own['kendall_tau'], 2)}; {own['bin_coverage']}"

    rows = [[model_and_task(one), cell(one, "min"), cell(one, "mean")] for one in from_scratch(shipped)]
    return table(["Distance / τ; bins", "`min`", "`mean`"], rows)


def methods(shipped: list[Shipped]) -> str:
    fits: dict[str, Callable[[Shipped], Json]] = {
        "Paper, global": lambda one: one.figures("--paper", "--method", "global"),
        "Paper, local": lambda one: one.figures("--paper", "--method", "local"),
        "Our global": lambda one: one.figures("--method", "global"),
        "Our local": lambda one: one.figures("--method", "local"),
        "Combined, no probabilities": blind_figures,
        "Combined": lambda one: one.own()[1],
    }

    def row(one: Shipped) -> list[str]:
        return [model_and_task(one), *(number(fit(one)["skill"]) for fit in fits.values())]

    return table(["Skill", *fits], map(row, from_scratch(shipped)))


def few_rows(shipped: list[Shipped]) -> str:
    """What the large model would get in place of its own calibrators."""
    priors = {prior.page: prior for prior in measure.all_pooled()}

    def row(one: Shipped) -> list[Any]:
        with_prior = measure.evaluation(priors[one.page].own()[0], one.mixed(one.measured_rows()))
        fits = [with_prior, replace(one, start=None).figures(*measure.COMBINED), one.figures(*measure.COMBINED)]
        return [one.page, len(one.rows(one.training)), *(with_interval(own, "skill") for own in fits)]

    heading = ["Skill", "Rows fitted", "Pooled prior", "Its rows alone", "Started from the 1.7B's"]
    return table(heading, [row(one) for one in with_main_label(shipped) if one.start])


TABLES = (alone, told, execution, pilot, scores, methods, few_rows)
