"""Runs the models over the planned cases, and packs each finished shard into traces/. Run it again to resume.

It needs calibrev, node, g++ and a python3 with requirements.txt on the PATH. It executes model-written code.
"""

import argparse
import functools
import gzip
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import findings
import own_tests
import plan
import supplied
from plan import Case

# Unfinished shards, and traces that still have their text.
WORK = plan.FOLDER.parent / "target" / "calibrators"
LEFT_OUT = ("text", "diff", "check_output", "job")
FLAGGED_PROJECTS = "projects"
REPAIRS = {"repair": plan.repair_cases, "written": plan.written_cases, "correct": plan.correct_cases}
# Each set for `score` takes the bugs of another.
SUPPLIED = {"supplied": "repair", "supplied-wrong": "repair", "supplied-real": "real"}


@functools.cache
def shards_of(name: str, data: Path) -> list[list[Case]]:
    if name in SUPPLIED:
        return shards_of(SUPPLIED[name], data)
    if name == "real":
        return plan.in_batches(plan.real_cases(data), plan.REAL_SHARD_SIZE)
    if name in REPAIRS:
        cases = REPAIRS[name](data)
    elif name == "vulnerability":
        own_tests.install(WORK / FLAGGED_PROJECTS)
        cases = [plan.with_request(case, plan.VULNERABILITY_KINDS) for case in findings.cached(WORK)]
    else:
        rows = plan.read(data / f"{name.replace('refinement', 'cr-trans')}.jsonl")
        cases = [plan.with_request(case, plan.REFINEMENT_KINDS) for case in rows]
    shards = plan.into_shards(cases)
    plan.require_frozen(name, shards)
    return shards


def cases_of(model: str, name: str, number: int, arguments: argparse.Namespace) -> list[Case]:
    cases = shards_of(name, arguments.data)[number]
    if name.endswith("real"):
        plan.require_mined(cases)
    if name == "supplied":
        return supplied.of_planted_bugs(cases, run(plan.AUTHORS[model], "repair", number, arguments))
    if name == "supplied-wrong":
        return supplied.wrong_for_planted_bugs(cases)
    return supplied.of_real_bugs(cases, arguments.data) if name == "supplied-real" else cases


def flags_of(name: str, data: Path) -> list[str]:
    if name == "vulnerability":
        folder = str(WORK / FLAGGED_PROJECTS)
        check = shlex.join(["python3", "scripts/check_finding.py", folder])
        return ["--check", check, "--allow-read", folder, "--timeout", "600", "--memory-limit", "8192"]
    if name.endswith("real"):
        return ["--project", str(data / "projects")]
    return ["--timeout", "8"]


def run(model: str, name: str, number: int, arguments: argparse.Namespace) -> list[Case]:
    """The shard's traces, with their text."""
    cases, folder = cases_of(model, name, number, arguments), WORK / model / name / f"{number:02}"
    # A trace's data set is the name of its case's file. With a file for each, a program's revisions stay together.
    files = [folder / "cases" / str(index) / f"{case['dataset']}.jsonl" for index, case in enumerate(cases)]
    for path, case in zip(files, cases, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(case) + "\n")
    hub_name = json.loads((plan.FOLDER.parent / "models" / f"{model}.json").read_text())["name"]
    checks = flags_of(name, arguments.data.resolve())
    threads = str(max(1, (os.cpu_count() or 1) // arguments.jobs))
    output = folder / "traces.out"
    command = ["calibrev", "run", *map(str, files), "-o", str(output), "--model", hub_name, "--no-record", *checks]
    # A program's supplied revisions share their prompt's cache only if they take turns.
    speed = ["--threads", threads, "--parallel", str(1 if name in SUPPLIED else arguments.parallel)]
    with (folder / "log").open("w") as log:
        subprocess.run([*command, *speed], stderr=log, cwd=plan.FOLDER, check=True)
    return [json.loads(line) for line in output.read_bytes().splitlines()]


def rounded(value: Any) -> Any:
    """To four significant digits: decimals would make most log-probabilities equal."""
    if isinstance(value, dict):
        return {name: rounded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def pack(rows: list[Case], path: Path) -> None:
    kept = [rounded({name: value for name, value in row.items() if name not in LEFT_OUT}) for row in rows]
    text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in kept)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    unfinished.write_bytes(gzip.compress(text.encode(), mtime=0))
    unfinished.replace(path)


def collect(arguments: argparse.Namespace, model: str, name: str, number: int) -> bool:
    """A shard that fails must not idle the machine for the rest of the night."""
    try:
        pack(run(model, name, number, arguments), plan.shard_file(model, name, number))
    except subprocess.CalledProcessError:
        print(f"{model} {name}: shard {number} failed; see the logs in {WORK}", file=sys.stderr)
        return False
    print(f"{model} {name}: shard {number} is done", flush=True)
    return True


def main(arguments: argparse.Namespace) -> bool:
    for name in arguments.sets:
        shards_of(name, arguments.data)
    generated = [name for name in arguments.sets if name != "supplied"]
    # `supplied` comes last, since it reads the text of another model's `repair`.
    phases = [[(model, name) for name in generated] for model in arguments.models]
    phases += [[(model, "supplied") for model in arguments.models if "supplied" in arguments.sets]]
    succeeded: list[bool] = []
    for phase in phases:
        waiting = [
            (model, name, number)
            for model, name in phase
            for number in plan.planned(model, name)[: arguments.shards]
            if not plan.shard_file(model, name, number).exists()
        ]
        with ThreadPoolExecutor(arguments.jobs) as pool:
            succeeded += pool.map(lambda shard: collect(arguments, *shard), waiting)
    return all(succeeded)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the public data sets, as cases")
    parser.add_argument("--models", nargs="+", choices=plan.MODELS, default=plan.MODELS)
    parser.add_argument("--sets", nargs="+", choices=plan.MOST_SHARDS, default=list(plan.MOST_SHARDS))
    parser.add_argument("--shards", type=int, help="only the first few of each set")
    parser.add_argument("--jobs", type=int, default=1, help="shards to run at once")
    parser.add_argument("--parallel", type=int, default=10, help="cases that each works on at once")
    sys.exit(0 if main(parser.parse_args()) else 1)
