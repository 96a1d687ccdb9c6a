"""The pytest plugin: reads its job, and logs what it finds as JSON Lines. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import ast
import builtins
import importlib.machinery
import inspect
import json
import os
import textwrap
from collections.abc import Iterator
from typing import Any

import pytest

from .clock import Clock
from .outline import Outline, is_docstring
from .values import Copier, Fuel, shown

FOLDER = os.path.dirname(os.path.dirname(__file__))
with open(os.path.join(FOLDER, "job.json"), encoding="utf-8") as job_file:
    JOB = json.load(job_file)
LOG = os.open(os.path.join(FOLDER, "log"), os.O_WRONLY | os.O_APPEND)


def log(event: str, **fields: Any) -> None:
    os.write(LOG, (json.dumps({event: fields}, ensure_ascii=False) + "\n").encode(errors="replace"))


def read_outline() -> Outline:
    try:
        with open(JOB["target"], "rb") as file:
            source = file.read()
        # Some faults, such as a `return` outside a function, only show in compiling.
        compile(source, JOB["target"], "exec", dont_inherit=True)
        return Outline(ast.parse(source))
    except SyntaxError as error:
        log("syntax_error", line=error.lineno or 1, reason=error.msg)
        os._exit(1)


def install(outline: Outline) -> Any:
    """From here on, importing the file gives its instrumented code."""
    from .claims import Rejected
    from .constraints import Constraint
    from .instrument import WATCH, Instrumenter
    from .watch import Check, Watch

    checks = []
    placements: list[dict[str, Any]] = []
    for number, entry in enumerate(JOB["constraints"]):
        try:
            constraint = Constraint(entry, JOB["function"], outline)
        except Exception as reason:
            placements.append({"rejected": str(reason) if isinstance(reason, Rejected) else repr(reason)[:200]})
        else:
            checks += [Check(number, constraint, site) for site in constraint.sites]
            placements.append({"region": constraint.region, "lines": sorted({site.line for site in constraint.sites})})
    log("placed", placements=placements)
    tree, watch = Instrumenter(checks).rewritten(outline.tree), Watch(outline, checks)
    setattr(builtins, WATCH, watch)
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def get_instrumented(self: Any, name: str) -> Any:
        if os.path.realpath(self.path) != JOB["target"]:
            return get_code(self, name)
        log("instrumented")
        return compile(tree, self.path, "exec", dont_inherit=True)

    loader.get_code = get_instrumented
    return watch


def source_of(item: Any) -> str:
    """A test's statements, without its name and docstring."""
    try:
        source = textwrap.dedent(inspect.getsource(item.function))
        function: Any = ast.parse(source).body[0]
        first = next(statement for statement in function.body if not is_docstring(statement))
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        given = [f"{name} = {shown(Copier(Fuel()).copy(value))}" for name, value in parameters.items()]
    except Exception:
        return ""
    return "\n".join([*given, textwrap.dedent("\n".join(source.splitlines()[first.lineno - 1 :]))])


OUTLINE = read_outline() if JOB["surveys"] or JOB["constraints"] else None
if OUTLINE and JOB["surveys"]:
    log("outline", functions=OUTLINE.describe())
WATCH = install(OUTLINE) if OUTLINE and JOB["constraints"] else None
CLOCK = Clock(JOB["seconds"], JOB["endless"])
reports: list[Any] = []


def pytest_configure(config: Any) -> None:
    config.option.maxfail = 0


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        causes = [line[1:].strip() for line in str(report.longrepr).splitlines() if line.startswith("E ")]
        log("import_failed", name=report.nodeid, reason=causes[-1] if causes else str(report.longrepr)[-300:])


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    reports.clear()
    if WATCH:
        WATCH.start()
    yield
    failed = next((report for report in reports if report.failed), None)
    crash = getattr(getattr(failed, "longrepr", None), "reprcrash", None)
    is_endless = failed and item.nodeid in CLOCK.endless
    skipped = any(report.skipped for report in reports)
    log(
        "test",
        name=item.nodeid,
        outcome="endless" if is_endless else "failed" if failed else "skipped" if skipped else "passed",
        message=(crash.message.splitlines() or [""])[0] if crash else "",
        source=source_of(item) if JOB["surveys"] else "",
        findings=WATCH.finish() if WATCH else [],
    )
    if is_endless and JOB["stops_at_endless"]:
        item.session.shouldfail = "a test does not end"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item: Any) -> Iterator[None]:
    yield from CLOCK.limiting(item.nodeid)


pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup


def pytest_runtest_logreport(report: Any) -> None:
    reports.append(report)


def pytest_sessionfinish(exitstatus: int) -> None:
    log("finished", whole=exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED))
