"""How long a server takes to record a verdict, with HTTP and the store's own write.

calibrev serve --store scratch.db --model HuggingFaceTB/SmolLM2-360M-Instruct &
python benches/verdicts.py studies/record/360m-ldb-mbpp.jsonl.gz
"""

import argparse
import gzip
import json
import statistics
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any


def post(server: HTTPConnection, route: str, body: dict[str, Any]) -> Any:
    server.request("POST", route, json.dumps(body).encode(), {"Content-Type": "application/json"})
    answer = json.load(server.getresponse())
    if "error" in answer:
        raise SystemExit(answer["error"]["message"])
    return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--server", default="127.0.0.1:8765")
    arguments = parser.parse_args()
    server = HTTPConnection(arguments.server)
    milliseconds = []
    for trace in map(json.loads, gzip.decompress(arguments.traces.read_bytes()).splitlines()):
        labels = trace.pop("labels")
        judged = post(server, "/v1/calibrate", trace)
        start = time.perf_counter()
        post(server, "/v1/feedback", {"trace_id": judged["trace_id"], "correct": labels["checks_passed"]})
        milliseconds.append(1000 * (time.perf_counter() - start))
    print(f"{len(milliseconds)} verdicts. The last confidence rested on {judged['verdicts']}.")
    print(f"Median           {statistics.median(milliseconds):.2f} ms")
    print(f"95th percentile  {statistics.quantiles(milliseconds, n=20)[-1]:.2f} ms")


if __name__ == "__main__":
    main()
