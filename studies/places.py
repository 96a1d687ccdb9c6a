"""Measures `calibrev localize --test` on real bugs, and fits the weights of its evidence. Run it again to resume.

python studies/places.py run BUGS CLONES -o rows.jsonl
python studies/places.py fit rows.jsonl
python studies/places.py report rows.jsonl

CLONES has each bug's repository as OWNER/NAME. `python3` must have pytest and what the projects' tests import.
"""

import argparse
import gzip
import json
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]

# Every bug here is traced and none was made by a recent change, so `named` and `changed` cannot be fitted.
FITTED = ["coverage", "traceback", "title", "wording", "size"]
RIDGE = 0.3


def read(path: Path) -> list[Row]:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def lay_out(bug: Row, clone: Path, folder: str) -> None:
    """The tree before the fix, with the fix's tests."""
    tests = bug["test_files"] + bug["test_support"]
    for commit, paths in ((bug["fix_commit"] + "^", []), (bug["fix_commit"], tests)):
        archive = subprocess.run(["git", "-C", clone, "archive", commit, *paths], check=True, capture_output=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def localize(bug: Row, clones: Path) -> Row:
    unrelated = [word for name in bug["fail_with_fix"] for word in ("--deselect", name)]
    pytest = ["python3", "-m", "pytest", "-q", "-c", "/dev/null", "--rootdir", ".", *bug["test_files"], *unrelated]
    command = f"PYTHONPATH={shlex.quote(bug['pythonpath'])} {shlex.join(pytest)}"
    with tempfile.TemporaryDirectory() as folder:
        lay_out(bug, clones / bug["repository"], folder)
        arguments = ["calibrev", "localize", "--test", command, "--timeout", "30", "--json"]
        done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        return {"id": bug["id"], "error": done.stderr.split(":")[2].strip()}

    def is_mended(place: Row) -> bool:
        first, last = map(int, place["lines"].split(":"))
        return bool(place["file"] == bug["path"] and first <= bug["end_line"] and bug["start_line"] <= last)

    places = json.loads(done.stdout)["functions"]
    return {
        "id": bug["id"],
        "mended": [index for index, place in enumerate(places) if is_mended(place)],
        "scores": [float(f"{place['score']:.4g}") for place in places],
        "evidence": {name: [round(place["evidence"][name], 3) for place in places] for name in FITTED},
    }


def run(arguments: argparse.Namespace) -> None:
    done = {row["id"] for row in read(arguments.output)} if arguments.output.exists() else set()
    for bug in read(arguments.bugs):
        if bug["id"] not in done:
            row = localize(bug, arguments.clones)
            with arguments.output.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row, separators=(",", ":")) + "\n")


def evidence(row: Row) -> Any:
    return np.array([row["evidence"][name] for name in FITTED]).T


def fitted(rows: list[Row]) -> Any:
    """A conditional logit, by Newton's method: one function of each bug is the mended one."""
    weights = np.zeros(len(FITTED))
    for _ in range(30):
        slope, curvature = -RIDGE * weights, RIDGE * np.eye(len(FITTED))
        for row in filter(lambda row: row.get("mended"), rows):
            values = evidence(row)
            odds = np.exp(values @ weights)
            shares = odds / odds.sum()
            centred = values - shares @ values
            slope += centred[row["mended"][0]]
            curvature += centred.T @ (centred * shares[:, None])
        weights += 0.5 * np.linalg.solve(curvature, slope)
    return weights


def chance_within(row: Row, scores: Any, best: int) -> float:
    """That the mended function is among the `best`, with ties drawn at random."""
    if not row["mended"]:
        return 0.0
    own = max(scores[index] for index in row["mended"])
    above, tied = sum(score > own for score in scores), sum(score == own for score in scores)
    return float(min(max((best - above) / tied, 0), 1))


def show(name: str, scored: list[tuple[Row, Any]]) -> None:
    first, five = (100 * np.mean([chance_within(row, scores, best) for row, scores in scored]) for best in (1, 5))
    print(f"{name:32} first {first:5.1f}%   among five {five:5.1f}%   of {len(scored)}")


def project(row: Row) -> str:
    return str(row["id"].split("/")[0])


def fit(arguments: argparse.Namespace) -> None:
    rows = [row for row in read(arguments.rows) if "error" not in row]
    print(dict(zip(FITTED, fitted(rows).round(1).tolist(), strict=True)))
    without = {name: fitted([row for row in rows if project(row) != name]) for name in set(map(project, rows))}
    show("Each project left out in turn", [(row, evidence(row) @ without[project(row)]) for row in rows])
    show("Ochiai alone", [(row, row["evidence"]["coverage"]) for row in rows])


def report(arguments: argparse.Namespace) -> None:
    all_rows = read(arguments.rows)
    rows = [row for row in all_rows if "error" not in row]
    print("Not run:", [(row["id"], row["error"]) for row in all_rows if "error" in row])
    show("calibrev", [(row, row["scores"]) for row in rows])
    show("Ochiai alone", [(row, row["evidence"]["coverage"]) for row in rows])
    for name in sorted(set(map(project, rows))):
        show(f"  {name}", [(row, row["scores"]) for row in rows if project(row) == name])
    print(f"The first function's mean score is {np.mean([max(row['scores'], default=0) for row in rows]):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    running = commands.add_parser("run")
    running.add_argument("bugs", type=Path)
    running.add_argument("clones", type=Path)
    running.add_argument("-o", "--output", type=Path, required=True)
    running.set_defaults(command=run)
    for command in (fit, report):
        reading = commands.add_parser(command.__name__)
        reading.add_argument("rows", type=Path)
        reading.set_defaults(command=command)
    arguments = parser.parse_args()
    arguments.command(arguments)


if __name__ == "__main__":
    main()
