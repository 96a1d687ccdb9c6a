import json
import os
import subprocess
import sys
import time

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
        """A shard that has written some of its rows."""
        for child in job.children(recursive=True):
            try:
                words = child.cmdline()
                if words[:2] == ["calibrev", "run"] and os.path.getsize(words[words.index("-o") + 1]):
                    return child
            except (psutil.Error, OSError):
                continue

    while not (shard := midway()):
        assert job.poll() is None
        time.sleep(0.05)
    shard.parent().kill()
    assert job.wait() == 0

    subprocess.run(
        ["calibrev", "run", cases, "-o", "single.jsonl", *flags], cwd=tmp_path, check=True, capture_output=True
    )
    assert (tmp_path / "out/traces.jsonl").read_text() == (tmp_path / "single.jsonl").read_text()
    assert json.loads((tmp_path / "out/calibrator.json").read_text())["cross_validation"]["n"] > 12


@pytest.mark.parametrize(("status", "runs"), [(3, 2), (2, 1)])
def test_the_ray_job_retries_only_a_fault_that_may_pass(tmp_path, status, runs):
    """The first run ends with `status`. A later one writes a row only if it finds the file to resume."""
    (tmp_path / "calibrev").write_text(f"""#!/bin/sh
[ "$1" = fit ] && exit
echo >> {tmp_path}/runs
[ -e "$4" ] && echo '{{"id": 1}}' > "$4" && exit
touch "$4"
exit {status}
""")
    (tmp_path / "calibrev").chmod(0o755)
    command = [sys.executable, ROOT / "deploy/ray_job.py", ROOT / "examples/cases.jsonl", "-o", "out", "--shards", "1"]
    path = f"{tmp_path}:{os.environ['PATH']}"
    environment = {**os.environ, "RAY_ADDRESS": "local", "RAY_USAGE_STATS_ENABLED": "0", "PATH": path}
    job = subprocess.run([*command, "--cpus", "1"], cwd=tmp_path, env=environment, capture_output=True)
    assert (job.returncode == 0, (tmp_path / "runs").read_text().count("\n")) == (status == 3, runs), job.stderr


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
