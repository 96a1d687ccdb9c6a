import contextlib
import json
import os
import runpy
import subprocess
import sys
import time

import calibrev
import kubernetes_validate
import psutil
import pytest
import yaml
from conftest import ROOT, SMALL


def test_the_ray_job_loses_a_worker_and_still_gives_the_traces_of_a_single_run(tmp_path):
    cases, flags = ROOT / "examples/cases.jsonl", ["--model", SMALL, "--candidates", "2", "--no-text", "--timeout", "5"]
    command = [
        sys.executable,
        ROOT / "deploy/ray_job.py",
        cases,
        "-o",
        "out",
        "--shards",
        "5",
        "--cpus",
        "1",
        "--",
        *flags,
    ]
    environment = {**os.environ, "RAY_ADDRESS": "local", "RAY_USAGE_STATS_ENABLED": "0"}
    job = psutil.Popen(command, cwd=tmp_path, env=environment)

    def midway():
        """A worker that has written some of its rows."""
        for child in job.children(recursive=True):
            with contextlib.suppress(psutil.Error, OSError):
                if any(
                    file.path.endswith("/traces.jsonl") and os.path.getsize(file.path) for file in child.open_files()
                ):
                    return child

    while not (worker := midway()):
        assert job.poll() is None
        time.sleep(0.05)
    worker.kill()
    assert job.wait() == 0

    subprocess.run(
        ["calibrev", "run", cases, "-o", "single.jsonl", *flags], cwd=tmp_path, check=True, capture_output=True
    )
    assert (tmp_path / "out/traces.jsonl").read_text() == (tmp_path / "single.jsonl").read_text()
    assert json.loads((tmp_path / "out/calibrator.json").read_text())["cross_validation"]["n"] > 12


@pytest.mark.parametrize(("fault", "runs"), [(calibrev.TemporaryError, 2), (calibrev.InputError, 1)])
def test_the_ray_job_retries_only_a_fault_that_may_pass(monkeypatch, fault, runs):
    """The first run fails. A later one writes a row only if it finds the file to resume."""
    outputs = []

    def run(cases, output):
        outputs.append(output)
        if not output.exists():
            output.touch()
            raise fault()
        output.write_text("row")

    monkeypatch.setattr(calibrev, "run", run)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    run_shard = runpy.run_path(ROOT / "deploy/ray_job.py")["run_shard"]
    with contextlib.suppress(calibrev.InputError):
        assert run_shard([("cases.jsonl", b"")], []) == "row"
    assert len(outputs) == runs


def test_the_indexed_job_forgives_an_eviction_before_it_reads_the_exit_status():
    job, _ = yaml.safe_load_all((ROOT / "deploy/indexed-job.yaml").read_text())
    first, *others = job["spec"]["podFailurePolicy"]["rules"]
    assert (first["action"], first["onPodConditions"][0]["type"]) == ("Ignore", "DisruptionTarget")
    assert {rule["action"]: rule["onExitCodes"]["values"] for rule in others} == {"Count": [3], "FailJob": [2]}


@pytest.mark.parametrize("name", ["sidecar.yaml", "indexed-job.yaml"])
def test_a_manifest_fits_the_schema_and_its_flags_are_ours(name):
    first, *others = yaml.safe_load_all((ROOT / "deploy" / name).read_text())
    for manifest in [first, *others]:
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    pod = first["spec"]["template"]["spec"]
    arguments = [word.replace("$(SHARD)", "0") for word in pod.get("initContainers", pod["containers"])[0]["args"]]
    # It gets past the flags and stops at the model.
    run = subprocess.run(
        ["calibrev", *arguments], env={**os.environ, "CALIBREV_MODEL": "./absent"}, capture_output=True, text=True
    )
    assert run.stderr.startswith("error: model "), run.stderr


def test_the_example_client_repairs_a_file(tmp_path, url):
    (tmp_path / "m.py").write_text("def add(a, b):\n    return a - b\n")
    test = "(cat {}; echo 'assert add(2, 3) == 5') | python3"
    command = [sys.executable, ROOT / "examples/repair_loop.py", "m.py", test, "`add` must return a + b."]
    environment = {**os.environ, "CALIBREV_URL": url, "CALIBREV_API_KEY": "sesame"}
    assert "+    return a + b" in subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
