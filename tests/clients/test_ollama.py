"""`--upstream` and `import` against a real Ollama, whose tokens do not spell a character that they split."""

import json
import os
import socket
import subprocess
import time
import urllib.request

import pytest
from conftest import program
from small_gguf import export

CONTEXT = 512
GREETING = 'GREETING = "“Hello” ✓ 😊 你好"\n'
MODELFILE = '''FROM ./small.gguf
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
'''


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    binary = program("ollama")
    home = tmp_path_factory.mktemp("ollama")
    export(home / "small.gguf")
    (home / "Modelfile").write_text(MODELFILE)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        host = f"127.0.0.1:{spare.getsockname()[1]}"
    settings = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    place = {"env": os.environ | settings, "cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen([binary, "serve"], **place)
    try:
        while subprocess.run([binary, "list"], **place).returncode != 0:
            assert server.poll() is None
            time.sleep(0.2)
        subprocess.run([binary, "create", "small"], check=True, **place)
        (home / "small.gguf").unlink()
        yield f"http://{host}"
    finally:
        server.terminate()
        server.wait()


def revise(folder, ollama, code, *flags):
    (folder / "a.py").write_text(code)
    command = ["calibrev", "revise", "a.py", "--upstream", ollama, "--allow-unchanged", "--tokens", "--json", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_split_characters_stay_in_the_text_and_keep_their_scores(tmp_path, ollama):
    run = revise(tmp_path, ollama, GREETING + "\n\ndef step(n):\n    return n - 1\n", "--max-tokens", "80")
    (revision,) = json.loads(run.stdout)["revisions"]
    assert GREETING in revision["text"] and 0 < revision["scores"]["min"] < 1
    assert GREETING in b"".join(bytes(token["bytes"]) for token in revision["tokens"]).decode()


@pytest.mark.parametrize("lines", [66, 200])
def test_a_prompt_beyond_its_context_is_refused(tmp_path, ollama, lines):
    run = revise(tmp_path, ollama, "".join(f"v{line} = {line}\n" for line in range(lines)), "--max-tokens", "1")
    assert run.returncode == 2 and f"only {CONTEXT} tokens" in run.stderr


def test_its_stream_is_imported(tmp_path, ollama):
    messages = [{"role": "user", "content": "Repeat: ✓ 😊"}]
    body = {"model": "small", "messages": messages, "logprobs": True, "options": {"temperature": 0, "num_predict": 12}}
    stream = urllib.request.urlopen(f"{ollama}/api/chat", json.dumps(body).encode()).read()
    (tmp_path / "reply.jsonl").write_bytes(stream)
    subprocess.run(["calibrev", "import", "reply.jsonl", "-o", "traces.jsonl"], cwd=tmp_path, check=True)
    trace = json.loads((tmp_path / "traces.jsonl").read_text())
    text = "".join(json.loads(chunk)["message"]["content"] for chunk in stream.splitlines())
    assert trace["text"] == text and not text.isascii() and len(trace["logprobs"]) >= 10
