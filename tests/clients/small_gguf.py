"""The 135M model as a GGUF file, for other engines to run."""

import json
from pathlib import Path

import gguf
import numpy as np
from conftest import ROOT, SMALL
from huggingface_hub import snapshot_download


def tensors(path):
    """numpy has no bf16, which is the upper half of an f32."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    for name, entry in json.loads(content[8:start]).items():
        if name != "__metadata__":
            halves = np.frombuffer(content[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]], "<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def export(target):
    manifest = json.loads((ROOT / "models/smollm2-135m-instruct.json").read_text())
    folder = Path(
        snapshot_download(
            SMALL, revision=manifest["revision"], allow_patterns=["*config.json", "tokenizer.json", "model.safetensors"]
        )
    )
    config, tokenizer, settings = (
        json.loads((folder / f"{name}.json").read_text()) for name in ["config", "tokenizer", "tokenizer_config"]
    )
    output = gguf.GGUFWriter(target, "llama")
    for key, field in {
        "context_length": "max_position_embeddings",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "block_count": "num_hidden_layers",
        "head_count": "num_attention_heads",
        "head_count_kv": "num_key_value_heads",
        "layer_norm_rms_eps": "rms_norm_eps",
        "rope_freq_base": "rope_theta",
        "eos_token_id": "eos_token_id",
        "bos_token_id": "bos_token_id",
    }.items():
        getattr(output, f"add_{key}")(config[field])
    pieces, controls = (
        sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get),
        len(tokenizer["added_tokens"]),
    )
    output.add_tokenizer_model("gpt2")
    output.add_tokenizer_pre("smollm")
    output.add_add_bos_token(False)
    output.add_token_list(pieces)
    output.add_token_types([gguf.TokenType.CONTROL] * controls + [gguf.TokenType.NORMAL] * (len(pieces) - controls))
    output.add_token_merges(
        [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    )
    output.add_chat_template(settings["chat_template"])

    # llama.cpp pairs neighbouring dimensions of a head for rotation, so the two halves are zipped.
    size = config["hidden_size"] // config["num_attention_heads"]
    zipped = np.arange(size).reshape(2, -1).T.ravel()
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in tensors(folder / "model.safetensors"):
        if "q_proj" in name or "k_proj" in name:
            values = values[(np.arange(0, len(values), size)[:, None] + zipped).ravel()]
        output.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    output.write_header_to_file()
    output.write_kv_data_to_file()
    output.write_tensors_to_file()
    output.close()
