"""Logs the lines of one file that a test command executes. Python loads it as `sitecustomize`, and pytest as a plugin.

Each event is written at once, since a test that never ends is killed. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import atexit
import dis
import functools
import importlib.machinery
import importlib.util
import inspect
import json
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

TARGET = os.environ["CALIBREV_TRACED"] = os.path.realpath(os.environ["CALIBREV_TRACED"])
LOG = os.open(os.path.join(os.path.dirname(__file__), "log"), os.O_WRONLY | os.O_APPEND)
seen: set[int] = set()


def log(event: str, *details: object) -> None:
    os.write(LOG, f"{os.getpid()} {event} {' '.join(map(str, details))}\n".encode())


def log_executable(code: CodeType) -> None:
    lines = {line for _, line in dis.findlinestarts(code) if line}
    if code.co_flags & inspect.CO_OPTIMIZED:
        log("function", *(lines - {code.co_firstlineno}))
    else:
        log("module", *lines)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            log_executable(constant)


@functools.lru_cache(maxsize=None)
def is_target(filename: str) -> bool:
    return os.path.realpath(filename) == TARGET


def on_line(frame: FrameType, event: str, _: Any) -> Any:
    if event == "line" and frame.f_lineno not in seen:
        seen.add(frame.f_lineno)
        log("line", frame.f_lineno)
    return on_line


def on_call(frame: FrameType, _event: str, _: Any) -> Any:
    if not is_target(frame.f_code.co_filename):
        return None
    if frame.f_code.co_name == "<module>":
        log_executable(frame.f_code)
    return on_line


def check_tracing() -> None:
    """Another tracer, or an overflow of the stack, displaces ours."""
    if sys.gettrace() is not on_call:
        log("displaced")
        sys.settrace(on_call)


def pytest_configure(config: Any) -> None:
    config.option.maxfail = 0


def pytest_runtest_logstart(nodeid: str) -> None:
    check_tracing()
    seen.clear()
    log("start", json.dumps(nodeid))


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        log(report.outcome)


def run_shadowed_sitecustomize() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


run_shadowed_sitecustomize()
atexit.register(check_tracing)
threading.settrace(on_call)
sys.settrace(on_call)
