"""Logs the project's lines that each test runs. The witness calls it, with the failing tests first."""

from __future__ import annotations

import functools
import inspect
import json
import os
import sys
import threading
import time
import traceback
from typing import Any

ROOT = os.path.join(os.environ["CALIBREV_COPIED_TO"], "")
FOLDER = os.path.dirname(__file__)
with open(os.path.join(FOLDER, "plan"), encoding="utf-8") as file:
    PLAN = json.load(file)
# In a survey, every test is followed as closely as a failing one.
FAILING = set(PLAN["failing"])
# A test that never ended is stopped after this long.
SECONDS_FOR_UNFINISHED = 2
# The passing tests that are left after this long would add little.
SECONDS_FOR_PASSING = 20
# Tests may replace these.
now, open_file, write, close = time.monotonic, os.open, os.write, os.close
# By the id of each function's code that a failing test ran: that code, its file, and those lines.
suspects: dict[int, tuple[Any, str, set[int]]] = {}
passing_starts: list[float] = []


class Unfinished(BaseException):
    pass


@functools.lru_cache(maxsize=None)
def in_project(filename: str) -> str:
    path = os.path.realpath(filename)
    return path[len(ROOT) :] if path.startswith(ROOT) and not filename.startswith("<") else ""


def log(test: Failing | Passing, is_failing: bool, lines: dict[str, set[int]], frames: Any = ()) -> None:
    entry = {"name": test.name, "file": test.file, "is_failing": is_failing, "lines": lines, "traceback": frames}
    file = open_file(os.path.join(FOLDER, "log"), os.O_WRONLY | os.O_APPEND)
    write(file, json.dumps(entry, default=list).encode() + b"\n")
    close(file)


class Failing:
    def __init__(self, name: str, file: str) -> None:
        self.name = name
        self.file = file
        self.deadline = now() + SECONDS_FOR_UNFINISHED if ascii(name) == PLAN["unfinished"] else None
        self.lines: dict[str, set[int]] = {}

    def on_call(self, frame: Any, _event: str, _: Any) -> Any:
        code = frame.f_code
        file = in_project(code.co_filename)
        if not file or not code.co_flags & inspect.CO_OPTIMIZED:
            return None
        suspects.setdefault(id(code), (code, file, set()))
        return self.on_event

    def on_event(self, frame: Any, event: str, _: Any) -> Any:
        if event == "line" and frame.f_lineno:
            _, file, lines = suspects[id(frame.f_code)]
            lines.add(frame.f_lineno)
            self.lines.setdefault(file, set()).add(frame.f_lineno)
            if self.deadline and now() > self.deadline:
                raise Unfinished
        return self.on_event

    def end(self, has_passed: bool, trace: Any) -> None:
        frames = [(in_project(frame.f_code.co_filename), line or 0) for frame, line in traceback.walk_tb(trace)]
        # A thread that the test left running may still add lines.
        log(self, True, dict(self.lines), [frame for frame in reversed(frames) if frame[0]])


class Passing:
    """It watches only the suspects' lines, and a function only until it has run them all."""

    def __init__(self, name: str, file: str) -> None:
        self.name = name
        self.file = file
        self.unseen: dict[int, set[int]] = {}

    def on_call(self, frame: Any, _event: str, _: Any) -> Any:
        key = id(frame.f_code)
        if key not in suspects:
            return None
        if key not in self.unseen:
            self.unseen[key] = set(suspects[key][2])
        return self.on_event if self.unseen[key] else None

    def on_event(self, frame: Any, event: str, _: Any) -> Any:
        if event == "line":
            self.unseen[id(frame.f_code)].discard(frame.f_lineno)
        return self.on_event

    def end(self, has_passed: bool, _: Any) -> None:
        lines: dict[str, set[int]] = {}
        for key, unseen in list(self.unseen.items()):
            _, file, wanted = suspects[key]
            lines.setdefault(file, set()).update(wanted - unseen)
        if has_passed:
            log(self, False, lines)


running: list[Failing | Passing] = []


def start(name: str, module: Any) -> None:
    """A doctest has no `module` of tests."""
    is_failing = PLAN["is_survey"] or ascii(name) in FAILING
    if not is_failing:
        passing_starts.append(now())
        if passing_starts[-1] - passing_starts[0] > SECONDS_FOR_PASSING:
            # Runners take this for a request to clean up and stop.
            raise KeyboardInterrupt
    running[:] = [(Failing if is_failing else Passing)(name, in_project(getattr(module, "__file__", None) or "<none>"))]
    threading.settrace(running[0].on_call)
    sys.settrace(running[0].on_call)


def end(has_passed: bool, trace: Any = None) -> None:
    """Only a test's first ending counts."""
    sys.settrace(None)
    if running:
        running.pop().end(has_passed, trace)
