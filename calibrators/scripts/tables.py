"""The tables of the calibrators' pages, as Markdown."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import figures
import measure
import mix
import plan
from measure import MAIN_LABELS, Json, Shipped, blind_figures, blind_out_of_fold, out_of_fold, without

# A slice with fewer rows shows little but noise.
FEWEST_ROWS = 30
# The kinds of row that each page discusses, by the start of their names. `fit` and `evaluate` print all of them.
SHOWN_SLICES = {"refinement": ("request",), "vulnerability": ("branch", "greedy answer")}
SCORES = ("min", "lowest_k", "attention")
SIGNALS = ("asked", "naturalness", "difficulty", "new_names")


def number(value: float | None, digits: int = 3) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}".replace("-", "−")


def table(heading: list[str], rows: Iterable[list[Any]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def size(model: str) -> str:
    return model.split("-")[1].upper()


def title(one: Shipped) -> str:
    return f"{size(one.model)}, `{one.label}`"


def model_and_task(one: Shipped) -> str:
    return f"{size(one.model)} {one.page}"


def with_main_label(shipped: list[Shipped]) -> list[Shipped]:
    return [one for one in shipped if one.label == MAIN_LABELS[one.page]]


def from_scratch(shipped: list[Shipped]) -> list[Shipped]:
    """Those with enough rows for any method."""
    return [one for one in with_main_label(shipped) if not one.start]


def with_interval(own: Json, name: str) -> str:
    low, high = own[f"{name}_interval"]
    return f"{number(own[name])} ({number(low)} to {number(high)})"


def pair(own: Json) -> str:
    return f"{number(own['ece'])} / {number(own['skill'])}"


def headline(shipped: list[Shipped]) -> str:
    def row(one: Shipped) -> list[Any]:
        own = one.own()[1]
        about = [size(one.model), f"[{one.page}]({one.page}.md)", f"`{one.label}`", own["n"], f"{own['base_rate']:.0%}"]
        return [*about, with_interval(own, "ece"), number(own["ece_noise_floor"]), with_interval(own, "skill")]

    return table(["Model", "Task", "Label", "Rows", "Correct", "ECE", "Noise floor", "Skill"], map(row, shipped))


def of(rows: list[Json], source: str, *kinds: str) -> list[Json]:
    return [row for row in rows if mix.source(row) == source and (not kinds or mix.kind(row) in kinds)]


def stated_and_passed(rows: list[Json]) -> list[Any]:
    return [len(rows), f"{figures.stated(rows):.0%}", f"{figures.observed(rows):.0%}"]


def summary(shipped: list[Shipped]) -> str:
    """For the main README: the default model's repairs."""
    judged = out_of_fold(shipped[0])
    parts = {source.capitalize(): of(judged, source) for source in (mix.REAL, mix.WRITTEN, mix.PLANTED)}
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


def untouched(shipped: list[Shipped]) -> str:
    """The default model's bugs that had no say in the design."""

    def cell(figure: Callable[[list[Json]], float | None], rows: list[Json]) -> str:
        if figure(rows) is None:
            return "n/a"
        low, high = figures.interval(figure, rows)
        return f"{number(figure(rows), 2)} ({number(low, 2)} to {number(high, 2)})"

    def row(name: str, first: int) -> list[Any]:
        later = {row["id"] for row in measure.rows_in(measure.shards(plan.DEFAULT, (name,))[first:])}
        rows = [row for row in out_of_fold(shipped[0]) if row["id"] in later]
        about = [mix.source(rows[0]).capitalize(), len(later), *stated_and_passed(rows)]
        return [*about, cell(figures.skill, rows), cell(figures.auroc, rows)]

    heading = ["", "Bugs", "Rows", "Stated", "Passed", "Skill", "AUROC"]
    return table(heading, [row(*one) for one in plan.DEVELOPMENT_SHARDS.items()])


def alone(shipped: list[Shipped]) -> str:
    """Each of the paper's scores as it is, beside the whole fit."""

    def row(source: str) -> list[str]:
        rows = of(out_of_fold(shipped[0]), source)
        scores = [one["scores"] for one in measure.judgements(shipped[0].own()[0], rows)]
        by_score = [[row | {"confidence": own[name]} for row, own in zip(rows, scores, strict=True)] for name in SCORES]
        return [source.capitalize(), *(number(figures.auroc(own), 2) for own in [*by_score, rows])]

    heading = ["AUROC", *(f"`{name}`" for name in SCORES), "Combined"]
    return table(heading, map(row, (mix.REAL, mix.WRITTEN, mix.PLANTED)))


def kinds(shipped: list[Shipped]) -> str:
    def row(source: str, kind: str) -> list[Any]:
        # Without references, hardly a row would be right.
        unseen = [] if kind == "references" else of(without(shipped[0], mix.kind, kind), source)
        own = stated_and_passed(of(out_of_fold(shipped[0]), source, kind))
        return [f"{source}: {kind}", *own, f"{figures.stated(unseen):.0%}" if unseen else ""]

    rows = [row(source, kind) for source in (mix.REAL, mix.PLANTED) for kind in mix.KINDS]
    return table(["", "Rows", "Stated", "Passed", "Stated, kind unseen"], rows)


def separation(name: str, rows: list[Json], source: str) -> list[str]:
    fixes = of(rows, source, "references")
    pairs = ["{} of {}".format(*figures.wins(fixes, of(rows, source, kind))) for kind in ("near-misses", "undone")]
    others = [
        [row for row in of(rows, source, kind) if not figures.passed(row)] for kind in ("near-misses", "candidates")
    ]
    return [name, *pairs, *(number(figures.auroc(fixes + own), 2) for own in others)]


SEPARATION = ["", "Fix above its near miss", "Above its undoing", "AUROC against near misses", "Against candidates"]


def pairs(shipped: list[Shipped]) -> str:
    rows = [
        separation(f"{size(one.model)}, {source}{remark}", judged(one), source)
        for one in shipped
        for source in (mix.REAL, mix.PLANTED)
        for remark, judged in [("", out_of_fold), (", by shape alone", blind_out_of_fold)]
        if of(one.measured_rows(), source)
    ]
    return table(SEPARATION, rows)


def pilot(shipped: list[Shipped]) -> str:
    """Each signal alone, and then as one more feature of a fit on the same rows."""
    one = next(one for one in shipped if one.page == "supplied-repair")
    measured = {row["id"]: row for row in plan.read(plan.TRACES / "pilot" / f"{one.model}.jsonl")}
    rows = [measured[row["id"]] | row for row in one.measured_rows() if row["id"] in measured]

    def skill(*flags: str) -> str:
        return number(measure.fit(rows, [], "--method", "combined", *flags)[1]["skill"])

    alone = [separation(f"`{name}`", [row | {"confidence": row[name]} for row in rows], mix.REAL) for name in SIGNALS]
    lines = [[*line, skill("--feature", name)] for line, name in zip(alone, SIGNALS, strict=True)]
    return table([*SEPARATION, "Skill with it"], [*lines, [f"None, on these {len(rows)} rows", *[""] * 4, skill()]])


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


TABLES = (
    summary,
    headline,
    controls,
    slices,
    sources,
    untouched,
    alone,
    kinds,
    pairs,
    pilot,
    scores,
    methods,
    few_rows,
)
ALL = {one.__name__: one for one in TABLES}
