"""What each shipped calibrator is fitted on, and its figures, all by calibrev's own commands."""

import functools
import gzip
import json
import math
import subprocess
import tempfile
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mix
import plan

Json = dict[str, Any]
# What a fit may see of some rows.
View = Callable[[list[Json]], list[Json]]

FOLDS = 5
# `fit` refuses the name of a shipped calibrator, so this is taken off the name afterwards.
PLACEHOLDER = "name-to-come-"
COMBINED = ("--method", "combined")
BLIND = (*COMBINED, "--score", "score")
NOT_POOLED = ("attention", "rival_logprobs", "embedding")
ANY_MODEL = dict.fromkeys(("model", "revision", "weights", "prompt"), "any")
REPAIRS = ("repair", "real", "written", "correct")
SUPPLIED = ("supplied", "supplied-wrong", "supplied-real")
# A page, a label, the sets for training and those for a test. A page's main label comes first.
TASKS: list[tuple[str, str, tuple[str, ...], tuple[str, ...]]] = [
    ("repair", "checks_passed", REPAIRS, ()),
    # Only a planted bug has one obvious fix.
    ("repair", "exact_match", ("repair",), ()),
    ("refinement", "exact_match", ("refinement-train",), ("refinement-test",)),
    ("refinement", "edit_progress", ("refinement-train",), ("refinement-test",)),
    ("vulnerability", "checks_passed", ("vulnerability",), ()),
    ("supplied-repair", "checks_passed", SUPPLIED, ()),
]
MAIN_LABELS = {page: label for page, label, *_ in reversed(TASKS)}


