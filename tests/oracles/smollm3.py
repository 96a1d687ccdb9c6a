"""What transformers computes in f32 for the real SmolLM3-3B. It needs 14 GB of memory."""

import json
from typing import Any

from common import ROOT, save
from transformers import AutoTokenizer

from models import INSTRUCTION, load, replay

CODE = """def merge_ranges(ranges):
    merged = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged
"""
REVISION = CODE.replace("start < merged", "start <= merged").replace("[0], end)", "[0], max(merged[-1][1], end))")
OPENING = "```python\n"


def main() -> None:
    manifest = json.loads((ROOT / "models" / "smollm3-3b.json").read_text(encoding="utf-8"))
    tokenizer: Any = AutoTokenizer.from_pretrained(manifest["name"], revision=manifest["revision"])
    system = manifest["prompt"]["system"]
    user = manifest["prompt"]["user"].format(code=f"{OPENING}{CODE}```", instruction=INSTRUCTION)
    messages = [{"role": "system", "content": system + "/system_override"}, {"role": "user", "content": user}]
    text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, enable_thinking=False)
    prompt, reply = (tokenizer.encode(part, add_special_tokens=False) for part in (text + OPENING, REVISION))
    logprobs = replay(load(manifest["name"], manifest["revision"]), prompt, reply)["logprobs"]
    texts = {"system": system, "user": user, "opening": OPENING}
    save("smollm3-expected.json", texts | {"prompt": prompt, "reply": reply, "logprobs": logprobs})


if __name__ == "__main__":
    main()
