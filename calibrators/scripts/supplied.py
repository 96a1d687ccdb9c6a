"""The edits that `score` is fitted on: fixes, another model's attempts, and edits that are made to be wrong."""

import random
import subprocess
from pathlib import Path

import plan
from edits import wrong_edits
from plan import Case

ATTEMPTS = 2


def planted(programs: list[Case]) -> list[Case]:
    """As `score` would be asked about them, which is never with a failure."""
    return [
        {name: value for name, value in program.items() if name not in ("candidates", "show_failure")}
        | {"group": program.get("group", program["id"])}
        for program in programs
        if not program.get("own_solution")
    ]


def attempts(traces: list[Case], case_id: str) -> list[Case]:
    return [row for row in traces if row["id"] == case_id and row.get("status") == "changed"][:ATTEMPTS]


def of_planted_bugs(programs: list[Case], others_traces: list[Case]) -> list[Case]:
    """Each one's reference, and another model's first candidates."""
    cases = []
    for base in planted(programs):
        edits = [("references", 0, base["reference"])]
        edits += [("candidates", row["rank"], row["text"]) for row in attempts(others_traces, base["id"])]
        cases += [
            base | {"id": f"{base['id']}#{rank}", "dataset": kind, "revision": text} for kind, rank, text in edits
        ]
    return cases


def wrong_for_planted_bugs(programs: list[Case]) -> list[Case]:
    """Only a near miss stays within the lines that were asked for."""
    return [
        base
        | {"id": f"{base['id']}#{kind}", "dataset": kind, "code": before, "revision": after}
        | ({} if kind == "near-misses" else {"lines": None})
        for base in planted(programs)
        for kind, before, after in wrong_edits(base["code"], base["reference"], base["id"])
    ]


def of_real_bugs(bugs: list[Case], data: Path) -> list[Case]:
    """Half of them have the fix's subject as their instruction, and half have none."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", data / "projects", *arguments], text=True)

    cases, others_traces = [], plan.read(data / "attempts.jsonl")
    for bug in bugs:
        file = git("show", f"{bug['commit']}:{bug['file']}").splitlines(keepends=True)
        first, last = map(int, bug["lines"].split(":"))
        fix = "".join(file[first - 1 : last])
        edits = [("references", "references", bug["bug"], fix)]
        for row in attempts(others_traces, f"history/{bug['commit'][:12]}"):
            lines = row["text"].splitlines(keepends=True)
            function = "".join(lines[first - 1 : len(lines) - len(file) + last])
            edits.append((row["rank"], "candidates", bug["bug"], function))
        edits += [(kind, kind, old, new) for kind, old, new in wrong_edits(bug["bug"], fix, bug["id"])]
        subject = git("log", "-1", "--format=%s", bug["commit"]).strip()
        instruction = random.Random(bug["id"]).choice([subject, None])
        cases += [
            bug
            | {"id": f"{bug['id']}#{name}", "dataset": kind, "instruction": instruction, "bug": old, "revision": new}
            | {"candidates": None}
            for name, kind, old, new in edits
        ]
    return cases
