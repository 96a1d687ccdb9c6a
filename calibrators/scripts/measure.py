"""What each shipped calibrator is fitted on, and its figures, all by calibrev's own commands."""

import functools
import gzip
import json
import math
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mix
import plan

Json = dict[str, Any]

FOLDS = 5
PLACEHOLDER = "name-to-come"
NOT_POOLED = ("provenance", "attention", "rival_logprobs", "embedding")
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
    files = tuple(plan.shard_file(model, name, number) for name in sets for number in range(plan.planned(model, name)))
    if missing := [str(file) for file in files if not file.exists()]:
        raise SystemExit(f"these shards are missing; collect.py writes them: {', '.join(missing)}")
    return files


@functools.cache
def rows_in(files: tuple[Path, ...]) -> list[Json]:
    return [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]


def changed_rows(model: str, sets: tuple[str, ...], label: str) -> list[Json]:
    rows = rows_in(shards(model, sets))
    return [mix.as_repair(row) for row in rows if row.get("status") == "changed" and label in row["labels"]]


def write_rows(path: Path, rows: Iterable[Json]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def fit(training: list[Json], test: list[Json], *flags: str) -> tuple[str, Json]:
    """The calibrator's text and its figures: on `test`, or without that out of fold."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "calibrator.json")
        fitted = calibrev("fit", write_rows(Path(folder, "training"), training), "-o", file, *flags)
        if test:
            return file.read_text(), calibrev("evaluate", file, write_rows(Path(folder, "test"), test))
        return file.read_text(), fitted["cross_validation"]


def confidences(calibrator: str, rows: list[Json]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calibrator.json").write_text(calibrator)
        judged = calibrev("apply", Path(folder, "calibrator.json"), write_rows(Path(folder, "rows"), rows))
    return [one["confidence"] for one in judged]


def without_probabilities(row: Json) -> Json:
    """Every token is made certain. A fit needs a score that varies, so it gets the length, a feature anyway."""
    kept = {name: value for name, value in row.items() if name not in ("rival_logprobs", "attention", "embedding")}
    if "branch" in row:
        kept["branch"] = row["branch"] | {"margin": 0}
    return kept | {"logprobs": [0] * len(row["logprobs"]), "score": 1 + math.log(1 + len(row["logprobs"]))}


@dataclass(frozen=True)
class Shipped:
    model: str
    page: str
    label: str
    # Names of sets of shards.
    training: tuple[str, ...]
    test: tuple[str, ...]

    @property
    def file(self) -> Path:
        label = "" if self.label == MAIN_LABELS[self.page] else f"-{self.label}"
        return plan.FOLDER / f"{self.model}-{self.page}{label}.json"

    def rows(self, sets: tuple[str, ...]) -> list[Json]:
        return changed_rows(self.model, sets, self.label)

    def measured_rows(self) -> list[Json]:
        return self.rows(self.test or self.training)

    def fit_on(self, training: list[Json], test: list[Json], *flags: str) -> tuple[str, Json]:
        rows = mix.weighted(training) if len(self.training) > 1 else training
        return fit(rows, test, "--label", self.label, *flags)

    def figures(self, *flags: str) -> Json:
        return fit_of(self, *flags)[1]

    def own(self) -> tuple[str, Json]:
        """`fit` refuses the name of a shipped calibrator, so the name is put into the file afterwards."""
        text, figures = fit_of(self, "--method", "combined", "--name", PLACEHOLDER)
        return text.replace(PLACEHOLDER, f"{self.model}-{self.page}-{self.label}"), figures

    def held_out(self, rows: list[Json], is_unseen: Callable[[Json], bool] | None, *flags: str) -> list[Json]:
        """The rows with a `confidence`, each from a fit without its group. With `is_unseen`, only the rows that it
        picks, from fits on none of them. A problem recurs across languages and sources, hence the groups."""
        fold_of = {group: index % FOLDS for index, group in enumerate(sorted({row["group"] for row in rows}))}
        judged: list[Json] = []
        for fold in range(FOLDS):
            others = [row for row in rows if fold_of[row["group"]] != fold and not (is_unseen and is_unseen(row))]
            own = [row for row in rows if fold_of[row["group"]] == fold and (not is_unseen or is_unseen(row))]
            if own:
                found = confidences(self.fit_on(others, [], "--method", "combined", *flags)[0], own)
                judged += [row | {"confidence": confidence} for row, confidence in zip(own, found, strict=True)]
        return judged


@functools.cache
def fit_of(one: Shipped, *flags: str) -> tuple[str, Json]:
    return one.fit_on(one.rows(one.training), one.rows(one.test), *flags)


@functools.cache
def out_of_fold(one: Shipped) -> list[Json]:
    return one.held_out(one.measured_rows(), None)


@functools.cache
def blind_out_of_fold(one: Shipped) -> list[Json]:
    """A blind fit knows only the edit's shape and the request."""
    return one.held_out(list(map(without_probabilities, one.measured_rows())), None, "--score", "score")


@functools.cache
def without(one: Shipped, facet: Callable[[Json], str | None], value: str) -> list[Json]:
    return one.held_out(one.measured_rows(), lambda row: facet(row) == value)


@functools.cache
def blind_figures(one: Shipped) -> Json:
    """Those of our own fit, on rows that have lost the model's probabilities."""
    training, test = (list(map(without_probabilities, one.rows(sets))) for sets in (one.training, one.test))
    return one.fit_on(training, test, "--method", "combined", "--score", "score")[1]


def as_from_any_model(row: Json) -> Json:
    """Without its model's name, and without what another engine cannot report."""
    return {name: value for name, value in row.items() if name not in NOT_POOLED}


@dataclass(frozen=True)
class Pooled(Shipped):
    """The prior for models without a calibrator: one fit on the rows of all that have one."""

    def rows(self, sets: tuple[str, ...]) -> list[Json]:
        return [as_from_any_model(row) for model in plan.MODELS for row in changed_rows(model, sets, self.label)]


def all_pooled() -> list[Pooled]:
    return [Pooled("any-model", page, label, sets, ()) for page, label, sets, _ in TASKS if label == MAIN_LABELS[page]]


def all_shipped() -> list[Shipped]:
    return [Shipped(model, *task) for model in reversed(plan.MODELS) for task in TASKS]
