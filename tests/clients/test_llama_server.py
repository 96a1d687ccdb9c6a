"""`--upstream` and GGUF files against a real llama-server, with the same weights as our own engine."""

import contextlib
import json
import math
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import gguf
import numpy as np
import pytest
from conftest import ROOT, SMALL, program
from huggingface_hub import snapshot_download

# An open request, so that samples differ.
CODE = 'names = ["Ann"]\n'
INSTRUCTION = "Add three more names."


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


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    model = tmp_path_factory.mktemp("llama") / "small.gguf"
    export(model)
    yield model
    model.unlink()


@pytest.fixture(scope="module")
def upstream(small):
    with llama_server(small) as address:
        yield address


@contextlib.contextmanager
def llama_server(model):
    binary = program("llama-server")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = subprocess.Popen(
        [binary, "-m", model, "--port", str(port), "-c", "2048", "--alias", "small"], stderr=subprocess.DEVNULL
    )
    try:
        while True:
            assert server.poll() is None
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
                break
            except urllib.error.URLError:
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def calibrev(folder, upstream, *arguments):
    run = subprocess.run(
        ["calibrev", *arguments, "--upstream", upstream, "--max-tokens", "64", "--json"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return json.loads(run.stdout)


def test_revise_run_and_repair(tmp_path, upstream):
    (tmp_path / "n.py").write_text(CODE)
    result = calibrev(tmp_path, upstream, "revise", "n.py", "-i", INSTRUCTION, "--candidates", "2", "--tokens")
    assert result["model"] == "small" and len({revision["text"] for revision in result["revisions"]}) == 2
    for revision in result["revisions"]:
        assert "".join(token["text"] for token in revision["tokens"]).strip() == revision["text"].strip()
        assert revision["scores"]["min"] == pytest.approx(
            math.exp(min(token["logprob"] for token in revision["tokens"]))
        )

    progress = calibrev(
        tmp_path, upstream, "run", ROOT / "examples/cases.jsonl", "--shard", "0/12", "-o", "traces.jsonl"
    )
    assert progress["checks_passed"] + progress["checks_failed"] == 1

    flags = ["-i", INSTRUCTION, "--test", "grep -q , n.py", "--time-limit", "120", "--write"]
    repair = calibrev(tmp_path, upstream, "repair", "n.py", *flags)
    assert (tmp_path / "n.py").read_text() == repair["fix"]["text"] != CODE


def test_its_probabilities_are_ours_whatever_the_temperature(upstream, url):
    def likeliest(base, temperature):
        messages = [{"role": "user", "content": "Name a colour."}]
        body = {"messages": messages, "max_tokens": 1, "temperature": temperature, "logprobs": True, "top_logprobs": 3}
        headers = {"Content-Type": "application/json", "Authorization": "Bearer sesame"}
        answer = json.load(
            urllib.request.urlopen(
                urllib.request.Request(f"{base}/v1/chat/completions", json.dumps(body).encode(), headers)
            )
        )
        return {one["token"]: one["logprob"] for one in answer["choices"][0]["logprobs"]["content"][0]["top_logprobs"]}

    for temperature in [0, 0.8]:
        assert likeliest(upstream, temperature) == pytest.approx(likeliest(url, 0), abs=0.02)


def post(address, route, body):
    request = urllib.request.Request(f"{address}/{route}", json.dumps(body).encode())
    return json.load(urllib.request.urlopen(request))


def first_logprobs(address, prompt, reply):
    """What llama-server gives each of the reply's first tokens, if that is among its likeliest."""
    for index, token in enumerate(reply[:8]):
        body = {"prompt": prompt + reply[:index], "n_predict": 1, "n_probs": 400, "logit_bias": [[",", 100]]}
        (step,) = post(address, "completion", body)["completion_probabilities"]
        yield next(one["logprob"] for one in step["top_logprobs"] if one["id"] == token)


FAMILIES = json.loads((ROOT / "tests/fixtures/families/expected.json").read_text())


@pytest.mark.parametrize("family", [one for one in FAMILIES if ".gguf" in one["model"]], ids=lambda one: one["model"])
def test_llama_cpp_reads_the_gguf_fixtures_as_we_do(family):
    """We wrote those files ourselves, so this is what ties them to the format. llama.cpp rounds its activations."""
    with llama_server(ROOT / "tests/fixtures" / family["model"]) as address:
        assert post(address, "tokenize", {"content": family["text"]})["tokens"] == family["exchange"]
        theirs = list(first_logprobs(address, family["exchange"][:-40], family["exchange"][-40:]))
    assert theirs == pytest.approx(family["logprobs"][:8], abs=0.2)


def test_a_real_model_is_the_same_from_gguf_and_close_to_llama_cpp_when_quantized(tmp_path, small):
    def revise(model):
        command = ["calibrev", "revise", "n.py", "-i", INSTRUCTION, "--allow-unchanged", "--tokens", "--json"]
        run = subprocess.run([*command, "--model", model, "--max-tokens", "24"], cwd=tmp_path, capture_output=True)
        assert run.returncode == 0, run.stderr
        result = json.loads(run.stdout)
        return result["prompt_ids"], result["revisions"][0]["tokens"]

    (tmp_path / "n.py").write_text(CODE)
    assert revise(small) == revise(SMALL)

    quantized = tmp_path / "small-q4_k_m.gguf"
    subprocess.run([program("llama-quantize"), small, quantized, "Q4_K_M"], check=True, capture_output=True)
    prompt, tokens = revise(quantized)
    with llama_server(quantized) as address:
        theirs = list(first_logprobs(address, prompt, [token["id"] for token in tokens]))
    assert theirs == pytest.approx([token["logprob"] for token in tokens[:8]], abs=0.2)
