"""A tiny random checkpoint of each family, in safetensors and in GGUF, and what transformers computes for it in f32."""

import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from common import FIXTURES, save
from gguf import GGMLQuantizationType as Kind
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from models import CODE, INSTRUCTION, REVISION, load, replay

SYSTEM = "You revise code."
USER = f" {CODE}\n{INSTRUCTION} It's 12345 or 67, 中文.\n"
ANSWER = f"```python\n{REVISION[:150].strip()}"

# Each is our own, with the layout and the Jinja features of its family's.
HEADERS = """{{- bos_token }}
{%- if tools is defined and tools is not none %}{{ raise_exception('no tools') }}{% endif %}
{%- for turn in messages %}
    {{- '<|start_header_id|>' + turn['role'] + '<|end_header_id|>\n\n' + turn['content'] | trim + '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}{% endif %}"""
BRACKETS = """{% set rules = '<<SYS>>\n' + messages[0].content + '\n<</SYS>>\n\n' %}
{% for turn in messages[1:] %}
{% if loop.index0 % 2 == 0 %}{{ bos_token + '[INST] ' + (rules + turn.content).strip() + ' [/INST]' }}\
{% else %}{{ ' ' + turn.content.strip() + ' ' + eos_token }}{% endif %}
{% endfor %}"""
CHATML = """{% for turn in messages %}{{ '<|im_start|>' ~ turn.role ~ '\n' ~ turn.content ~ '<|im_end|>\n' }}\
{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"""
THINKING = """{% set seen = namespace(user=false) %}
{% for turn in messages[::-1] %}
    {% if turn.content is string and not turn.content.startswith('<tool>') %}{% set seen.user = true %}{% endif %}
{% endfor %}"""
THOUGHT = "{% if seen.user and enable_thinking is false %}{{ '<think>\n\n</think>\n\n' }}{% endif %}"
MARKED = """<|im_start|>system
{% set rules = messages[0].content if messages[0].role == 'system' else '' %}
{% if '/system_override' not in rules %}Today: {{ strftime_now('%d %B %Y') }}. {% endif %}
{{ rules.replace('/system_override', '').rstrip() }}<|im_end|>
{% for turn in messages if turn.role != 'system' %}
<|im_start|>{{ turn.role }}
    {% generation %}
    {{- turn.content }}<|im_end|>
    {% endgeneration %}
{% endfor %}
<|im_start|>assistant
{{ '<think>\\n\\n</think>\\n' if enable_thinking is false and '/think' not in rules }}"""
TOOLS = """{{ bos_token }}{% if tools is iterable and tools | length > 0 %}[TOOLS]{% endif %}
{% for turn in messages %}{{ '[INST]' + turn.content + '[/INST]' }}{% endfor %}"""
HEADINGS = """{{ bos_token }}{% for turn in messages %}
{{ {'system': '', 'user': '### Instruction:\n', 'assistant': '### Response:\n'}[turn.role] + turn.content }}
{% endfor %}{% if add_generation_prompt %}{{ '### Response:\n' }}{% endif %}"""


