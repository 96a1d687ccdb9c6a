"""Replays the track record on rows that its priors never saw, beside two baselines. It needs no model.

python studies/record.py [SCORED]

SCORED is a folder with the public sets of scores that its README names. It needs calibrev on the PATH, and numpy.
"""

import gzip
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]
Bugs = list[list[Row]]

ROOT = Path(__file__).resolve().parents[1]
TRACES = ROOT / "calibrators/traces"
ORDERS = 30
SMALL = "smollm2-360m-instruct"
# Each set of scores, with the one that its prior is fitted on. The two sets of patches overlap, so they are not paired.
SCORED = {"patches-shibboleth": "copilot", "patches-panther": "copilot", "copilot": "patches-panther"}
SCRATCH = tempfile.TemporaryDirectory()


def read(*paths: Path) -> Bugs:
    bugs: dict[object, list[Row]] = defaultdict(list)
    for path in paths:
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for row in map(json.loads, text.splitlines()):
            if "score" in row:
                # The suggestions' groups are 21 programmers, so there each row stands for a bug.
                group = len(bugs) if path.stem == "copilot" else row["group"]
                bugs[group].append({"score": row["score"], "correct": row["correct"], "group": group})
            elif row.get("status") == "changed" and "checks_passed" in row.get("labels", {}):
                bugs[row["id"]].append({name: value for name, value in row.items() if name != "embedding"})
    return list(bugs.values())


def flat(bugs: Iterable[list[Row]]) -> list[Row]:
    return [row for bug in bugs for row in bug]


def labels(rows: list[Row]) -> Any:
    return np.array([row["correct"] if "correct" in row else row["labels"]["checks_passed"] for row in rows], float)


def calibrev(*arguments: str, rows: list[Row]) -> Any:
    text = "".join(json.dumps(row) + "\n" for row in rows)
    command = ["calibrev", *arguments, "-", "--json"]
    return json.loads(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)


def fit(name: str, bugs: Bugs, method: str) -> str:
    file = f"{SCRATCH.name}/{name}.json"
    calibrev("fit", "-o", file, "--method", method, rows=flat(bugs))
    return file


def log_odds(priors: Any) -> Any:
    clipped = np.clip(priors, 1e-4, 1 - 1e-4)
    return np.stack([np.log(clipped / (1 - clipped)), np.ones(len(priors))], axis=1)


def sigmoid(values: Any) -> Any:
    return 1 / (1 + np.exp(-values))


def platt_on_all(priors: Any, truth: Any) -> Any:
    """The best that a slope and a shift can do, with hindsight."""
    inputs, weights = log_odds(priors), np.zeros(2)
    for _ in range(50):
        stated = sigmoid(inputs @ weights)
        curvature = inputs.T @ (inputs * (stated * (1 - stated))[:, None]) + 1e-6 * np.eye(2)
        weights += np.linalg.solve(curvature, inputs.T @ (truth - stated))
    return sigmoid(inputs @ weights)


def online_platt(priors: Any, truth: Any, sizes: list[int], taught: int) -> Any:
    """Gupta and Ramdas (arXiv 2305.00070): online Newton steps with their γ = 0.1 and ρ = 100."""
    inputs, weights = log_odds(priors), np.array([1.0, 0.0])
    curvature: Any = 100 * np.eye(2)
    stated = []
    for bug, rows in enumerate(np.split(np.arange(len(priors)), np.cumsum(sizes)[:-1])):
        stated.append(sigmoid(inputs[rows] @ weights))
        for row in rows if bug < taught else []:
            slope = (sigmoid(inputs[row] @ weights) - truth[row]) * inputs[row]
            curvature += np.outer(slope, slope)
            weights = weights - np.linalg.solve(curvature, slope) / 0.1
    return np.concatenate(stated)


