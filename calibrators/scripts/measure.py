"""What each shipped calibrator is fitted on, and its figures, all by calibrev's own commands."""

import functools
import gzip
import json
import math
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import plan

Json = dict[str, Any]

FOLDS = 5
PLACEHOLDER = "name-to-come"
NOT_POOLED = ("provenance", "attention", "rival_logprobs", "embedding")
# A task's page, its labels with the main one first, and its sets for training and test.
TASKS = [
    ("repair", ["checks_passed", "exact_match"], "repair", None),
    ("refinement", ["exact_match", "edit_progress"], "refinement-train", "refinement-test"),
    ("vulnerability", ["checks_passed"], "vulnerability", None),
    ("supplied-repair", ["checks_passed"], "supplied", None),
]


def calibrev(*arguments: str | Path) -> Any:
    done = subprocess.run(["calibrev", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"calibrev {arguments[0]} failed: {done.stderr}")
    return json.loads(done.stdout)


def shards(model: str, name: str) -> tuple[Path, ...]:
    files = tuple(plan.shard_file(model, name, number) for number in range(plan.planned(model, name)))
    if missing := [str(file) for file in files if not file.exists()]:
        raise SystemExit(f"these shards are missing; collect.py writes them: {', '.join(missing)}")
    return files


@functools.cache
def rows_in(files: tuple[Path, ...]) -> list[Json]:
    return [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]


@functools.cache
def fit(training: tuple[Path, ...], test: tuple[Path, ...], *flags: str) -> tuple[str, Json]:
    """The calibrator's text and its figures: on `test`, or without that out of fold."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "calibrator.json")
        fitted = calibrev("fit", *training, "-o", file, *flags)
        figures = calibrev("evaluate", file, *test) if test else fitted["cross_validation"]
        return file.read_text(), figures


def without_probabilities(row: Json) -> Json:
    """Every token is made certain. A fit needs a score that varies, so it gets the length, a feature anyway."""
    kept = {name: value for name, value in row.items() if name not in ("rival_logprobs", "attention", "embedding")}
    if "branch" in row:
        kept["branch"] = row["branch"] | {"margin": 0}
    return kept | {"logprobs": [0] * len(row["logprobs"]), "score": 1 + math.log(1 + len(row["logprobs"]))}


def changed_rows(model: str, name: str) -> list[Json]:
    return [row for row in rows_in(shards(model, name)) if row.get("status") == "changed"]


def write_rows(path: Path, rows: Iterable[Json]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@dataclass(frozen=True)
class Shipped:
    model: str
    page: str
    label: str
    file: Path
    # Names of sets of shards.
    training: str
    test: str | None

    def fit(self, *flags: str) -> tuple[str, Json]:
        test = shards(self.model, self.test) if self.test else ()
        return fit(shards(self.model, self.training), test, "--label", self.label, *flags)

    def figures(self, *flags: str) -> Json:
        return self.fit(*flags)[1]

    def own(self) -> tuple[str, Json]:
        """`fit` refuses the name of a shipped calibrator, so the name is put into the file afterwards."""
        text, figures = self.fit("--method", "combined", "--name", PLACEHOLDER)
        return text.replace(PLACEHOLDER, f"{self.model}-{self.page}-{self.label}"), figures

    def measured_rows(self) -> list[Json]:
        return changed_rows(self.model, self.test or self.training)

    def without_language(self, language: str) -> list[tuple[float, bool]]:
        """Confidences and labels in one language, from fits on the others. A problem recurs in every language,
        so its group is held out too."""
        rows, pairs = self.measured_rows(), []
        fold_of = {group: index % FOLDS for index, group in enumerate(sorted({row["group"] for row in rows}))}
        with tempfile.TemporaryDirectory() as folder:
            training, test, file = (Path(folder, name) for name in ("training", "test", "calibrator"))
            for fold in range(FOLDS):
                others = [row for row in rows if row["language"] != language and fold_of[row["group"]] != fold]
                own = [row for row in rows if row["language"] == language and fold_of[row["group"]] == fold]
                calibrev("fit", write_rows(training, others), "-o", file, "--label", self.label, "--method", "combined")
                judged = zip(calibrev("apply", file, write_rows(test, own)), own, strict=True)
                pairs += [(one["confidence"], row["labels"][self.label]) for one, row in judged]
        return pairs


@functools.cache
def blind_figures(one: Shipped) -> Json:
    """Those of our own fit, on rows that have lost the model's probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        training, *test = (
            write_rows(Path(folder, name), map(without_probabilities, changed_rows(one.model, name)))
            for name in (one.training, one.test)
            if name
        )
        return fit((training,), tuple(test), "--label", one.label, "--method", "combined", "--score", "score")[1]


def as_from_any_model(row: Json) -> Json:
    """Without its model's name, and without what another engine cannot report."""
    return {name: value for name, value in row.items() if name not in NOT_POOLED}


@dataclass(frozen=True)
class Pooled:
    """The prior for models without a calibrator: one fit on the rows of all that have one."""

    page: str
    label: str
    training: str

    @property
    def file(self) -> Path:
        return plan.FOLDER / f"any-model-{self.page}.json"

    def own(self) -> tuple[str, Json]:
        text, figures = pooled_fit(self.training, self.label)
        return text.replace(PLACEHOLDER, f"any-model-{self.page}-{self.label}"), figures


@functools.cache
def pooled_fit(training: str, label: str) -> tuple[str, Json]:
    rows = [as_from_any_model(row) for model in plan.MODELS for row in changed_rows(model, training)]
    with tempfile.TemporaryDirectory() as folder:
        file = write_rows(Path(folder, "rows"), rows)
        return fit((file,), (), "--label", label, "--method", "combined", "--name", PLACEHOLDER)


def all_pooled() -> list[Pooled]:
    return [Pooled(page, labels[0], training) for page, labels, training, _ in TASKS]


def all_shipped() -> list[Shipped]:
    found = []
    for model in reversed(plan.MODELS):
        for page, labels, training, test in TASKS:
            for label in labels:
                name = f"{model}-{page}" if label == labels[0] else f"{model}-{page}-{label}"
                found.append(Shipped(model, page, label, plan.FOLDER / f"{name}.json", training, test))
    return found
