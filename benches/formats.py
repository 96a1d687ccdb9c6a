"""How far other formats of a model's weights move `min`, on the revisions that the first one writes.

python benches/formats.py cases.jsonl --every 12 bf16.gguf q8_0.gguf q4_k_m.gguf
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def run(model: str, cases: list[Row]) -> dict[str, Row]:
    """The traces by id. A case that gives no revision has none."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "cases.jsonl"), Path(folder, "traces.jsonl")
        source.write_text("".join(json.dumps(case) + "\n" for case in cases))
        subprocess.run(["calibrev", "run", source, "-o", output, "--model", model, "--allow-unchanged"], check=True)
        return {row["id"]: row for row in map(json.loads, output.read_text().splitlines()) if "error" not in row}


def weakest(trace: Row) -> float:
    return math.exp(min(trace["logprobs"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("reference", help="the model at full precision")
    parser.add_argument("others", nargs="+")
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    arguments = parser.parse_args()
    rows = map(json.loads, arguments.cases.read_text(encoding="utf-8").splitlines()[:: arguments.every])
    cases = [{field: row.get(field) for field in ("id", "code", "instruction", "language")} for row in rows]
    written = run(arguments.reference, cases)

    # Every format scores the same text, the reference too: a supplied text need not split into the tokens written.
    supplied = [case | {"revision": written[case["id"]]["text"]} for case in cases if case["id"] in written]
    exact = run(arguments.reference, supplied)
    print(f"{len(exact)} revisions, whose `min` has a median of {statistics.median(map(weakest, exact.values())):.3f}")
    for model in arguments.others:
        moves = [abs(weakest(trace) - weakest(exact[name])) for name, trace in run(model, supplied).items()]
        print(f"{statistics.median(moves):.3f} in the median, {max(moves):.3f} at most: {model}", flush=True)


if __name__ == "__main__":
    main()