def replay(bugs: Bugs, prior: str, taught: int, order: int) -> tuple[dict[str, Any], Any]:
    """Each rule's confidences and the labels: of the bugs after the first `taught`, or of all if all are taught."""
    bugs = random.Random(order).sample(bugs, len(bugs))
    rows = [row | {"group": str(number)} for number, bug in enumerate(bugs) for row in bug]
    truth, known = labels(rows), len(flat(bugs[:taught]))
    withheld = [{name: row[name] for name in row if name not in ("correct", "labels")} for row in rows[known:]]
    judged = calibrev("apply", prior, "--online", rows=rows[:known] + withheld)
    priors = np.array([one["prior"] for one in judged])
    stated = {
        "No correction": priors,
        "Online Platt": online_platt(priors, truth, list(map(len, bugs)), taught),
        "Track record": np.array([one["confidence"] for one in judged]),
        "Hindsight": platt_on_all(priors, truth),
    }
    first = known if taught < len(bugs) else 0
    return {rule: own[first:] for rule, own in stated.items()}, truth[first:]


def brier(stated: Any, truth: Any) -> float:
    return float(np.mean((stated - truth) ** 2))


def spread(values: list[float]) -> str:
    low, *_, high = statistics.quantiles(values, n=20, method="inclusive")
    return f"{np.mean(values):+.3f} ({low:+.3f} to {high:+.3f})"


def after_twenty_bugs(name: str, bugs: Bugs, prior: str) -> None:
    replays = [replay(bugs, prior, 20, order) for order in range(ORDERS)]
    print(f"\n{name}: {len(bugs)} bugs, {len(flat(bugs))} rows, {labels(flat(bugs)).mean():.1%} correct")
    for rule in ("No correction", "Online Platt", "Track record"):
        gaps = [float(np.mean(stated[rule] - truth)) for stated, truth in replays]
        excess = [brier(stated[rule], truth) - brier(stated["Hindsight"], truth) for stated, truth in replays]
        print(f"  {rule:14} gap {spread(gaps)}   Brier over hindsight {spread(excess)}")


def humanevalfix_and_quixbugs(model: str) -> Bugs:
    return read(*sorted((TRACES / model / "repair").glob("*.jsonl.gz")))


def without_a_shift(model: str) -> None:
    bugs = humanevalfix_and_quixbugs(model)
    training = set(sorted({bug[0]["group"] for bug in bugs})[::2])
    prior = fit(model, [bug for bug in bugs if bug[0]["group"] in training], "combined")
    others = [bug for bug in bugs if bug[0]["group"] not in training]
    replays = [replay(others, prior, len(others), order) for order in range(ORDERS // 3)]
    print(f"\n{model}, on the {len(others)} bugs that its prior left out")
    for rule in ("Online Platt", "Track record"):
        costs = [brier(stated[rule], truth) - brier(stated["No correction"], truth) for stated, truth in replays]
        print(f"  {rule:14} Brier over no correction {spread(costs)}")


def with_a_new_model(name: str, bugs: Bugs, prior: str) -> None:
    own = calibrev("fit", "-o", f"{SCRATCH.name}/own.json", "--method", "combined", rows=flat(bugs))["cross_validation"]
    replays = [replay(bugs, prior, 50, order) for order in range(ORDERS)]
    print(f"\n{name} after 50 bugs. Its own calibrator's skill is {own['skill']:.3f}, {own['skill_interval']}")
    for rule in ("No correction", "Online Platt", "Track record"):
        print(
            f"  {rule:14} skill {spread([1 - brier(stated[rule], truth) / truth.var() for stated, truth in replays])}"
        )


def main() -> None:
    # The 360M's shipped calibrator has seen some of LDB's bugs. The 3B stands for a model without a calibrator.
    without_ldb = fit("without-ldb", humanevalfix_and_quixbugs(SMALL), "combined")
    workloads = {
        "360m-ldb-mbpp": (read(ROOT / "studies/record/360m-ldb-mbpp.jsonl.gz"), without_ldb),
        "3b-real-bugs": (read(TRACES / "smollm3-3b/real-bugs.jsonl.gz"), "any-model-repair"),
        "3b-humanevalfix": (read(TRACES / "smollm3-3b/humanevalfix.jsonl.gz"), "any-model-repair"),
    }
    for folder in map(Path, sys.argv[1:]):
        for name, other in SCORED.items():
            workloads[name] = read(folder / f"{name}.jsonl"), fit(other, read(folder / f"{other}.jsonl"), "global")
    for name, (bugs, prior) in workloads.items():
        after_twenty_bugs(name, bugs, prior)
    for model in ("smollm2-1.7b-instruct", SMALL):
        without_a_shift(model)
    with_a_new_model("3b-humanevalfix", *workloads["3b-humanevalfix"])


if __name__ == "__main__":
    main()
