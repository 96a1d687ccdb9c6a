"""Other people's clients and our Python package, against the built binary and wheel. `scripts/test` runs these."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TINY = str(ROOT / "tests/fixtures/tiny")
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SUBTRACTS, ADDS = (f"def add(a, b):\n    return a {sign} b\n" for sign in "-+")
TEST = "python3 -m pytest -q"


@contextlib.contextmanager
def serving(folder, *flags):
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(["calibrev", "serve", "--port", "0", *flags], stderr=output, cwd=folder)
    try:
        while not (lines := [line for line in log.read_text().splitlines() if '"listening"' in line]):
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        yield json.loads(lines[0])["url"]
    finally:
        server.kill()
        server.wait()


def program(name):
    """CI installs every program, so there a missing one is a failure."""
    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not on the PATH")
    return path


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "rows.csv").write_text("logprobs,correct\n-0.1,1\n-0.2,1\n-0.5,0\n-0.7,1\n-2,0\n-9,0\n")
    subprocess.run(["calibrev", "fit", "rows.csv", "-o", "mine.json"], cwd=folder, check=True, capture_output=True)
    with serving(
        folder, "--model", SMALL, "--api-key", "sesame", "--store", "store.db", "--calibrator", "mine.json"
    ) as url:
        yield url


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder in which one test fails."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "m.py").write_text(SUBTRACTS)
    (folder / "test_m.py").write_text("from m import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n")
    monkeypatch.chdir(folder)
    return folder
