"""Running a project's tests on a text that nobody has read."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _native, waiting
from .options import ProjectOptions, StrPath, as_flags, require_known
from .results import from_json
from .subject import text_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Verdict:
    """How the tests ended. It is true if they passed."""

    passed: bool
    result: str
    """`passed`, or how else they ended, such as `skips tests`."""
    failure: str | None
    """The first failure, as `repair` tells the model of it."""

    def __bool__(self) -> bool:
        return self.passed


def run_tests(test: str, file: StrPath, text: StrPath | None = None, **options: Unpack[ProjectOptions]) -> Verdict:
    """Runs the shell command `test` in a confined copy of the project, with `text` in place of the `file`'s own."""
    require_known(options, ProjectOptions)
    flags, code = list(as_flags({"test": test, **options})), None if text is None else text_of(text)
    return from_json(Verdict, json.loads(waiting.wait(lambda stop: _native.run_tests(file, code, flags, stop))))
