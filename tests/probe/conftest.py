"""Runs the plugin's parts in this process. `src/tasks/localize/tests.rs` runs it whole."""

import ast
import builtins
import sys
import textwrap
from pathlib import Path

import pytest

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "src/tasks/localize"))

from probe.constraints import Constraint  # noqa: E402
from probe.instrument import WATCH, Instrumenter  # noqa: E402
from probe.outline import Outline  # noqa: E402
from probe.watch import Check, Watch  # noqa: E402


class Program:
    """`code` counts its lines from the first that is not empty."""

    def __init__(self, monkeypatch, code, entries, function="f"):
        outline = Outline(ast.parse(textwrap.dedent(code).lstrip("\n")))
        constraints = [Constraint(entry, function, outline) for entry in entries]
        checks = [Check(number, one, site) for number, one in enumerate(constraints) for site in one.sites]
        self.watch, self.names = Watch(outline, checks), {"__name__": __name__}
        monkeypatch.setattr(builtins, WATCH, self.watch, raising=False)
        exec(compile(Instrumenter(checks).rewritten(outline.tree), "program.py", "exec"), self.names)

    def run(self, call):
        """The call's value, and the state of the checks by line."""
        self.watch.start()
        value = eval(call, self.names)
        self.findings = self.watch.finish()
        return value, {found["line"]: found["state"] for found in self.findings}


@pytest.fixture
def program(monkeypatch):
    def make(code, expr, region="LINE", function="f", **anchor):
        entry = {"instrument": {"region": region, "anchor": anchor}, "spec": {"expr": expr}}
        return Program(monkeypatch, code, expr if isinstance(expr, list) else [entry], function)

    return make
