"""The tables of the calibrators' pages, as Markdown."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

from measure import Json, Shipped, blind_figures

SCORES = ["min", "lowest_k", "attention", "attention_uncertainty", "mean", "likelihood"]
# A slice with fewer rows shows little but noise.
FEWEST_ROWS = 30
# The most ECE, whether that counts from the noise floor, and the least skill.
GOALS = {
    ("repair", "checks_passed"): (0.04, False, 0.25),
    ("refinement", "exact_match"): (0.06, False, 0.15),
    ("vulnerability", "checks_passed"): (0.02, True, 0.15),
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


def long_title(one: Shipped) -> str:
    return f"{size(one.model)} {one.page}, `{one.label}`"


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


def goals(shipped: list[Shipped]) -> str:
    def row(one: Shipped) -> list[Any]:
        own, (ece, above_floor, skill) = one.own()[1], GOALS[one.page, one.label]
        most_ece = ece + own["ece_noise_floor"] if above_floor else ece
        missed = [name for name, met in [("ECE", own["ece"] <= most_ece), ("skill", own["skill"] >= skill)] if not met]
        figures = [number(own["ece"]), number(own["ece_noise_floor"]), number(own["skill"], 2)]
        verdict = f"{' and '.join(missed)} missed" if missed else "both met"
        return [size(one.model), f"[{one.page}](calibrators/{one.page}.md)", own["n"], *figures, verdict]

    rows = [row(one) for one in shipped if (one.page, one.label) in GOALS]
    return table(["Model", "Task", "Rows", "ECE", "Noise floor", "Skill", "Our goals"], rows)


def controls(shipped: list[Shipped]) -> str:
    def confident(one: Shipped) -> str:
        bins = [own for own in one.own()[1]["bins"] if own["from"] >= 0.7]
        return f"{round(sum(own['n'] * own['share_correct'] for own in bins))} of {sum(own['n'] for own in bins)}"

    lines: dict[str, Callable[[Shipped], str]] = {
        "Ours: ECE / skill": lambda one: pair(one.own()[1]),
        "The paper's recipe, global `min`": lambda one: pair(one.figures("--paper", "--method", "global")),
        "The paper's recipe, local `min`": lambda one: pair(one.figures("--paper", "--method", "local")),
        "Skill of the baseline": lambda one: number(one.own()[1]["baseline_skill"]),
        "Our AUROC": lambda one: number(one.own()[1]["auroc"]),
        "Correct, of those given 0.7 or more": confident,
    }
    return table(["", *map(title, shipped)], [[name, *map(cell, shipped)] for name, cell in lines.items()])


def slices(shipped: list[Shipped]) -> str:
    by_name = [{own["name"]: own for own in one.own()[1]["slices"] if own["n"] >= FEWEST_ROWS} for one in shipped]

    def cell(own: Json | None) -> str:
        return f"{own['n']}: {own['mean_confidence']:.0%} / {own['base_rate']:.0%}; {pair(own)}" if own else ""

    rows = [[name, *(cell(own.get(name)) for own in by_name)] for name in sorted(set().union(*by_name))]
    return table(["Rows: confidence / correct; ECE / skill", *map(title, shipped)], rows)


def languages(shipped: list[Shipped]) -> str:
    names = sorted({row["language"] for one in shipped for row in one.measured_rows()})
    rows = [[name, *(pair(figures_of(one.without_language(name))) for one in shipped)] for name in names]
    return table(["Left out: ECE / skill", *map(title, shipped)], rows)


def skew(shipped: list[Shipped]) -> str:
    def row(one: Shipped) -> list[Any]:
        chances = [math.exp(logprob) for row in one.measured_rows() for logprob in row["logprobs"]]
        shares = [statistics.fmean(map(holds, chances)) for holds in (lambda p: p > 0.9, lambda p: p < 0.5)]
        return [f"{size(one.model)} {one.page}", number(statistics.median(chances)), *(f"{x:.1%}" for x in shares)]

    sets = {(one.model, one.page): one for one in shipped}.values()
    return table(["Tokens", "Median probability", "Above 0.9", "Under 0.5"], map(row, sets))


def by_score(shipped: list[Shipped], cell: Callable[[Shipped, str], str]) -> str:
    rows = [[long_title(one), *(cell(one, score) for score in SCORES)] for one in shipped]
    return table(["", *(f"`{score}`" for score in SCORES)], rows)


def global_fit(one: Shipped, score: str, *flags: str) -> Json:
    return one.figures("--method", "global", "--score", score, *flags)


def separation(shipped: list[Shipped]) -> str:
    def cell(one: Shipped, score: str) -> str:
        figures = global_fit(one, score)
        return f"{number(figures['wasserstein'], 2)} / {number(figures['kendall_tau'], 2)}"

    return by_score(shipped, cell)


def bins(shipped: list[Shipped]) -> str:
    def cell(one: Shipped, score: str) -> str:
        return f"{global_fit(one, score, '--paper')['bin_coverage']} / {global_fit(one, score)['bin_coverage']}"

    return by_score(shipped, cell)


def methods(shipped: list[Shipped]) -> str:
    recipes = [("--paper", "--method", "global"), ("--paper", "--method", "local")]
    ours = [("--method", method) for method in ("global", "local", "combined")]
    rows = [[long_title(one), *(pair(one.figures(*flags)) for flags in [*recipes, *ours])] for one in shipped]
    return table(["ECE / skill", "Paper, global", "Paper, local", "Our global", "Our local", "Our combined"], rows)


def blind(shipped: list[Shipped]) -> str:
    rows = [[long_title(one), number(blind_figures(one)["skill"]), number(one.own()[1]["skill"])] for one in shipped]
    return table(["Skill", "Without probabilities", "With them"], rows)


ALL = {
    one.__name__: one for one in (goals, headline, controls, slices, languages, skew, separation, bins, methods, blind)
}
