"""`--upstream` and GGUF files against a real llama-server, with the same weights as our own engine."""

import contextlib
import json
import math
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from conftest import ROOT, SMALL, program
from small_gguf import export

# An open request, so that samples differ.
CODE = 'names = ["Ann"]\n'
INSTRUCTION = "Add two more names."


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
def llama_server(model, *flags):
    binary = program("llama-server")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = subprocess.Popen(
        [binary, "-m", model, "--port", str(port), "-c", "2048", "--alias", "small", *flags], stderr=subprocess.DEVNULL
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
def test_llama_cpp_reads_the_gguf_fixtures_as_we_do(family, tmp_path):
    """We wrote those files ourselves, so this is what ties them to the format."""
    # With any weights but floats, llama.cpp rounds its activations, and differently on each kind of CPU.
    stored, floats = ROOT / "tests/fixtures" / family["model"], tmp_path / "floats.gguf"
    subprocess.run([program("llama-quantize"), "--allow-requantize", stored, floats, "F32"], check=True)
    with llama_server(floats, "--flash-attn", "off", "-ctk", "f32", "-ctv", "f32") as address:
        assert post(address, "tokenize", {"content": family["text"]})["tokens"] == family["exchange"]
        theirs = list(first_logprobs(address, family["exchange"][:-40], family["exchange"][-40:]))
    assert theirs == pytest.approx(family["logprobs"][:8], abs=1e-4)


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
