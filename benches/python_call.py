"""What a call from Python costs beyond the library's own work, on a model so tiny that little else takes time.

python benches/python_call.py
"""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import calibrev
from calibrev import _native

ROOT = Path(__file__).resolve().parents[1]
MODEL, CODE = ROOT / "tests/fixtures/tiny", (ROOT / "examples/median.py").read_text()
REVISION = CODE.replace("+ 1", "- 1")


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


reviser = calibrev.Reviser(MODEL, threads=1, no_record=True)
# It only parses the case, and calls `Reviser::revise_observed`.
bare, interrupt = _native.Reviser([f"--model={MODEL}", "--threads=1", "--no-record"]), _native.Interrupt()
subject = (None, json.dumps({"code": CODE, "revision": REVISION}), None)
pairs = [
    (
        milliseconds(lambda: reviser.score(CODE, REVISION)),
        milliseconds(lambda: bare.revise(subject, None, interrupt, None)),
    )
    for _ in range(1000)
]
extra = statistics.median(whole - own for whole, own in pairs)
print(f"the library takes {statistics.median(own for _, own in pairs):.2f} ms, and Python adds {extra:.2f} ms")
