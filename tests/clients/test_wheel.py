"""The wheel that `scripts/test` has built."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from conftest import ADDS, SMALL, SUBTRACTS, TEST


def wheel():
    (path,) = Path(os.environ["WHEELS"]).glob("*.whl")
    return path


def test_it_is_for_the_stable_abi_and_holds_the_engine_once():
    large = [one.filename for one in zipfile.ZipFile(wheel()).infolist() if one.file_size > 5e6]
    assert "-abi3-" in wheel().name and large == ["calibrev/_native.abi3.so"]


def test_its_command_runs_in_a_fresh_environment_without_the_others(project, tmp_path):
    fresh = tmp_path / "fresh"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", fresh], check=True)
    install = ["--python", fresh / "bin/python", "install", "--quiet", "--no-deps", "--no-index", wheel()]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    command = [fresh / "bin/calibrev", "repair", "--test", TEST, "-i", "`add` must return a + b.", "--model", SMALL]
    assert subprocess.call([*command, "--attempts=0"]) == 2 and Path("m.py").read_text() == SUBTRACTS
    assert subprocess.call([*command, "--write"]) == 0 and Path("m.py").read_text() == ADDS


def test_the_stubs_match_the_module(tmp_path):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "calibrev._native"], cwd=tmp_path, check=True)


def test_a_type_checker_knows_the_results(tmp_path):
    program = "import calibrev\nn: int = calibrev.Reviser(threads='2').revise('a').best.confidence\n"
    done = subprocess.run([sys.executable, "-m", "mypy", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert '"threads"' in done.stdout and '"float | None"' in done.stdout and "Found 2 errors" in done.stdout