def words(number: str) -> list[str]:
    letters = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
    return ["|".join([letters, number, r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"])]


UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@dataclass
class Family:
    name: str
    model_type: str
    template: str
    # The start token first, and the end token last.
    controls: list[str]
    # GGUF's name for the way to split text, and its patterns. SentencePiece has none.
    splitting: str
    patterns: list[str]
    # Its matrices in GGUF take these in turn.
    kinds: list[Kind]
    config: dict[str, Any]
    added: list[str] = field(default_factory=list)
    has_safetensors: bool = True
    # With 0, the GGUF file is not split.
    tensors_in_part: int = 0


def rope(kind: str, theta: float, **scaling: float) -> dict[str, Any]:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": theta, **scaling}}


LLAMA_3 = rope(
    "llama3", 5e5, factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, original_max_position_embeddings=256
)
QWEN = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
WIDE = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 16, "num_hidden_layers": 1} | {
    "tie_word_embeddings": True,
    "initializer_range": 0.08,
}
# The gguf package cannot write these formats, and any bytes are valid once the scales at this place are sane.
SCALES = {
    Kind.Q3_K: (108, [2e-3]),
    Kind.Q4_K: (0, [4e-4, 3e-3]),
    Kind.Q5_K: (0, [2e-4, 3e-3]),
    Kind.Q6_K: (208, [6e-5]),
    Kind.IQ4_NL: (0, [1e-3]),
    Kind.IQ4_XS: (0, [6e-5]),
}
FAMILIES = [
    Family(
        "llama3",
        "llama",
        HEADERS,
        ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
        "llama-bpe",
        words(r"\p{N}{1,3}"),
        [Kind.Q8_0],
        LLAMA_3 | {"tie_word_embeddings": True},
    ),
    Family(
        "codellama", "llama", BRACKETS, ["<s>", "</s>"], "default", [], [Kind.Q4_0, Kind.Q5_0], rope("default", 1e6)
    ),
    Family(
        "qwen2",
        "qwen2",
        CHATML,
        QWEN,
        "qwen2",
        words(r"\p{N}"),
        [Kind.F16],
        rope("yarn", 1e6, factor=4.0, original_max_position_embeddings=256),
    ),
    Family(
        "qwen3",
        "qwen3",
        THINKING + CHATML + THOUGHT,
        QWEN,
        "qwen2",
        words(r"\p{N}"),
        [Kind.BF16],
        rope("default", 1e6) | {"head_dim": 32, "tie_word_embeddings": True},
        ["<think>", "</think>"],
    ),
    Family(
        "deepseek-coder",
        "llama",
        HEADINGS,
        ["<｜begin▁of▁sentence｜>", "<|EOT|>"],
        "deepseek-coder",
        [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", r"\p{N}"],
        [Kind.F32, Kind.F16, Kind.Q8_0],
        rope("linear", 1e5, factor=4.0),
    ),
    Family(
        "smollm3",
        "smollm3",
        MARKED,
        QWEN,
        "smaug-bpe",
        words(r"\p{N}{1,3}"),
        [Kind.Q8_0],
        # The fourth layer does not rotate.
        rope("default", 5e6) | {"num_hidden_layers": 5, "intermediate_size": 32, "pad_token_id": None},
        ["<think>", "</think>"],
    ),
    Family(
        "devstral",
        "llama",
        TOOLS,
        ["<s>", "[INST]", "[/INST]", "</s>"],
        "tekken",
        [TEKKEN],
        [Kind.Q8_0],
        rope("default", 1e9),
        has_safetensors=False,
    ),
    # Most of these formats need rows of 256 weights.
    Family(
        "k-quants",
        "llama",
        CHATML,
        QWEN,
        "qwen2",
        words(r"\p{N}"),
        [Kind.Q4_K, Kind.Q4_K, Kind.Q6_K],
        WIDE,
        has_safetensors=False,
    ),
    Family(
        "split",
        "llama",
        CHATML,
        QWEN,
        "qwen2",
        words(r"\p{N}"),
        [Kind.Q3_K, Kind.Q5_K, Kind.Q4_1, Kind.Q5_1, Kind.IQ4_NL, Kind.IQ4_XS],
        WIDE,
        has_safetensors=False,
        tensors_in_part=6,
    ),
]


def byte_level(family: Family) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=family.splitting in ("llama-bpe", "smaug-bpe", "tekken")))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in family.patterns]
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    # Trained without the splits, its merges cross them, so a wrong split gives other tokens.
    tokenizer.pre_tokenizer, tokenizer.decoder = as_bytes, decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=350, initial_alphabet=alphabet, max_token_length=4, show_progress=False)
    tokenizer.train_from_iterator([USER, "12345 67" * 9], trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, as_bytes])
    if family.model_type.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    return tokenizer


def sentence_piece() -> Tokenizer:
    trained = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=110, max_token_length=4, show_progress=False)
    trained.train_from_iterator(CODE.encode("ascii", "ignore").decode().replace(" ", "▁").split("\n"), trainer)
    pieces = sorted(trained.get_vocab(), key=trained.token_to_id)
    splits = [(piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece))]
    vocab = {piece: index for index, piece in enumerate([f"<0x{byte:02X}>" for byte in range(256)] + pieces)}
    merges = [pair for pair in splits if set(pair) <= set(pieces)]
    tokenizer = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


def random_model(family: Family, tokenizer: Tokenizer) -> Any:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    common = {"num_key_value_heads": 1, "max_position_embeddings": 1024, "initializer_range": 0.25}
    start, end = (tokenizer.token_to_id(family.controls[index]) for index in (0, -1))
    tokens = {"vocab_size": tokenizer.get_vocab_size(), "bos_token_id": start, "eos_token_id": end}
    config = AutoConfig.for_model(family.model_type, **sizes | common | tokens | family.config)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    for name, parameter in model.named_parameters():
        if "norm" in name or "bias" in name:
            parameter.data.uniform_(0.5, 1.5)
    return model


