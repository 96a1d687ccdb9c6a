"""What each shipped calibrator is fitted on, and its figures, all by calibrev's own commands."""

import functools
import gzip
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import plan

Json = dict[str, Any]

FOLDS = 5


def calibrev(*arguments: str | Path) -> Any:
    done = subprocess.run(["calibrev", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"calibrev {arguments[0]} failed: {done.stderr}")
    return json.loads(done.stdout)


def shards(model: str, name: str) -> tuple[Path, ...]:
    return tuple(sorted((plan.TRACES / model / name).glob("*.jsonl.gz")))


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
        return self.fit("--method", "combined", "--name", f"{self.model}-{self.page}-{self.label}")

    def measured_rows(self) -> list[Json]:
        rows = rows_in(shards(self.model, self.test or self.training))
        return [row for row in rows if row.get("status") == "changed"]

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
                for path, part in (training, others), (test, own):
                    path.write_text("".join(json.dumps(row) + "\n" for row in part))
                calibrev("fit", training, "-o", file, "--label", self.label, "--method", "combined")
                judged = zip(calibrev("apply", file, test), own, strict=True)
                pairs += [(one["confidence"], row["labels"][self.label]) for one, row in judged]
        return pairs


def is_complete(model: str, name: str) -> bool:
    return len(shards(model, name)) == plan.planned(model, name)


def all_shipped() -> list[Shipped]:
    """A calibrator ships once every shard that it is fitted or measured on is there."""
    found = []
    for model in reversed(plan.MODELS):
        tasks = [
            ("repair", ["checks_passed", "exact_match"], "repair", None),
            ("refinement", ["exact_match", "edit_progress"], "refinement-train", "refinement-test"),
            ("vulnerability", ["checks_passed"], "vulnerability", None),
            ("supplied-repair", ["checks_passed"], "supplied", None),
        ]
        tasks = [task for task in tasks if all(is_complete(model, name) for name in task[2:] if name)]
        if not is_complete(model, "repair"):
            tasks.insert(0, ("repair", ["checks_passed"], "repair-python", None))
        for page, labels, training, test in tasks:
            for label in labels:
                name = f"{model}-{page}" if label == labels[0] else f"{model}-{page}-{label}"
                found.append(Shipped(model, page, label, plan.FOLDER / f"{name}.json", training, test))
    return found
