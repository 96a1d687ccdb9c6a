"""Logs what a verdict needs to know beside the tests' outcomes. Every Python loads it, so it imports little."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TESTED_FILE = os.environ.get("CALIBREV_TESTED_FILE")
LOG_FILE = os.environ.get("CALIBREV_OUTCOMES", os.devnull)
STANDARD_LIBRARY = os.path.dirname(os.__file__)
# Tests may replace these, and may close or count open files.
open_file, write, close, leave = os.open, os.write, os.close, sys.exit
# The names under which the tested file was imported.
tested_modules: set[str] = set()
unwatched: list[str] = []
# The script's frame and its position, if the last call of `sys.exit` would keep it from its assertions.
last_exit: list[tuple[Any, int]] = []


def note(lines: str) -> None:
    file = open_file(LOG_FILE, os.O_WRONLY | os.O_APPEND)
    write(file, lines.encode(errors="replace"))
    close(file)


def is_library(frame: Any) -> bool:
    file = frame.f_code.co_filename
    return file.startswith((STANDARD_LIBRARY, "<frozen")) or "-packages" + os.sep in file


def is_tested(file: str) -> bool:
    return os.path.abspath(file) == TESTED_FILE


def note_loading(name: str) -> None:
    tested_modules.add(name)
    if "CALIBREV_RUNNER" not in os.environ and not unwatched:
        unwatched.append(name)
        note("loaded\n")


def note_runner() -> None:
    """A runner may import the tested file before it begins."""
    if unwatched:
        unwatched.clear()
        note("watched\n")


def failed_to_import() -> bool:
    return any(name not in sys.modules for name in tested_modules)


def has_assertion_ahead(frame: Any) -> bool:
    try:
        with open(frame.f_code.co_filename, "rb") as file:
            return any(b"assert" in line for line in file.readlines()[frame.f_lineno - 1 :])
    except OSError:
        return False


def exit_watched(status: Any = None) -> Any:
    __tracebackhide__ = True
    last_exit.clear()
    if status in (None, 0) and "CALIBREV_RUNNER" not in os.environ:
        frames = []
        frame: Any = sys._getframe(1)
        while frame:
            frames += [] if is_library(frame) else [frame]
            frame = frame.f_back
        tested = [frame for frame in frames if is_tested(frame.f_code.co_filename)]
        callers = frames[frames.index(tested[-1]) + 1 :] if tested else []
        if callers and (tested[-1].f_code.co_name == "<module>" or any(map(has_assertion_ahead, callers))):
            last_exit.append((callers[-1], callers[-1].f_lasti))
    leave(status)


def note_ending() -> None:
    # A script that caught the exit has moved on since.
    lines = ["cut\n" for frame, position in last_exit if frame.f_lasti == position]
    folders = [folder for folder in sys.path if isinstance(folder, str) and not folder.endswith(".zip")]
    try:
        lines += [f"searched {os.path.abspath(folder)}\n" for folder in folders if not os.path.exists(folder or ".")]
        if lines:
            note("".join(lines))
    except OSError:
        pass


def watch_variables() -> None:
    with open(os.path.join(os.path.dirname(__file__), "withheld"), encoding="utf-8") as file:
        withheld = set(file.read().split())
    environment: Any = type(os.environ)
    look_up = environment.__getitem__

    def look_up_watched(variables: Any, name: Any) -> Any:
        __tracebackhide__ = True
        if name in withheld:
            frame: Any = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame = frame.f_back
            # Libraries look for their logins whether or not they need them.
            if not is_library(frame):
                withheld.discard(name)
                note(f"wanted {name}\n")
        return look_up(variables, name)

    if withheld:
        environment.__getitem__ = look_up_watched


def watch() -> None:
    if getattr(sys, "argv", None) and is_tested(sys.argv[0]):
        note_loading("__main__")
    watch_variables()
    sys.exit = exit_watched
    atexit.register(note_ending)
