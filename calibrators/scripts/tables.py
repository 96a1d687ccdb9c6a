"""The tables of the calibrators' pages, as Markdown."""

import statistics
from collections.abc import Callable, Iterable
from typing import Any

from measure import TASKS, Json, Shipped, blind_figures

MAIN_LABELS = {page: labels[0] for page, labels, *_ in TASKS}
# A slice with fewer rows shows little but noise.
FEWEST_ROWS = 30
# The kinds of row that each page discusses, by the start of their names. `fit` and `evaluate` print all of them.
SHOWN_SLICES = {
    "repair": ("data set", "rank"),
    "refinement": ("request",),
    "vulnerability": ("branch", "greedy answer"),
    "supplied-repair": ("data set",),
}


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


def with_interval(figures: Json, name: str) -> str:
    low, high = figures[f"{name}_interval"]
    return f"{number(figures[name])} ({number(low)} to {number(high)})"


def pair(figures: Json) -> str:
    return f"{number(figures['ece'])} / {number(figures['skill'])}"


def figures_of(pairs: list[tuple[float, bool]]) -> Json:
    """For confidences from several fits, which `evaluate` cannot pool."""
    gaps = [0.0] * 10
    for confidence, correct in pairs:
        gaps[min(9, int(10 * confidence))] += confidence - correct
    brier = statistics.fmean((confidence - correct) ** 2 for confidence, correct in pairs)
    spread = statistics.pvariance([float(correct) for _, correct in pairs])
    return {"ece": sum(map(abs, gaps)) / len(pairs), "skill": 1 - brier / spread if spread else None}


def headline(shipped: list[Shipped]) -> str:
    def row(one: Shipped) -> list[Any]:
        own = one.own()[1]
        about = [size(one.model), f"[{one.page}]({one.page}.md)", f"`{one.label}`", own["n"], f"{own['base_rate']:.0%}"]
        return [*about, with_interval(own, "ece"), number(own["ece_noise_floor"]), with_interval(own, "skill")]

    return table(["Model", "Task", "Label", "Rows", "Correct", "ECE", "Noise floor", "Skill"], map(row, shipped))


def summary(shipped: list[Shipped]) -> str:
    """For the main README: the first model, which is the default one, on the revisions that it writes."""

    def row(one: Shipped) -> list[Any]:
        own = one.own()[1]
        figures = [number(own["ece"]), number(own["ece_noise_floor"]), number(own["skill"], 2)]
        return [size(one.model), f"[{one.page}](calibrators/{one.page}.md)", own["n"], *figures]

    shown = [one for one in with_main_label(shipped) if one.model == shipped[0].model and one.page != "supplied-repair"]
    return table(["Model", "Task", "Rows", "ECE", "Noise floor", "Skill"], map(row, shown))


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


def languages(shipped: list[Shipped]) -> str:
    shown = with_main_label(shipped)
    names = sorted({row["language"] for one in shown for row in one.measured_rows()})
    rows = [[name, *(pair(figures_of(one.without_language(name))) for one in shown)] for name in names]
    return table(["Left out: ECE / skill", *(size(one.model) for one in shown)], rows)


def scores(shipped: list[Shipped]) -> str:
    def cell(one: Shipped, score: str) -> str:
        figures = one.figures("--method", "global", "--score", score, "--paper")
        return f"{number(figures['wasserstein'], 2)} / {number(figures['kendall_tau'], 2)}; {figures['bin_coverage']}"

    rows = [[model_and_task(one), cell(one, "min"), cell(one, "mean")] for one in with_main_label(shipped)]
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

    return table(["Skill", *fits], map(row, with_main_label(shipped)))


ALL = {one.__name__: one for one in (summary, headline, controls, slices, languages, scores, methods)}
