"""Measures `calibrev localize` on cases that have `tests` and `fault_lines`. Run it again to resume.

python studies/localize.py run CASES -o rows.jsonl [--recorded NAME] [-- FLAGS FOR LOCALIZE]
python studies/localize.py report CASES -o rows.jsonl
python studies/localize.py time CASES --recorded NAME
"""

import argparse
import collections
import hashlib
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Two programs are near-duplicates if they share this much of their rarer names.
KINSHIP = 0.1
COMMON_IN = 40
TUNING_SHARE = 5
RANKINGS = {"coverage": "coverage", "violations": "violations", "the guess": "guess", "combined": "score"}
PYTEST = ["python3", "-B", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "test_solution.py"]


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def families(cases: list[Row]) -> list[int]:
    """For each case, the number of its family of near-duplicates, in the order in which they first occur."""
    texts = [re.sub(r'"""[\s\S]*?"""|#.*', "", case["code"] + case["tests"]) for case in cases]
    names = [set(re.findall(r"[A-Za-z_]\w*", text)) for text in texts]
    counts = collections.Counter(name for own in names for name in own)
    rare = [{name for name in own if counts[name] <= COMMON_IN * len(cases) / 250} for own in names]
    family = list(range(len(cases)))
    for a, b in itertools.combinations(range(len(cases)), 2):
        if family[a] != family[b] and len(rare[a] & rare[b]) >= KINSHIP * len(rare[a] | rare[b]):
            first, second = sorted((family[a], family[b]))
            family = [first if own == second else own for own in family]
    return [sorted(set(family)).index(own) for own in family]


def chosen(arguments: argparse.Namespace) -> list[Row]:
    """In a seeded order, so that a run that stops early has a random sample."""
    cases = read(arguments.cases)
    splits = ["report" if family % TUNING_SHARE else "tuning" for family in families(cases)]
    kept = [case for case, split in zip(cases, splits, strict=True) if arguments.split in ("all", split)]
    return sorted(kept, key=lambda case: hashlib.sha256(case["id"].encode()).digest())[: arguments.programs]


def localize(case: Row, folder: str, arguments: argparse.Namespace) -> Row:
    Path(folder, "solution.py").write_text(case["code"])
    Path(folder, "test_solution.py").write_text(case["tests"])
    command = ["calibrev", "localize", "solution.py", "--tests", "test_solution.py", "--json", *arguments.flags]
    if arguments.recorded:
        Path(folder, "document.json").write_text(json.dumps(case["recorded_constraints"][arguments.recorded]))
        command += ["--constraints", "document.json", "--no-verify"]
    else:
        command += ["--instruction", case["instruction"]]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not run.stdout:
        print(case["id"], run.stderr, file=sys.stderr)
    return dict(json.loads(run.stdout or "{}"))


def plain(folder: str) -> tuple[dict[str, bool], float]:
    """Whether each test passes with nothing of ours loaded, and the time."""
    start = time.perf_counter()
    output = subprocess.run([*PYTEST, "-rpfE"], cwd=folder, capture_output=True, text=True).stdout
    seconds = time.perf_counter() - start
    outcomes = re.findall(r"^(PASSED|FAILED|ERROR) (.+?)(?: - .*)?$", output, re.MULTILINE)
    return {name: outcome == "PASSED" for outcome, name in outcomes}, seconds


def measure(case: Row, arguments: argparse.Namespace) -> Row:
    """A row holds numbers, and nothing of the case's text."""
    with tempfile.TemporaryDirectory() as folder:
        start, found = time.perf_counter(), localize(case, folder, arguments)
        row: Row = {"id": case["id"], "seconds": round(time.perf_counter() - start, 1), "refused": not found}
        if found and arguments.recorded:
            ours = dict.fromkeys(found["passing_tests"], True) | dict.fromkeys(found["failing_tests"], False)
            row["changed_outcomes"] = len(found["unsteady_tests"]) + len(plain(folder)[0].items() - ours.items())
    row["constraints"] = [
        re.sub(r"`.*?`|\d+", "…", f"rejected: {one['reason']}") if one["status"] == "rejected" else one["status"]
        for one in found.get("constraints", [])
    ]
    row["lines"] = [
        {field: line[field] for field in ["line", *RANKINGS.values()] if line[field]}
        | ({"patch": line["patch"]["status"]} if line["patch"] else {})
        for line in found.get("lines", [])
    ]
    return row


