"""A pytest plugin that writes down which lines of one file each test runs. It runs in the project's own Python."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import pytest

FILE = os.path.abspath(os.environ["TRACED_FILE"])
lines: set[int] = set()


def trace(frame: FrameType, _event: str, _argument: Any) -> Any:
    if frame.f_code.co_filename != FILE:
        return None
    lines.add(frame.f_lineno)
    return trace


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call() -> Iterator[None]:
    lines.clear()
    sys.settrace(trace)
    yield
    sys.settrace(None)


def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if call.when == "call":
        frames = call.excinfo.traceback if call.excinfo else []
        traceback = [frame.lineno + 1 for frame in frames if str(frame.path) == FILE]
        test = {"name": item.nodeid, "fails": bool(call.excinfo), "lines": sorted(lines), "traceback": traceback}
        with open(os.environ["TRACED_TESTS"], "a") as file:
            print(json.dumps(test), file=file)
