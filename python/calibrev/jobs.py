"""Labelling a data set, to fit a calibrator on."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

from . import _native, waiting
from .options import StrPath
from .results import from_json


@dataclass(frozen=True)
class RunSummary:
    """`cases` is of this shard, `resumed` were there already, and the other counts are of rows."""

    cases: int
    resumed: int
    changed: int
    checks_passed: int
    checks_failed: int
    unlabelled: int
    failed: list[str]
    """For each case that gave no revision, its id and the reason."""
    warnings: list[str]


def run(cases: StrPath | Sequence[StrPath], output: StrPath, *flags: str) -> RunSummary:
    """`calibrev run` with these `flags`, in this process. Call it again to resume. It executes model-written code."""
    files = [cases] if isinstance(cases, str | os.PathLike) else cases
    words = [f"--output={os.fspath(output)}", *flags, "--", *(os.fspath(file) for file in files)]
    return from_json(RunSummary, json.loads(waiting.wait(lambda interrupt: _native.run(words, interrupt))))
