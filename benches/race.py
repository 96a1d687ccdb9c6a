"""Races OpenAI-compatible servers on greedy revisions, with the same prompts and with log-probabilities on.

python benches/race.py cases.jsonl --every 8 \\
    --server 'calibrev serve --model m.gguf --port {port}' --server 'llama-server -m m.gguf --port {port}'

The servers take turns, each started afresh for every round, so that none answers from a cache.
"""

import argparse
import contextlib
import json
import shlex
import socket
import statistics
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# As SmolLM2 and Qwen write a conversation.
CHATML = "<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n<|im_start|>assistant\n"
WORDING = json.loads((Path(__file__).parents[1] / "models/smollm2-1.7b-instruct.json").read_text())["prompt"]


def request(case: dict[str, Any], template: str) -> dict[str, Any]:
    opening, code = f"```{case.get('language', '')}\n", case["code"].rstrip("\n")
    user = WORDING["user"].format(code=f"{opening}{code}\n```", instruction=case["instruction"])
    prompt = template.format(system=WORDING["system"], user=user) + opening
    return {"prompt": prompt, "temperature": 0, "max_tokens": 40 + len(code) // 2, "stop": ["```"], "logprobs": 1}


def answer(url: str, body: dict[str, Any]) -> dict[str, Any]:
    call = urllib.request.Request(
        f"{url}/v1/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(call) as reply:
        return dict(json.load(reply))


@contextlib.contextmanager
def serving(command: str) -> Iterator[str]:
    """It is ready once it has written a token, which also keeps loading out of the time."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    words = shlex.split(command.replace("{port}", str(port)))
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_ready(f"http://127.0.0.1:{port}"):
                if server.poll() is not None:
                    raise SystemExit(f"`{command}` ended with status {server.returncode}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def is_ready(url: str) -> bool:
    try:
        return bool(answer(url, {"prompt": "a", "max_tokens": 1}))
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code != 503:
            raise
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--server", action="append", required=True, help="a command, with {port} for its port")
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--template", default=CHATML, help="the model's chat format, with {system} and {user}")
    arguments = parser.parse_args()
    lines = arguments.cases.read_text(encoding="utf-8").splitlines()[:: arguments.every]
    requests = [request(json.loads(line), arguments.template) for line in lines]

    seconds: dict[str, list[float]] = {command: [] for command in arguments.server}
    replies = {}
    for command in [*seconds] * arguments.rounds:
        with serving(command) as url:
            start = time.perf_counter()
            replies[command] = [answer(url, body) for body in requests]
            seconds[command].append(time.perf_counter() - start)

    first = arguments.server[0]
    print(f"{len(requests)} cases. Times compare only where nearly all texts are the same as the first server's.")
    print("Median s  Times as slow  Output tokens  Same texts  Server")
    for command, times in seconds.items():
        median, pairs = statistics.median(times), zip(replies[command], replies[first], strict=True)
        same = sum(own["choices"][0]["text"] == other["choices"][0]["text"] for own, other in pairs)
        tokens = sum(reply["usage"]["completion_tokens"] for reply in replies[command])
        print(f"{median:8.1f}  {median / statistics.median(seconds[first]):13.2f}  {tokens:13}  {same:10}  {command}")


if __name__ == "__main__":
    main()
