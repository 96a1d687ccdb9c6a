"""Tries signals that need no model, on the default model's repairs of real Python bugs. Run it again to resume.

    python3 pilot_execution.py DATA

It needs the text that collect.py leaves of the set `real`. It runs each project's tests, unconfined, on the bug as its
maintainers wrote it, and never on a revision.
"""

import ast
import difflib
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import collect
import plan
from check_finding import undefined_names
from plan import Case

OUTPUT = plan.TRACES / "pilot" / "execution.jsonl"
TIMEOUT = "60"


def traced(case: Case, projects: Path) -> tuple[str, list[Case]]:
    """The file with the bug, and the tests that ran."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", projects, "archive", case["commit"]])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        file, log = Path(folder, case["file"]), Path(folder, "traced.jsonl")
        lines, (first, last) = file.read_text().splitlines(keepends=True), map(int, case["lines"].split(":"))
        code = "".join([*lines[: first - 1], case["bug"], *lines[last:]])
        file.write_text(code)
        log.touch()
        Path(folder, "line_tracer.py").symlink_to(Path(__file__).resolve().with_name("line_tracer.py"))
        variables = os.environ | {"TRACED_FILE": str(file), "TRACED_TESTS": str(log), "PYTEST_PLUGINS": "line_tracer"}
        subprocess.run(["timeout", TIMEOUT, "sh", "-c", case["test"]], cwd=folder, env=variables, capture_output=True)
        return code, [test for test in plan.read(log) if test["name"] not in case.get("ignored_tests", [])]


def edited_lines(code: str, revision: str) -> set[int]:
    """An insertion counts as an edit of the lines on both sides."""
    changes = difflib.SequenceMatcher(None, code.splitlines(), revision.splitlines(), autojunk=False).get_opcodes()
    spans = [
        range(start + (end > start), max(end, start + 1) + 1) for kind, start, end, *_ in changes if kind != "equal"
    ]
    return {line for span in spans for line in span}


def signals(code: str, revision: str, tests: list[Case]) -> Case:
    edited, failing = edited_lines(code, revision), [test for test in tests if test["fails"]]

    def share_run(among: list[Case]) -> float:
        return sum(not edited.isdisjoint(test["lines"]) for test in among) / len(among)

    def ochiai(line: int) -> float:
        failures = [test["fails"] for test in tests if line in test["lines"]]
        return float(sum(failures) / math.sqrt(len(failing) * max(1, len(failures))))

    return {
        "reached": share_run(failing),
        "suspicion": max(map(ochiai, edited)),
        "in_traceback": int(any(edited.intersection(test["traceback"]) for test in failing)),
        "names_resolve": int(undefined_names(ast.parse(revision)) <= undefined_names(ast.parse(code))),
    }


def parses(code: str) -> bool:
    try:
        ast.parse(code)
    except SyntaxError:
        return False
    return True


def measured(case: Case, rows: list[Case], projects: Path) -> list[Case]:
    """There are none for a bug that no traced test shows, as when it never ends."""
    code, tests = traced(case, projects)
    if not any(test["fails"] for test in tests):
        return []
    sound = (row for row in rows if row["id"] == case["id"] and row.get("status") == "changed" and parses(row["text"]))
    return [{"id": row["id"], "rank": row["rank"]} | signals(code, row["text"], tests) for row in sound]


def main(data: Path) -> None:
    done = {row["id"] for row in plan.read(OUTPUT)} if OUTPUT.exists() else set()
    for traces in sorted((collect.WORK / plan.DEFAULT / "real").glob("*/traces.out")):
        if not plan.shard_file(plan.DEFAULT, "real", int(traces.parent.name)).exists():
            continue
        rows = [json.loads(line) for line in traces.read_bytes().splitlines()]
        for case in (case for path in sorted(traces.parent.glob("cases/*/*.jsonl")) for case in plan.read(path)):
            if case["source"] == "history" and case["file"].endswith(".py") and case["id"] not in done:
                with OUTPUT.open("a") as file:
                    file.writelines(
                        json.dumps(collect.rounded(row)) + "\n" for row in measured(case, rows, data / "projects")
                    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