def run(arguments: argparse.Namespace) -> None:
    done = {row["id"] for row in read(arguments.output)}
    waiting = [case for case in chosen(arguments) if case["id"] not in done]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for row in pool.map(lambda case: measure(case, arguments), waiting):
            with arguments.output.open("a") as output:
                output.write(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n")


def worst_rank(row: Row, field: str, faults: list[int]) -> float:
    best = max((line.get(field, 0) for line in row["lines"] if line["line"] in faults), default=0)
    return sum(line.get(field, 0) >= best for line in row["lines"]) if best else float("inf")


def is_tied(row: Row, faults: list[int]) -> bool:
    """Coverage ties a faulty line with at least half of the lines that failing tests execute."""
    scores = [line["coverage"] for line in row["lines"]]
    return any(2 * scores.count(line["coverage"]) >= len(scores) for line in row["lines"] if line["line"] in faults)


def share(items: list[Any], holds: Callable[[Any], bool]) -> str:
    return f"{100 * sum(map(holds, items)) / len(items):.1f}" if items else "-"


def tops(pairs: list[tuple[Row, list[int]]], field: str) -> str:
    ranks = [worst_rank(row, field, faults) for row, faults in pairs]
    return f"{share(ranks, lambda rank: rank <= 1):>5} / {share(ranks, lambda rank: rank <= 3):>5}"


def report(arguments: argparse.Namespace) -> None:
    cases = {case["id"]: case for case in chosen(arguments)}
    rows = [row for row in read(arguments.output) if row["id"] in cases]
    fates = collections.Counter(fate for row in rows for fate in row["constraints"])
    print(f"{len(rows)} programs, {sum(row['refused'] for row in rows)} refused; {fates.total()} constraints")
    for fate, count in fates.most_common():
        print(f"  {count:5} {100 * count / fates.total():5.1f}%  {fate}")
    if any("changed_outcomes" in row for row in rows):
        print("Test outcomes changed:", sum(row.get("changed_outcomes", 0) for row in rows))
    for labels in [field for field in ("fault_lines", "fault_lines_original") if field in cases[rows[0]["id"]]]:
        pairs = [(row, cases[row["id"]][labels]) for row in rows]
        tied = [(row, faults) for row, faults in pairs if is_tied(row, faults)]
        print(f"Top-1 / Top-3 by `{labels}`, on all and on the {len(tied)} where coverage ties")
        for name, field in RANKINGS.items():
            print(f"  {name:12}{tops(pairs, field)}   {tops(tied, field)}")
        firsts = [(row["lines"][0], faults) for row, faults in pairs if row["lines"]]
        if any("patch" in line for line, _ in firsts):
            confirmed = [line["line"] in faults for line, faults in firsts if line.get("patch") == "confirmed"]
            print(f"  {len(confirmed)} first answers have a confirmed patch, {sum(confirmed)} at a faulty line")


def benchmark(arguments: argparse.Namespace) -> None:
    ratios = []
    for case in chosen(arguments):
        with tempfile.TemporaryDirectory() as folder:
            ratios.append(localize(case, folder, arguments)["checked_seconds"] / plain(folder)[1])
    print(f"Instrumented over plain pytest: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    commands = {"run": run, "report": report, "time": benchmark}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("cases", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("rows.jsonl"))
    parser.add_argument("--split", choices=["all", "tuning", "report"], default="all")
    parser.add_argument("--programs", type=int)
    parser.add_argument("--jobs", type=int, default=1, help="programs to run at once")
    parser.add_argument("--recorded", help="replay this entry of each case's `recorded_constraints`")
    own = list(itertools.takewhile(lambda word: word != "--", sys.argv[1:]))
    parsed = parser.parse_args(own, argparse.Namespace(flags=sys.argv[len(own) + 2 :]))
    commands[parsed.command](parsed)
