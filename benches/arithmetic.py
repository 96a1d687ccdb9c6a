"""How far `--arithmetic fast` moves a confidence, against `exact` on the same weights.

python benches/arithmetic.py cases.jsonl traces/ --every 3 --model NAME --calibrator NAME

Each arithmetic writes its own revisions, and those with the same text are compared. Run it again to resume.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

CANDIDATES = 4


def confidences(folder: Path, arithmetic: str, model: str, calibrator: str) -> dict[tuple[str, str], float]:
    """By case and text."""
    traces = folder / f"{arithmetic}.jsonl"
    flags = ["--model", model, "--arithmetic", arithmetic, "--candidates", str(CANDIDATES)]
    subprocess.run(["calibrev", "run", folder / "cases.jsonl", "-o", traces, *flags], check=True)
    applied = subprocess.run(["calibrev", "apply", calibrator, traces], check=True, stdout=subprocess.PIPE, text=True)
    rows = map(json.loads, traces.read_text(encoding="utf-8").splitlines())
    pairs = zip(rows, map(json.loads, applied.stdout.splitlines()), strict=True)
    return {(row["id"], row["text"]): own["confidence"] for row, own in pairs if own.get("confidence") is not None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("folder", type=Path, help="where the traces are kept")
    parser.add_argument("--model", required=True)
    parser.add_argument("--calibrator", required=True)
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    arguments = parser.parse_args()
    rows = map(json.loads, arguments.cases.read_text(encoding="utf-8").splitlines()[:: arguments.every])
    cases = [{field: row.get(field) for field in ("id", "task", "code", "instruction", "language")} for row in rows]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    (arguments.folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))

    fast = confidences(arguments.folder, "fast", arguments.model, arguments.calibrator)
    exact = confidences(arguments.folder, "exact", arguments.model, arguments.calibrator)
    moves = [abs(fast[revision] - exact[revision]) for revision in exact.keys() & fast.keys()]
    print(f"`fast` wrote {len(moves)} of the {len(exact)} revisions that `exact` wrote.")
    print(f"Median move      {statistics.median(moves):.5f}")
    print(f"95th percentile  {statistics.quantiles(moves, n=20)[-1]:.5f}")
    print(f"Largest          {max(moves):.5f}")


if __name__ == "__main__":
    main()
