"""A repair loop as a client of `calibrev serve`, with only the standard library.

    python3 repair_loop.py stats.py 'python3 -m doctest {}' 'mean() is off by one'

`{}` in the test command is a file with the candidate. It prints the first candidate that passes, and tells the
server how each one turned out. The test command executes model-written code.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

URL = os.environ.get("CALIBREV_URL", "http://127.0.0.1:8765")
KEY = os.environ.get("CALIBREV_API_KEY", "")


def post(route: str, body: dict[str, Any], retries: int = 30) -> Any:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
    try:
        with urllib.request.urlopen(
            urllib.request.Request(URL + route, json.dumps(body).encode(), headers)
        ) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        if "Retry-After" not in error.headers or retries == 0:
            sys.exit(json.load(error)["error"]["message"])
        time.sleep(int(error.headers["Retry-After"]))
        return post(route, body, retries - 1)
    except urllib.error.URLError as error:
        sys.exit(f"no server answers at {URL}: {error.reason}")


def passes(command: str, name: str, text: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        candidate = Path(folder, name)
        candidate.write_bytes(text.encode())
        line = command.replace("{}", shlex.quote(str(candidate)))
        # `timeout` ends the command's children too.
        return subprocess.run(["timeout", "20", "sh", "-c", line], capture_output=True).returncode == 0


def repair(path: Path, command: str, instruction: str) -> str | None:
    case = {"code": path.read_bytes().decode(), "language": path.suffix[1:], "instruction": instruction}
    for revision in post("/v1/revise", {**case, "id": path.name, "candidates": 4})["revisions"]:
        if revision["status"] != "changed":
            continue
        passed = passes(command, path.name, revision["text"])
        print(f"confidence {revision['confidence']}: {'passed' if passed else 'failed'}", file=sys.stderr)
        if "trace_id" in revision:
            post("/v1/feedback", {"trace_id": revision["trace_id"], "checks_passed": passed})
        if passed:
            return str(revision["diff"])
    return None


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    print(repair(Path(sys.argv[1]), sys.argv[2], sys.argv[3]) or sys.exit("no candidate passed"), end="")
