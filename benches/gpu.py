"""The CUDA build beside transformers, on one GPU: how far log-probabilities stray, and how long tokens take.

python benches/gpu.py FOLDER

FOLDER is a model in safetensors. The reference is transformers in f32, and the peer is transformers in bf16.
"""

import argparse
import functools
import inspect
import shlex
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import race
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT_TOKENS, REPLY_TOKENS = 1000, 50
CALLERS = 8
ROUNDS = 3

Tokens = list[int]
# Writes this many tokens after each prompt, all at once.
Writer = Callable[[list[Tokens], int], object]


@torch.no_grad()
def logprobs_by_transformers(model: Any, tokens: Tokens) -> list[float]:
    ids = torch.tensor(tokens, device="cuda")
    return list(model(ids[None]).logits[0, :-1].float().log_softmax(-1).gather(1, ids[1:, None])[:, 0].tolist())


def logprobs_by_server(url: str, tokens: Tokens) -> list[float]:
    answer = race.answer(url, {"prompt": tokens, "echo": True, "max_tokens": 0, "logprobs": 0})
    return list(answer["choices"][0]["logprobs"]["token_logprobs"][1:])


def write_by_transformers(model: Any, prompts: list[Tokens], count: int) -> None:
    ids = torch.tensor(prompts, device="cuda")
    written = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=count).cpu()
    require_length(written.shape[1] - ids.shape[1], count)


def write_by_server(url: str, prompts: list[Tokens], count: int) -> None:
    bodies = [{"prompt": prompt, "temperature": 0, "max_tokens": count, "logprobs": 1} for prompt in prompts]
    with ThreadPoolExecutor(len(bodies)) as callers:
        for answer in callers.map(functools.partial(race.answer, url), bodies):
            require_length(answer["usage"]["completion_tokens"], count)


def require_length(written: int, wanted: int) -> None:
    if written != wanted:
        raise SystemExit(f"a reply ended after {written} of {wanted} tokens, so the times would not compare")


def milliseconds(write: Writer, text: Tokens) -> list[float]:
    """Of a prompt, of each further token, and of a token when all the callers write."""
    # Each prompt starts elsewhere, so that none is cached.
    prompts = (text[start : start + PROMPT_TOKENS] for start in range(1, len(text), 7))

    def median(callers: int, count: int) -> float:
        times = []
        for _ in range(1 + ROUNDS):
            own = [next(prompts) for _ in range(callers)]
            start = time.perf_counter()
            write(own, count)
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times[1:])

    reading = median(1, 1)
    alone = (median(1, 1 + REPLY_TOKENS) - reading) / REPLY_TOKENS
    together = (median(CALLERS, 1 + REPLY_TOKENS) - median(CALLERS, 1)) / REPLY_TOKENS / CALLERS
    return [reading, alone, together]


def report(name: str, logprobs: list[float], reference: list[float], times: list[float]) -> None:
    gaps = [abs(own - other) for own, other in zip(logprobs, reference, strict=True)]
    print(f"{name:14}{statistics.median(gaps):12.6f}{max(gaps):12.6f}", *(f"{one:10.1f}" for one in times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    tokenizer = AutoTokenizer.from_pretrained(folder)
    text = tokenizer.encode(inspect.getsource(statistics), add_special_tokens=False, verbose=False)
    scored = text[:PROMPT_TOKENS]
    reference = logprobs_by_transformers(AutoModelForCausalLM.from_pretrained(folder, dtype="float32").cuda(), scored)
    torch.cuda.empty_cache()

    print(f"{torch.cuda.get_device_name()}. Times are in ms, without drafts.")
    print(f"{'':14}  Median gap     Largest     Prompt      Token  {CALLERS} callers")
    for arithmetic in ("exact", "fast"):
        flags = f"--model {shlex.quote(folder)} --device cuda --arithmetic {arithmetic} --no-draft"
        with race.serving(f"calibrev serve {flags} --port {{port}}") as url:
            logprobs = logprobs_by_server(url, scored)
            report(arithmetic, logprobs, reference, milliseconds(functools.partial(write_by_server, url), text))
    peer = AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16").cuda()
    times = milliseconds(functools.partial(write_by_transformers, peer), text)
    report("transformers", logprobs_by_transformers(peer, scored), reference, times)


if __name__ == "__main__":
    main()
