"""Measures `calibrev repair` on mined bugs, each laid out without its history. Run it again to resume.

python studies/real_bugs.py CLONE cases.jsonl -o rows.jsonl --named -- --model NAME --attempts 3
python studies/real_bugs.py CLONE cases.jsonl -o rows.jsonl -- --model NAME --time-limit 180

With --named the repair is given the function, and otherwise only the test command. Each fix is printed.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []


def lay_out(case: Row, clone: Path, folder: Path) -> str:
    """Returns the lines of the bug."""
    archive = subprocess.run(["git", "-C", clone, "archive", case["commit"]], check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    lines = (folder / case["file"]).read_bytes().splitlines(keepends=True)
    first, last = map(int, case["lines"].split(":"))
    lines[first - 1 : last] = [case["bug"].encode()]
    (folder / case["file"]).write_bytes(b"".join(lines))
    return f"{first}:{first + len(case['bug'].splitlines()) - 1}"


def repair(case: Row, clone: Path, is_named: bool, flags: list[str]) -> Row:
    left_out = [word for name in case["ignored_tests"] for word in ("--deselect" if "::" in name else "--ignore", name)]
    with tempfile.TemporaryDirectory() as folder:
        lines = lay_out(case, clone, Path(folder))
        place = [case["file"], "--lines", lines] if is_named else []
        command = ["calibrev", "repair", *place, "--test", f"{case['test']} {shlex.join(left_out)}", "--json", *flags]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    row = {"id": f"{clone.name}/{case['commit'][:8]}", "seconds": round(time.perf_counter() - start, 1)}
    if not done.stdout:
        print(row["id"], done.stderr, file=sys.stderr)
        return row | {"status": "error"}
    result = json.loads(done.stdout)
    fix = result["fix"] or {}
    print(row["id"], result["status"], fix.get("diff", ""), flush=True)
    row |= {"status": result["status"], "attempts": len(result["attempts"])}
    return row | {name: fix[name] for name in ("confidence", "confidence_after_tests") if fix.get(name)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("cases", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--named", action="store_true")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:split])
    done = {row["id"] for row in read(arguments.output)}
    for case in read(arguments.cases):
        if f"{arguments.clone.name}/{case['commit'][:8]}" not in done:
            row = repair(case, arguments.clone, arguments.named, sys.argv[split + 1 :])
            with arguments.output.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    main()
