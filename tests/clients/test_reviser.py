"""`calibrev.Reviser` with the real small model: in this process, and through a sidecar."""

import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import calibrev
import psutil
import pytest
from conftest import ADDS, SMALL, SUBTRACTS, TEST, serving

INSTRUCTION = "`add` must return a + b."


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("sidecar"), "--model", SMALL, "--api-key", "key", "--store", "s.db") as url:
        yield url


@pytest.fixture(params=["engine", "sidecar"])
def reviser(request, tmp_path):
    where = {"model": SMALL}
    if request.param == "sidecar":
        where = {"sidecar": request.getfixturevalue("sidecar"), "api_key": "key"}
    return calibrev.Reviser(**where, workload=str(tmp_path))


def test_it_answers_as_the_command_does_and_streams_the_same(reviser, project):
    words = ["calibrev", "revise", "m.py", "-i", INSTRUCTION, "--candidates=3", "--tokens", "--json", "--model", SMALL]
    expected = json.loads(subprocess.check_output(words))["revisions"]
    outcome = reviser.revise(Path("m.py"), INSTRUCTION, candidates=3)
    for ours, theirs in zip(pickle.loads(pickle.dumps(outcome)), expected, strict=True):
        assert (ours.diff, ours.confidence, ours.scores) == (theirs["diff"], theirs["confidence"], theirs["scores"])
        assert [token.logprob for token in ours.tokens] == [token["logprob"] for token in theirs["tokens"]]
    streamed = reviser.stream(Path("m.py"), INSTRUCTION, candidates=3)
    assert [one.text for one in streamed] == [one.text for one in sorted(outcome, key=lambda one: one.rank)]


def test_feedback_lowers_the_next_confidence(reviser):
    def score(text):
        return reviser.score(SUBTRACTS, text, language="python", function="add")

    before = score(ADDS)
    reviser.feedback(score(ADDS.replace("+", "*")), False)
    after = score(ADDS)
    assert (before.verdicts, after.verdicts) == (0, 1) and after.confidence < before.confidence
    assert after.range[0] < after.confidence < after.range[1]


def test_it_repairs_a_project_and_saves_only_when_asked(reviser, project):
    repair = reviser.repair(TEST, instruction=INSTRUCTION)
    assert (repair.status, repair.file, repair.function) == ("fixed", "m.py", "add")
    assert repair.attempts[-1].result == "passed" and repair.fix.confidence_after_tests > repair.fix.confidence
    assert Path("m.py").read_text() == SUBTRACTS
    other = shutil.copytree(project, project.parent / "other")
    os.chdir(other)
    repair.save()
    assert calibrev.run_tests(TEST, project / "m.py", project=project) and (other / "m.py").read_text() == SUBTRACTS
    reviser.feedback(repair.fix, True)


def test_a_verdict_goes_to_the_project_of_its_file(project, tmp_path):
    other = shutil.copytree(project, tmp_path / "other")
    subprocess.run(["git", "init", "--quiet", other], check=True)
    reviser = calibrev.Reviser(SMALL, record=tmp_path / "record.db")
    reviser.feedback(reviser.score(other / "m.py", ADDS), False)
    assert [reviser.score(folder / "m.py", ADDS).verdicts for folder in (project, other)] == [0, 1]


def test_an_upstream_writes(sidecar):
    best = calibrev.Reviser(upstream=sidecar, upstream_key="key").revise(SUBTRACTS, INSTRUCTION, language="python").best
    assert "a + b" in best.text and best.tokens[0].attention is None


def test_errors_name_their_cause(reviser, project):
    for cause, call in [
        ("names a file", lambda: reviser.revise("m.py")),
        ("names a file", lambda: reviser.score(SUBTRACTS, "src/mistyped.py")),
        ("is a diff", lambda: reviser.score(SUBTRACTS, "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b\n")),
        ("absent.py", lambda: reviser.revise(Path("absent.py"))),
        ("`candidates` is 0", lambda: reviser.revise(SUBTRACTS, candidates=0)),
        ("sub", lambda: list(reviser.stream(Path("m.py"), function="sub"))),
        ("9", lambda: reviser.revise(SUBTRACTS, lines=(2, 9))),
    ]:
        with pytest.raises(calibrev.InputError, match=cause):
            call()
    with pytest.raises(calibrev.CheckError, match="no-such-runner"):
        reviser.repair("no-such-runner", "m.py")


def test_settings_are_checked(sidecar):
    with pytest.raises(TypeError, match="did you mean 'threads'"):
        calibrev.Reviser(thread=1)
    with pytest.raises(calibrev.InputError, match="threads"):
        calibrev.Reviser(threads=0)
    with pytest.raises(calibrev.ModelError, match="absent"):
        calibrev.Reviser("./absent")
    with pytest.raises(calibrev.InputError, match="key"):
        calibrev.Reviser(sidecar=sidecar, api_key="wrong").revise(SUBTRACTS)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    with pytest.raises(calibrev.TemporaryError, match="no sidecar answers"):
        calibrev.Reviser(sidecar=f"http://127.0.0.1:{port}").revise(SUBTRACTS)


def test_tests_are_confined_and_an_early_exit_is_no_pass(project, monkeypatch):
    assert not calibrev.run_tests(TEST, "m.py") and calibrev.run_tests(TEST, "m.py", ADDS)
    assert not calibrev.run_tests(TEST, "m.py", "import os\nos._exit(0)\n")
    assert not calibrev.run_tests(TEST, "m.py", "def (")
    monkeypatch.setenv("CALIBREV_NO_SANDBOX", "true")
    calibrev.run_tests(TEST, "m.py", f"open({str(project / 'm.py')!r}, 'w')\n", no_sandbox=False)
    assert Path("m.py").read_text() == SUBTRACTS


def test_a_stream_works_ahead_until_it_is_left():
    """With the GIL held, this thread could not see a revision arrive while the next is written."""
    reviser = calibrev.Reviser(SMALL)
    idle = len(calibrev.waiting._idle)
    stream = reviser.stream(SUBTRACTS, INSTRUCTION, candidates=64)
    next(stream)
    assert len(calibrev.waiting._idle) == idle - 1
    stream.close()
    assert len(calibrev.waiting._idle) == idle


@pytest.mark.parametrize("is_command", [False, True])
def test_ctrl_c_ends_a_repair_and_its_tests(project, is_command):
    seconds = str(600 + is_command)
    script = f"""
import calibrev, psutil
try:
    calibrev.Reviser({SMALL!r}).repair("sleep 600", "m.py", timeout=600)
except KeyboardInterrupt:
    exit(7 + sum(child.name() == "sleep" for child in psutil.Process().children(recursive=True)))
"""
    words = (
        ["-m", "calibrev", "repair", "m.py", f"--test=sleep {seconds}", "--timeout=600"]
        if is_command
        else ["-c", script]
    )
    job = psutil.Popen(
        [sys.executable, *words],
        env=os.environ | {"CALIBREV_MODEL": SMALL},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(own.info["cmdline"] == ["sleep", seconds] for own in psutil.process_iter(["cmdline"])):
        assert job.poll() is None
        time.sleep(0.05)
    job.send_signal(signal.SIGINT)
    assert job.wait(60) == (-signal.SIGINT if is_command else 7)


def test_a_revision_shows_as_a_shaded_diff_in_which_code_stays_text():
    code = 'def tag():\n\treturn "<b>"\n'
    shown = calibrev.Reviser(SMALL).score(code, code.replace("<b>", "<img>"), language="python")._repr_html_()
    assert "<img" not in shown and ">img</span>" in shown and "\t<span" in shown
