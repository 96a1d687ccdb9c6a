"""Imports in `src/` run one way: between wings, and between files."""

import graphlib
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
USE = re.compile(r"^\s*(pub(?:\([a-z ]+\))? )?use ([^;]+);", re.MULTILINE)
# What each wing may import. docs/architecture.md gives the reasons.
WINGS = {
    "support": set(),
    "calibration": {"support"},
    "engine": {"support"},
    "edit": {"support"},
    "verify": {"support", "edit"},
    "search": {"support", "calibration", "engine", "edit", "verify"},
    "tasks": {"support", "calibration", "engine", "edit", "verify", "search"},
    "front": {"support", "calibration", "engine", "edit", "verify", "search", "tasks"},
    "server": {"support", "calibration", "engine", "edit", "search", "tasks", "front"},
    "cli": set(),
}


def expand(tree):
    """`a::{b, c::{d, e}}` as its three paths."""
    innermost = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if not innermost:
        return [path.split(" as ")[0].strip().removesuffix("::self") for path in tree.split(",") if path.strip()]
    members = ",".join(innermost[1] + member.strip() for member in innermost[2].split(",") if member.strip())
    return expand(tree[: innermost.start()] + members + tree[innermost.end() :])


class Crate:
    def __init__(self, root, files):
        self.texts = {}
        self.names = {}
        for file in files:
            parts = file.relative_to(root).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
            code = re.split(r"#\[cfg\(test\)\]\s*mod tests \{", file.read_text())[0]
            self.texts[module] = re.sub(r"^\s*//.*|#\[cfg\(test\)\]\n[^\n]*;", "", code, flags=re.MULTILINE)
            self.names[module] = file.relative_to(SOURCE).as_posix()

    def home(self, module, path):
        """The module that defines what `path` names in `module`. None for another crate's."""
        first, *rest = path
        if first in ("crate", "super", "self"):
            module = {"crate": (), "super": module[:-1], "self": module}[first]
        elif (*module, first) in self.texts:
            module = (*module, first)
        else:
            return None
        while rest and (rest[0] == "super" or (*module, rest[0]) in self.texts):
            step = rest.pop(0)
            module = module[:-1] if step == "super" else (*module, step)
        imported = [path for _, tree in USE.findall(self.texts[module]) for path in expand(tree)]
        passed_on = [path.split("::") for path in imported if rest and path.split("::")[-1] == rest[0]]
        return self.home(module, passed_on[0] + rest[1:]) if passed_on else module

    def imports(self, module):
        body = USE.sub("", self.texts[module])
        paths = re.findall(r"(?<![\w:])\w+(?:::\w+)+", body)
        for is_public, tree in USE.findall(self.texts[module]):
            # A name that is only passed on is no use of it.
            paths += [path for path in expand(tree) if not is_public or re.search(rf"\b{path.split('::')[-1]}\b", body)]
        homes = {self.home(module, path.split("::")) for path in paths}
        return {self.names[home] for home in homes - {None, module}}


@pytest.fixture(scope="module")
def graph():
    files = [
        file
        for file in SOURCE.rglob("*.rs")
        if not {"tests", "tests.rs", "testing.rs"} & set(file.parts[len(SOURCE.parts) :])
    ]
    crate = Crate(SOURCE, [file for file in files if file != SOURCE / "main.rs"])
    return {crate.names[module]: crate.imports(module) for module in crate.texts}


def test_imports_are_followed_to_the_file_that_defines_them(graph):
    assert "edit/source/text.rs" in graph["edit/reply/excerpt.rs"]


def test_each_wing_imports_only_what_it_may_know(graph):
    wing = lambda file: file.split("/")[0]  # noqa: E731
    pairs = [(file, other) for file, others in graph.items() if file != "lib.rs" for other in others]
    assert [pair for pair in pairs if wing(pair[1]) not in WINGS[wing(pair[0])] | {wing(pair[0])}] == []


def test_no_files_import_each_other(graph):
    left = {file: set(others) for file, others in graph.items()}
    cycles = []
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
            break
        except graphlib.CycleError as error:
            cycle = error.args[1]
            cycles.append(" <- ".join(cycle))
            left[cycle[1]].remove(cycle[0])
    assert not cycles, "\n".join(sorted(cycles))
