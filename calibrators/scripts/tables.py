"""The tables that describe the shipped calibrators."""

from collections.abc import Callable
from typing import Any

import figures
import measure
import mix
import plan
from cells import FAULTY, SEPARATION, bracketed, number, of, separation, size, table, with_interval, with_main_label
from measure import Json, Shipped, blind_out_of_fold, out_of_fold, without

# A slice with fewer rows shows little but noise.
FEWEST_ROWS = 30
# The kinds of row that each page discusses, by the start of their names. `fit` and `evaluate` print all of them.
SHOWN_SLICES = {"refinement": ("request",), "vulnerability": ("branch", "greedy answer")}


def title(one: Shipped) -> str:
    return f"{size(one.model)}, `{one.label}`"


def pair(own: Json) -> str:
    return f"{number(own['ece'])} / {number(own['skill'])}"


def headline(shipped: list[Shipped]) -> str:
    def row(one: Shipped) -> list[Any]:
        own = one.own()[1]
        about = [size(one.model), f"[{one.page}]({one.page}.md)", f"`{one.label}`", own["n"], f"{own['base_rate']:.0%}"]
        return [*about, with_interval(own, "ece"), number(own["ece_noise_floor"]), with_interval(own, "skill")]

    return table(["Model", "Task", "Label", "Rows", "Correct", "ECE", "Noise floor", "Skill"], map(row, shipped))


def stated_and_passed(rows: list[Json]) -> list[Any]:
    return [len(rows), f"{figures.stated(rows):.0%}", f"{figures.observed(rows):.0%}"]


def summary(shipped: list[Shipped]) -> str:
    """For the main README: the default model's repairs."""
    judged = out_of_fold(shipped[0])
    parts = {source.capitalize(): of(judged, source) for source in FAULTY}
    rows = [[name, *stated_and_passed(own), number(figures.auroc(own), 2)] for name, own in parts.items()]
    return table(["Repairs of", "Candidates", "Stated", "Passed", "AUROC"], rows)


def sources(shipped: list[Shipped]) -> str:
    def row(one: Shipped, source: str) -> list[Any]:
        own, blind = of(out_of_fold(one), source), of(blind_out_of_fold(one), source)
        ranking = [
            number(figure(rows), 2)
            for figure, rows in [(figures.skill, own), (figures.auroc, own), (figures.auroc, blind)]
        ]
        unseen = figures.stated(without(one, mix.source, source))
        return [f"{size(one.model)}, {source}", *stated_and_passed(own), *ranking, f"{unseen:.0%}"]

    shown = [
        (one, source) for one in with_main_label(shipped) for source in mix.SOURCES if of(one.measured_rows(), source)
    ]
    heading = ["", "Rows", "Stated", "Passed", "Skill", "AUROC", "AUROC by shape alone", "Stated, source unseen"]
    return table(heading, [row(*one) for one in shown])


def later_ids(model: str, name: str) -> set[str]:
    """A set's cases past those that shaped the design."""
    later = measure.shards(model, (name,))[plan.DEVELOPMENT_SHARDS[model, name] :]
    return {row["id"] for row in measure.rows_in(later)}


def untouched(shipped: list[Shipped]) -> str:
    def row(name: str) -> list[Any]:
        later = later_ids(plan.DEFAULT, name)
        rows = [row for row in out_of_fold(shipped[0]) if row["id"] in later]
        about = [mix.source(rows[0]).capitalize(), len(later), *stated_and_passed(rows)]
        return [*about, bracketed(figures.skill, rows), bracketed(figures.auroc, rows)]

    heading = ["", "Bugs", "Rows", "Stated", "Passed", "Skill", "AUROC"]
    return table(heading, map(row, ("real", "written")))


def kinds(shipped: list[Shipped]) -> str:
    def row(source: str, kind: str) -> list[Any]:
        # Without references, hardly a row would be right.
        unseen = [] if kind == "references" else of(without(shipped[0], mix.kind, kind), source)
        own = stated_and_passed(of(out_of_fold(shipped[0]), source, kind))
        return [f"{source}: {kind}", *own, f"{figures.stated(unseen):.0%}" if unseen else ""]

    rows = [row(source, kind) for source in (mix.REAL, mix.PLANTED) for kind in mix.KINDS]
    return table(["", "Rows", "Stated", "Passed", "Stated, kind unseen"], rows)


def pairs(shipped: list[Shipped]) -> str:
    rows = [
        separation(f"{size(one.model)}, {source}{remark}", judged(one), source)
        for one in shipped
        for source in (mix.REAL, mix.PLANTED)
        for remark, judged in [("", out_of_fold), (", by shape alone", blind_out_of_fold)]
        if of(one.measured_rows(), source)
    ]

    def later_only(one: Shipped) -> list[str]:
        later = later_ids(one.model, "supplied-real")
        judged = [row for row in out_of_fold(one) if row["id"] in later]
        return separation(f"{size(one.model)}, later real bugs", judged, mix.REAL)

    return table(SEPARATION, [*(later_only(one) for one in shipped if of(one.measured_rows(), mix.REAL)), *rows])


def controls(shipped: list[Shipped]) -> str:
    def confident(one: Shipped) -> str:
        bins = [own for own in one.own()[1]["bins"] if own["from"] >= 0.7]
        return f"{round(sum(own['n'] * own['share_correct'] for own in bins))} of {sum(own['n'] for own in bins)}"

    lines: dict[str, Callable[[Shipped], str]] = {
        "Skill of the baseline": lambda one: number(one.own()[1]["baseline_skill"]),
        "AUROC": lambda one: number(one.own()[1]["auroc"]),
        "Correct, of those given 0.7 or more": confident,
    }
    return table(["", *map(title, shipped)], [[name, *map(cell, shipped)] for name, cell in lines.items()])


def slices(shipped: list[Shipped]) -> str:
    shown = with_main_label(shipped)
    by_name = [{own["name"]: own for own in one.own()[1]["slices"] if own["n"] >= FEWEST_ROWS} for one in shown]
    names = [name for name in sorted(set().union(*by_name)) if name.startswith(SHOWN_SLICES[shown[0].page])]

    def cell(own: Json | None) -> str:
        return f"{own['n']}: {own['mean_confidence']:.0%} / {own['base_rate']:.0%}; {pair(own)}" if own else ""

    rows = [[name, *(cell(own.get(name)) for own in by_name)] for name in names]
    return table(["Rows: confidence / correct; ECE / skill", *(size(one.model) for one in shown)], rows)


TABLES = (summary, headline, controls, slices, sources, untouched, kinds, pairs)
