"""Gives each repair case one seeded kind of request, so that a calibrator meets the mix that it will serve.

    python3 mix.py FOLDER CASES...

It writes FOLDER/with-failure.jsonl for `study`, which adds a test's failure, and FOLDER/plain.jsonl for `run`.
Both are shuffled, so any start of them is a random sample.
"""

import difflib
import json
import random
import sys
from pathlib import Path
from typing import Any

WITH_FAILURE, WITH_INSTRUCTION, IN_LINES = 0.5, 0.75, 0.25


def around_the_fault(case: dict[str, Any], draw: random.Random) -> str:
    """What a user who roughly knows the place would pick: the faulty lines, and up to three more on each side."""
    code, reference = case["code"].splitlines(), case["reference"].splitlines()
    edits = [edit for edit in difflib.SequenceMatcher(None, code, reference).get_opcodes() if edit[0] != "equal"]
    first, last = min(edits[0][1] + 1, edits[0][2]), edits[-1][2]
    return f"{max(1, first - draw.randint(0, 3))}:{min(len(code), max(1, last) + draw.randint(0, 3))}"


def main(folder: str, *files: str) -> None:
    cases = [json.loads(line) for name in files for line in Path(name).read_text(encoding="utf-8").splitlines()]
    draw = random.Random(0)
    draw.shuffle(cases)
    parts = {"with-failure": "", "plain": ""}
    for case in cases:
        part = "with-failure" if draw.random() < WITH_FAILURE else "plain"
        if draw.random() >= WITH_INSTRUCTION:
            del case["instruction"]
        if draw.random() < IN_LINES:
            case["lines"] = around_the_fault(case, draw)
        parts[part] += json.dumps(case) + "\n"
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, lines in parts.items():
        Path(folder, f"{name}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
