"""The recipes that need a model, each as a user would run it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import ADDS, ROOT, SMALL, SUBTRACTS, TEST, program

RECIPES = ROOT / "examples/recipes"


@pytest.fixture(autouse=True)
def small_model(monkeypatch, tmp_path):
    monkeypatch.setenv("CALIBREV_MODEL", SMALL)
    monkeypatch.setenv("CALIBREV_RECORD", str(tmp_path / "record.db"))


def recipe(name, *words):
    return subprocess.check_output([sys.executable, RECIPES / name, *words], text=True)


def commit(folder):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init", "--quiet"], ["add", "."], [*author, "commit", "--quiet", "--message=A change"]):
        subprocess.run(["git", *words], cwd=folder, check=True)


def test_the_repair_loop_fixes_a_bug_in_twenty_lines(project):
    assert "+    return a + b" in recipe("revise_and_test.py", "m.py", TEST)
    assert len((RECIPES / "revise_and_test.py").read_text().splitlines()) <= 20


def test_patches_are_ranked_and_their_tests_are_learnt_from(project, tmp_path):
    versions = {str(tmp_path / "right.py"): ADDS, str(tmp_path / "wrong.py"): ADDS.replace("+", "<<")}
    for name, text in versions.items():
        Path(name).write_text(text)
    first, second = (
        [row.split("\t") for row in recipe("rank_patches.py", "m.py", TEST, *versions).splitlines()] for _ in "12"
    )
    assert {name: result == "passed" for _, _, result, name in first} == dict(zip(versions, [True, False], strict=True))
    assert first[0][0] >= first[1][0] and (first[0][1], second[0][1]) == ("0 verdicts", "2 verdicts")


def test_the_workflows_pass_actionlint():
    subprocess.run([program("actionlint"), RECIPES / "pull-request.yml", *ROOT.glob(".github/workflows/*")], check=True)


@pytest.mark.parametrize(("least", "status"), [("", 0), ("0.999", 1)])
def test_the_pull_request_check_writes_its_summary(project, tmp_path, least, status):
    commit(project)
    Path("m.py").write_text(ADDS)
    commit(project)
    step = yaml.safe_load((RECIPES / "pull-request.yml").read_text())["jobs"]["score"]["steps"][-1]
    summary = tmp_path / "summary.md"
    variables = dict.fromkeys(step["env"], "$(touch title)") | {"CALIBREV_MIN_CONFIDENCE": least}
    variables |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}
    assert subprocess.call(["bash", "-eo", "pipefail", "-c", step["run"]], env=os.environ | variables) == status
    assert "add" in summary.read_text() and not Path("title").exists()


def test_the_hook_scores_what_is_staged(project, tmp_path, monkeypatch):
    hooks = tmp_path / "hooks"
    hooks.mkdir()
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    commit(hooks)
    revision = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=hooks, text=True).strip()
    entry = {"repo": str(hooks), "rev": revision, "hooks": [{"id": "calibrev", "args": ["--min-confidence=0.999"]}]}
    Path(".pre-commit-config.yaml").write_text(yaml.dump({"repos": [entry]}))
    commit(project)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    subprocess.run(["pre-commit", "run", "--all-files"], check=True)
    Path("m.py").write_text(ADDS)
    subprocess.run(["git", "add", "m.py"], check=True)
    Path("m.py").write_text(SUBTRACTS + "# Not staged.\n")
    done = subprocess.run(["pre-commit", "run"], capture_output=True, text=True)
    assert done.returncode == 1 and "m.py:1:2  add" in done.stdout and "is under 0.999" in done.stdout
