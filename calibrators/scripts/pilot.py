"""Tries signals that cost further passes of a model, on the supplied edits of real bugs. Run it again to resume.

    python3 pilot.py http://127.0.0.1:8765

It asks a running `calibrev serve`, and needs the text that collect.py leaves of the set `supplied-real`.
"""

import difflib
import functools
import json
import math
import re
import sys
import urllib.request
from typing import Any

import collect
import plan
from plan import Case

# The kinds that are about as large as the fix, and its undoing.
KINDS = ("references", "near-misses", "candidates", "undone")
LINES_BEFORE, LINES_AFTER = 6, 1
QUESTION = "{request}\n\nSomeone made this edit:\n```diff\n{diff}```\nIs the edit correct? Answer Yes or No."


def call(route: str, body: Case | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"{sys.argv[1]}/v1/{route}", data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def asked(case: Case, diff: str) -> float:
    """The log-odds of Yes."""
    question = QUESTION.format(request=case["instruction"] or "Fix the bug in this code.", diff=diff)
    messages = [{"role": "system", "content": "You review code."}, {"role": "user", "content": question}]
    options = {"model": "any", "max_tokens": 1, "logprobs": True, "top_logprobs": 20}
    answer = call("chat/completions", {"messages": messages} | options)
    likeliest = answer["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    floor = math.exp(likeliest[-1]["logprob"])
    yes, no = (
        sum(math.exp(one["logprob"]) for one in likeliest if one["token"].strip().lower() == word) or floor
        for word in ("yes", "no")
    )
    return math.log(yes / no)


@functools.cache
def logprobs(code: str) -> list[float]:
    answer = call("completions", {"model": "any", "prompt": code, "echo": True, "max_tokens": 0, "logprobs": 0})
    return list(answer["choices"][0]["logprobs"]["token_logprobs"][1:])


def around_the_edit(case: Case) -> tuple[str, str]:
    """The old lines and the new ones."""
    old, new = (case[side].splitlines(keepends=True) for side in ("bug", "revision"))
    changes = [change for change in difflib.SequenceMatcher(None, old, new).get_opcodes() if change[0] != "equal"]
    start = max(0, changes[0][1] - LINES_BEFORE)
    return "".join(old[start : changes[-1][2] + LINES_AFTER]), "".join(new[start : changes[-1][4] + LINES_AFTER])


def second_thoughts(case: Case, language: str) -> Case:
    """What the model would answer if it got the new lines with the same request."""
    old, new = around_the_edit(case)

    def logprob(reply: str) -> float:
        request = {"code": new, "language": language, "instruction": case["instruction"]}
        answer = call("score", request | {"revision": reply, "tokens": True})
        return float(sum(token["logprob"] for token in answer["revisions"][0]["tokens"]))

    left_alone = logprob(new)
    return {"left_alone": left_alone, "not_undone": left_alone - logprob(old)}


def signals(case: Case, row: Case) -> Case:
    before, after = map(logprobs, around_the_edit(case))
    known = set(re.findall(r"\w+", row["text"].replace(case["revision"], case["bug"])))
    return {
        "id": row["id"],
        "asked": asked(case, row["diff"].split("\n", 2)[2]),
        "naturalness": sum(after) - sum(before),
        "difficulty": -sum(before) / max(1, len(before)),
        "new_names": len(set(re.findall(r"\b[A-Za-z_]\w*", case["revision"])) - known),
    } | second_thoughts(case, row["language"])


def main() -> None:
    output = plan.TRACES / "pilot" / f"{call('models')['data'][0]['id'].split('/')[-1].lower()}.jsonl"
    output.parent.mkdir(exist_ok=True)
    done = {row["id"] for row in plan.read(output)} if output.exists() else set()
    for folder in sorted((collect.WORK / plan.DEFAULT / "supplied-real").iterdir()):
        cases = {case["id"]: case for path in folder.glob("cases/*/*.jsonl") for case in plan.read(path)}
        for row in map(json.loads, (folder / "traces.out").read_bytes().splitlines()):
            if row.get("status") == "changed" and row["dataset"].startswith(KINDS) and row["id"] not in done:
                line = json.dumps(collect.rounded(signals(cases[row["id"]], row)))
                with output.open("a") as file:
                    print(line, file=file)


if __name__ == "__main__":
    main()