def calibrev(*arguments: str | Path) -> Any:
    done = subprocess.run(["calibrev", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"calibrev {arguments[0]} failed: {done.stderr}")
    return json.loads(done.stdout)


def shards(model: str, sets: tuple[str, ...]) -> tuple[Path, ...]:
    files = tuple(plan.shard_file(model, name, number) for name in sets for number in plan.planned(model, name))
    if missing := [str(file) for file in files if not file.exists()]:
        raise SystemExit(f"these shards are missing; collect.py writes them: {', '.join(missing)}")
    return files + tuple(
        plan.TRACES / model / plan.STUDIED[model, name] for name in sets if (model, name) in plan.STUDIED
    )


@functools.cache
def rows_in(files: tuple[Path, ...]) -> list[Json]:
    return [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]


def changed_rows(model: str, sets: tuple[str, ...], label: str) -> list[Json]:
    rows = rows_in(shards(model, sets))
    return [mix.as_repair(row) for row in rows if row.get("status") == "changed" and label in row["labels"]]


def write_rows(path: Path, rows: Iterable[Json]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def fit(training: list[Json], test: list[Json], *flags: str, start: str | None = None) -> tuple[str, Json]:
    """The calibrator's text and its figures: on `test`, or without that out of fold."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "calibrator.json")
        if start:
            Path(folder, "start.json").write_text(start)
            flags += ("--start-from", f"{folder}/start.json")
        fitted = calibrev("fit", write_rows(Path(folder, "training"), training), "-o", file, *flags)
        if test:
            return file.read_text(), calibrev("evaluate", file, write_rows(Path(folder, "test"), test))
        return file.read_text(), fitted["cross_validation"]


def with_calibrator(command: str, calibrator: str, rows: list[Json]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calibrator.json").write_text(calibrator)
        return calibrev(command, Path(folder, "calibrator.json"), write_rows(Path(folder, "rows"), rows))


def evaluation(calibrator: str, rows: list[Json]) -> Json:
    return dict(with_calibrator("evaluate", calibrator, rows))


def judgements(calibrator: str, rows: list[Json]) -> list[Json]:
    return list(with_calibrator("apply", calibrator, rows))


def confidences(calibrator: str, rows: list[Json]) -> list[float]:
    return [one["confidence"] for one in judgements(calibrator, rows)]


def without_probabilities(row: Json) -> Json:
    """Every token is made certain. A fit needs a score that varies, so it gets the length, a feature anyway."""
    kept = {name: value for name, value in row.items() if name not in ("rival_logprobs", "attention", "embedding")}
    if "branch" in row:
        kept["branch"] = row["branch"] | {"margin": 0}
    return kept | {"logprobs": [0] * len(row["logprobs"]), "score": 1 + math.log(1 + len(row["logprobs"]))}


def outside(rows: list[Json], groups: Container[str]) -> list[Json]:
    return [row for row in rows if row["group"] not in groups]


def folds(rows: list[Json]) -> list[list[str]]:
    """The groups of each."""
    groups = sorted({row["group"] for row in rows})
    return [groups[fold::FOLDS] for fold in range(FOLDS)]


def blinded(rows: list[Json]) -> list[Json]:
    """A fit on these knows only the edit's shape and the request."""
    return list(map(without_probabilities, rows))


@dataclass(frozen=True)
class Shipped:
    model: str
    page: str
    label: str
    # Names of sets of shards.
    training: tuple[str, ...]
    test: tuple[str, ...]
    # The fit whose weights this one corrects.
    start: "Shipped | None" = None

    @property
    def file(self) -> Path:
        label = "" if self.label == MAIN_LABELS[self.page] else f"-{self.label}"
        return plan.FOLDER / f"{self.model}-{self.page}{label}.json"

    def rows(self, sets: tuple[str, ...]) -> list[Json]:
        return changed_rows(self.model, sets, self.label)

    def measured_rows(self) -> list[Json]:
        return self.rows(self.test or self.training)

    def mixed(self, rows: list[Json]) -> list[Json]:
        return mix.weighted(rows) if len(self.training) > 1 else rows

    def fit_on(self, view: View, *flags: str) -> tuple[str, Json]:
        """Its start gets the same view, without this fit's groups, which would leak into its folds."""
        training, test = view(self.rows(self.training)), view(self.rows(self.test))
        groups = {row["group"] for row in self.rows(self.training)} if self.start else set()
        start = self.start.fit_on(lambda rows: outside(view(rows), groups), *flags)[0] if self.start else None
        name = f"{PLACEHOLDER}{self.model}-{self.page}-{self.label}"
        return fit(self.mixed(training), test, "--label", self.label, "--name", name, *flags, start=start)

    def figures(self, *flags: str) -> Json:
        return fit_of(self, *flags)[1]

    def own(self) -> tuple[str, Json]:
        """A start without skill would only pass its noise on, so such a fit is left to choose its method alone."""
        has_poor_start = self.start and self.start.own()[1]["skill_interval"][0] <= 0
        text, figures = fit_of(replace(self, start=None)) if has_poor_start else fit_of(self, *COMBINED)
        return text.replace(PLACEHOLDER, ""), figures

    def held_out(self, view: View, is_unseen: Callable[[Json], bool] | None, *flags: str) -> list[Json]:
        """The rows with a `confidence`, each from a fit without its group. With `is_unseen`, only the rows that it
        picks, from fits on none of them. A problem recurs across languages and sources, hence the groups."""
        rows = view(self.measured_rows())

        def judged(groups: list[str]) -> list[Json]:
            def others(rows: list[Json]) -> list[Json]:
                return [row for row in outside(view(rows), groups) if not (is_unseen and is_unseen(row))]

            own = [row for row in rows if row["group"] in groups and (not is_unseen or is_unseen(row))]
            found = confidences(self.fit_on(others, *flags)[0], own) if own else []
            return [row | {"confidence": confidence} for row, confidence in zip(own, found, strict=True)]

        return [row for groups in folds(rows) for row in judged(groups)]


@functools.cache
def fit_of(one: Shipped, *flags: str) -> tuple[str, Json]:
    return one.fit_on(list, *flags)


@functools.cache
def out_of_fold(one: Shipped) -> list[Json]:
    return one.held_out(list, None, *COMBINED)


@functools.cache
def blind_out_of_fold(one: Shipped) -> list[Json]:
    return one.held_out(blinded, None, *BLIND)


@functools.cache
def without(one: Shipped, facet: Callable[[Json], str | None], value: str) -> list[Json]:
    return one.held_out(list, lambda row: facet(row) == value, *COMBINED)


@functools.cache
def blind_figures(one: Shipped) -> Json:
    return one.fit_on(blinded, *BLIND)[1]


def as_from_any_model(row: Json) -> Json:
    """Without its model's name, and without what another engine cannot report. Its origin decides a fit's features."""
    kept = {name: value for name, value in row.items() if name not in NOT_POOLED}
    return kept | {"provenance": row["provenance"] | ANY_MODEL}


@dataclass(frozen=True)
class Pooled(Shipped):
    """The prior for models without a calibrator. It leaves the large model out, so that it can be judged on that."""

    def rows(self, sets: tuple[str, ...]) -> list[Json]:
        rows = (row for model in (plan.SMALL, plan.DEFAULT) for row in changed_rows(model, sets, self.label))
        return list(map(as_from_any_model, rows))

    def own(self) -> tuple[str, Json]:
        text, figures = super().own()
        calibrator = json.loads(text)
        calibrator["valid_for"]["provenance"] = None
        return json.dumps(calibrator, indent=2, ensure_ascii=False) + "\n", figures


def all_pooled() -> list[Pooled]:
    return [Pooled("any-model", page, label, sets, ()) for page, label, sets, _ in TASKS if label == MAIN_LABELS[page]]


def all_shipped() -> list[Shipped]:
    default, small = ([Shipped(model, *task) for task in TASKS] for model in (plan.DEFAULT, plan.SMALL))
    # The large model has too few rows to learn every weight from.
    large = [replace(one, model=plan.LARGE, start=replace(one, test=())) for one in default]
    return default + small + large
