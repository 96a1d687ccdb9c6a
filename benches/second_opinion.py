"""What other kinds of confidence cost, beside the revision itself: sampling again, and asking the model.

python benches/second_opinion.py cases.jsonl --every 8 --server 'calibrev serve --port {port}'
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

from race import CHATML, answer, request, serving

QUESTION = "Is this revision correct? Answer Yes or No."
FOLLOW_UP = "```<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"


def second_opinions(case: dict[str, Any], first: dict[str, Any], revision: str) -> dict[str, dict[str, Any]]:
    review = f"```\n{case['code']}```\n\n{case['instruction']}\n\nRevised:\n```\n{revision}```\n\n{QUESTION}"
    prompts = {
        "Asking in the same conversation": first["prompt"] + revision + FOLLOW_UP.format(question=QUESTION),
        "Asking in a new conversation": CHATML.format(system="You review code.", user=review),
    }
    questions = {name: {"prompt": prompt, "max_tokens": 1, "logprobs": 4} for name, prompt in prompts.items()}
    return questions | {"One more sample": first | {"temperature": 0.8, "seed": 0}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--server", required=True, help="a command, with {port} for its port")
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    arguments = parser.parse_args()
    cases = [json.loads(line) for line in arguments.cases.read_bytes().splitlines()[:: arguments.every]]
    seconds: dict[str, float] = {}

    with serving(arguments.server) as url:

        def timed(name: str, body: dict[str, Any]) -> str:
            start, reply = time.perf_counter(), answer(url, body)
            seconds[name] = seconds.get(name, 0) + time.perf_counter() - start
            return str(reply["choices"][0]["text"])

        for case in cases:
            first = request(case, CHATML)
            for name, body in second_opinions(case, first, timed("The revision", first)).items():
                timed(name, body)

    print(f"{len(cases)} cases\nSeconds  Share of the revision's")
    for name, spent in seconds.items():
        print(f"{spent:7.1f}  {spent / seconds['The revision']:5.0%}  {name}")


if __name__ == "__main__":
    main()
