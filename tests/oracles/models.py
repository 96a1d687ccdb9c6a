"""A tiny random checkpoint, and what transformers computes in f32 for it and for the real 135M model."""

import json
from typing import Any

import torch
from common import FIXTURES, ROOT, save
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaForCausalLM

TEMPLATE = """{% for message in messages %}
    {% if message.role not in ['system', 'user'] %}{{ raise_exception('unknown role') }}{% endif %}
<|im_start|>{{ message.role }}
{{ message.content.strip() }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}
"""

CODE = '''def merge_ranges(ranges):
    """Merge overlapping (start, end) pairs."""
    merged = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged


def covered_length(ranges):
    total = 0
    for start, end in merge_ranges(ranges):
        total += end - start
    return total


def describe(ranges):
    parts = [f"{start}–{end}" for start, end in merge_ranges(ranges)]
    return ", ".join(parts) + " 😊"
'''
INSTRUCTION = "A range inside another one shortens it, and ranges that touch are not merged."
REVISION = CODE.replace("start < merged", "start <= merged").replace("[0], end)", "[0], max(merged[-1][1], end))")


def replay(model: Any, prompt: list[int], reply: list[int]) -> dict[str, Any]:
    """One plain pass over everything, and a rollout of whole matrices."""
    with torch.no_grad():
        output = model(torch.tensor([prompt + reply]), output_attentions=True)
    logprobs = output.logits[0, len(prompt) - 1 : -1].double().log_softmax(-1)
    identity = torch.eye(len(prompt) + len(reply), dtype=torch.float64)
    rollout = identity
    for layer in output.attentions:
        rollout = (layer[0].double().mean(0) + identity) / 2 @ rollout
    mass = rollout[len(prompt) :, len(prompt) :].sum(0)
    return {
        "prompt": prompt,
        "reply": reply,
        "logprobs": logprobs[range(len(reply)), reply].tolist(),
        "top_two": logprobs.topk(2).indices.tolist(),
        "attention": ((mass - mass.min()) / (mass.max() - mass.min())).tolist(),
    }


def load(name: str, revision: str | None = None) -> Any:
    return AutoModelForCausalLM.from_pretrained(
        name, revision=revision, dtype=torch.float32, attn_implementation="eager"
    )


def tiny() -> None:
    """Awkward on purpose: no width fills whole panels, heads are grouped, and the output head is its own."""
    folder = FIXTURES / "tiny"
    torch.manual_seed(0)
    config = LlamaConfig.from_dict(
        {
            "vocab_size": 259,
            "hidden_size": 44,
            "intermediate_size": 71,
            "num_hidden_layers": 3,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 32,
            "max_position_embeddings": 1024,
            "rope_parameters": {"rope_type": "default", "rope_theta": 5000.0},
            "initializer_range": 0.25,
            "eos_token_id": 258,
        }
    )
    model: Any = LlamaForCausalLM(config)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.data.uniform_(0.5, 1.5)
    model.to(torch.bfloat16).save_pretrained(folder)

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    # A trap that real checkpoints set too: the engine must clear it.
    tokenizer.enable_truncation(8)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    save("tiny/tokenizer_config.json", {"eos_token": "<|im_end|>", "chat_template": TEMPLATE})

    ids = torch.randint(0, 256, (400,)).tolist()
    save("tiny-expected.json", replay(load(str(folder)), ids[:210], ids[210:]))


def real() -> None:
    manifest = json.loads((ROOT / "models" / "smollm2-135m-instruct.json").read_text(encoding="utf-8"))
    tokenizer: Any = AutoTokenizer.from_pretrained(manifest["name"], revision=manifest["revision"])
    user = manifest["prompt"]["user"].format(code=f"```python\n{CODE}```", instruction=INSTRUCTION)
    messages = [{"role": "system", "content": manifest["prompt"]["system"]}, {"role": "user", "content": user}]
    opening = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True) + "```python\n"
    prompt, reply = (tokenizer.encode(text, add_special_tokens=False) for text in (opening, REVISION))
    expected = replay(load(manifest["name"], manifest["revision"]), prompt, reply)
    save("135m-expected.json", {"code": CODE, "instruction": INSTRUCTION, "revision": REVISION, **expected})


if __name__ == "__main__":
    tiny()
    real()
