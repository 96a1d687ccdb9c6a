"""Loaded by every Python that a test command starts. It leads imports into the project's copy, and watches for runners.

It runs at each start, so it imports little.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery, util

import calibrev_notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ORIGINAL = os.environ.get("CALIBREV_COPIED_FROM", "")
COPY = os.environ.get("CALIBREV_COPIED_TO", "")
# What the copy only links to, such as a virtual environment.
LINKED = tuple(os.path.join(path, "") for path in os.environ.get("CALIBREV_LINKED", "").split("\n") if path)
IMPORT_ROOTS = [path for path in os.environ.get("CALIBREV_IMPORT_ROOTS", "").split("\n") if path]
TESTED_MODULE = os.path.splitext(os.path.basename(calibrev_notes.TESTED_FILE or ""))[0]


def in_copy(path: str) -> str:
    if not ORIGINAL or not os.path.isabs(path):
        return path
    for spelling in (path, os.path.realpath(path)):
        folder = os.path.join(os.path.normpath(spelling), "")
        if folder.startswith((*LINKED, COPY + os.sep)):
            break
        if folder.startswith(ORIGINAL + os.sep):
            return COPY + folder[len(ORIGINAL) : -1]
    return path


def watch_unittest(spec: Any) -> None:
    execute = spec.loader.exec_module

    def execute_and_watch(module: Any) -> None:
        execute(module)
        load_outcomes().watch_unittest(module)

    spec.loader.exec_module = execute_and_watch


def load_outcomes() -> Any:
    """By its path, since the tests may have changed `sys.path`."""
    name = "calibrev_outcomes"
    if name not in sys.modules:
        spec: Any = machinery.PathFinder.find_spec(name, [os.path.dirname(__file__)])
        sys.modules[name] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class Finder:
    """Asks the other finders. An editable install's knows the original's path, however it came by it."""

    def __init__(self) -> None:
        self.sought: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "pytest":
            load_outcomes().offer_to_pytest()
        is_watched = name == "unittest.runner"
        if name in self.sought or not (ORIGINAL or is_watched or name == TESTED_MODULE):
            return None
        self.sought.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.sought.discard(name)
        if spec and spec.has_location and spec.origin and calibrev_notes.is_tested(in_copy(spec.origin)):
            calibrev_notes.note_loading(name)
        if spec and is_watched and isinstance(spec.loader, machinery.SourceFileLoader):
            watch_unittest(spec)
        elif spec and spec.has_location and spec.origin and in_copy(spec.origin) != spec.origin:
            folders = spec.submodule_search_locations and [*map(in_copy, spec.submodule_search_locations)]
            return util.spec_from_file_location(name, in_copy(spec.origin), submodule_search_locations=folders)
        return spec


def lead_into_copy() -> None:
    sys.path[:] = map(in_copy, sys.path)
    # Ahead of an installed release of the same package, and behind the standard library.
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    installed = (index for index, path in enumerate(sys.path) if path.endswith(("site-packages", "dist-packages")))
    start = next((index for index in installed if sys.path[index] not in given), len(sys.path))
    sys.path[start:start] = IMPORT_ROOTS


def run_shadowed_sitecustomize() -> None:
    later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        spec.loader.exec_module(util.module_from_spec(spec))


lead_into_copy()
calibrev_notes.watch()
sys.meta_path.insert(0, Finder())
run_shadowed_sitecustomize()