def quantized(values: np.ndarray, kind: Kind) -> np.ndarray:
    if kind not in SCALES:
        return gguf.quants.quantize(values, kind)
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.randint(0, 256, (values.size // weights, size), dtype=np.uint8)
    start, scales = SCALES[kind]
    blocks[:, start : start + 2 * len(scales)] = np.array(scales, np.float16).view(np.uint8)
    return blocks.reshape(len(values), -1)


def describe(output: Any, family: Family, config: Any, tokenizer: Tokenizer) -> None:
    scaling = config.rope_parameters
    for key, value in {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": config.rms_norm_eps,
        "rope_freq_base": scaling["rope_theta"],
        "bos_token_id": config.bos_token_id,
        "eos_token_id": config.eos_token_id,
        "chat_template": family.template,
        "tokenizer_model": "gpt2" if family.patterns else "llama",
        "tokenizer_pre": family.splitting,
    }.items():
        getattr(output, f"add_{key}")(value)
    if family.model_type == "qwen3":
        output.add_key_length(config.head_dim)
        output.add_value_length(config.head_dim)
    if scaling["rope_type"] in ("linear", "yarn"):
        output.add_rope_scaling_type(gguf.RopeScalingType(scaling["rope_type"]))
        output.add_rope_scaling_factor(scaling["factor"])
    if scaling["rope_type"] == "yarn":
        output.add_rope_scaling_orig_ctx_len(scaling["original_max_position_embeddings"])

    pieces, types = sorted(tokenizer.get_vocab(), key=tokenizer.token_to_id), gguf.TokenType
    special = dict.fromkeys(family.controls, types.CONTROL) | dict.fromkeys(family.added, types.USER_DEFINED)
    output.add_token_list(pieces)
    output.add_token_types([special.get(one, types.BYTE if one[:3] == "<0x" else types.NORMAL) for one in pieces])
    if family.patterns:
        output.add_token_merges([" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]])
    else:
        output.add_token_scores([-float(index) for index in range(len(pieces))])


def export(family: Family, model: Any, tokenizer: Tokenizer, path: Path) -> Path:
    """Returns the first file, and leaves `model` with the weights that were written."""
    config = model.config
    output = gguf.GGUFWriter(path, family.model_type, split_max_tensors=family.tensors_in_part)
    kinds = itertools.cycle(family.kinds)
    describe(output, family, config, tokenizer)
    size = model.model.layers[0].self_attn.head_dim
    if config.rope_parameters["rope_type"] == "llama3":
        plain = config.rope_parameters["rope_theta"] ** -(np.arange(0, size, 2) / size)
        output.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq.numpy()).astype(np.float32))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.model_type.upper()], config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values, rows = parameter.data.numpy(), np.arange(len(parameter))
        # llama.cpp's Llama rotates neighbouring dimensions of a head, so the two halves are zipped.
        if family.model_type in ("llama", "smollm3") and ("q_proj" in name or "k_proj" in name):
            rows = rows.reshape(-1, 2, size // 2).transpose(0, 2, 1).ravel()
        kind = next(kinds) if values.ndim == 2 else Kind.F32
        stored = quantized(values[rows], kind)
        output.add_tensor(str(names.get_name(name, try_suffixes=[".weight", ".bias"])), stored, raw_dtype=kind)
        values[rows] = gguf.quants.dequantize(stored, kind)
    output.write_header_to_file()
    output.write_kv_data_to_file()
    output.write_tensors_to_file()
    output.close()
    return Path(output.format_shard_names(path)[0])


def expectation(family: Family, model: Any, tokenizer: Any) -> dict[str, Any]:
    system = SYSTEM + ("/system_override" if family.template == MARKED else "")
    messages = [{"role": "system", "content": system}, {"role": "user", "content": USER}]
    prompt = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, enable_thinking=False)
    text = prompt + (" " if family.template == BRACKETS else "") + ANSWER
    opening, exchange = (tokenizer.encode(part, add_special_tokens=False) for part in (prompt, text))
    assert 300 < len(exchange) < 1024
    logprobs = replay(model, exchange[:-40], exchange[-40:])["logprobs"]
    texts = {"system": SYSTEM, "user": USER, "answer": ANSWER, "text": text}
    return texts | {"prompt": opening, "exchange": exchange, "end": tokenizer.eos_token_id, "logprobs": logprobs}


def main() -> None:
    expected = []
    (FIXTURES / "families").mkdir(exist_ok=True)
    for family in FAMILIES:
        torch.manual_seed(0)
        np.random.seed(0)
        tokenizer, name = byte_level(family) if family.patterns else sentence_piece(), f"families/{family.name}"
        tokenizer.add_special_tokens(family.controls)
        tokenizer.add_tokens(family.added)
        start, end = family.controls[0], family.controls[-1]
        wrapped: Any = PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token=start, eos_token=end)
        wrapped.chat_template, model = family.template, random_model(family, tokenizer)
        if family.has_safetensors:
            model.to(torch.bfloat16).save_pretrained(FIXTURES / name)
            wrapped.save_pretrained(FIXTURES / name)
            tokenizer.save(str(FIXTURES / name / "tokenizer.json"), pretty=False)
            model = load(str(FIXTURES / name))
            expected.append({"model": name, "formats": "bf16"} | expectation(family, model, wrapped))
        file = export(family, model, tokenizer, FIXTURES / f"{name}.gguf")
        formats = "+".join(sorted({kind.name.lower() for kind in family.kinds}))
        expected.append({"model": f"families/{file.name}", "formats": formats} | expectation(family, model, wrapped))
    save("families/expected.json", expected)


if __name__ == "__main__":
    main()
