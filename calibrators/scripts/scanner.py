"""Bandit's findings, with `assert` left out and `# nosec` ignored."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Finding = dict[str, Any]


def scan(files: list[Path]) -> dict[Path, list[Finding]]:
    command = [sys.executable, "-m", "bandit", "--quiet", "--format", "json", "--ignore-nosec", "--skip", "B101"]
    report = subprocess.run([*command, *files], capture_output=True, text=True)
    if not report.stdout:
        raise RuntimeError(f"Bandit did not run: {report.stderr}")
    found = defaultdict(list)
    # With many files, a progress bar precedes the report.
    for finding in json.loads(report.stdout[report.stdout.index("{") :])["results"]:
        found[Path(finding["filename"])].append(finding)
    return found
