"""Logs how each test of pytest or unittest ends, at once, since the process may not last. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable
from importlib import machinery, util
from typing import Any

import calibrev_notes

# Set while a runner is at work. A runner that its tests start is a part of them, and is not logged.
RUNNING = "CALIBREV_RUNNER"
TESTED_FILE = os.environ.get("CALIBREV_TESTED_FILE")
# The runner is to go on after a failure, whatever the command says.
IS_WHOLE_RUN = "CALIBREV_WHOLE_RUN" in os.environ
# Runners report errors before failures, so the first of each may be the one that a model is told of.
quoted: set[str] = set()


def log(event: str, names: Iterable[str] = ("",)) -> None:
    calibrev_notes.note("".join(f"{event} {name!a}\n" if name else f"{event}\n" for name in names))


def load(name: str, folder: str) -> Any:
    """By its path, since the tests may have changed `sys.path`."""
    spec: Any = machinery.PathFinder.find_spec(name, [folder])
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def names_in(variable: str) -> set[str]:
    if variable not in os.environ:
        return set()
    with open(os.environ[variable], encoding="utf-8") as file:
        return set(json.load(file))


TRACE = load("calibrev_trace", os.environ["CALIBREV_TRACE"]) if "CALIBREV_TRACE" in os.environ else None
# The tests to run, if others are to be left out. Any run may have some that are always left out.
ONLY, IGNORED = names_in("CALIBREV_ONLY"), names_in("CALIBREV_IGNORED")
IS_ARRANGED = bool(TRACE or ONLY or IGNORED)


def arranged(tests: list[Any], name: Callable[[Any], str], module: Callable[[Any], Any]) -> list[Any]:
    """A trace may be cut short, so it takes the failing tests first, and then their neighbours."""
    tests = [test for test in tests if ascii(name(test))[1:-1] not in IGNORED]
    if TRACE:
        modules = {module(test) for test in tests if ascii(name(test)) in TRACE.FAILING}
        return sorted(tests, key=lambda test: (ascii(name(test)) not in TRACE.FAILING, module(test) not in modules))
    return [test for test in tests if ascii(name(test)) in ONLY] or tests


def log_source(kind: str, trace: Any) -> None:
    if kind in quoted or trace is None:
        return
    quoted.add(kind)
    try:
        module = load("calibrev_source", os.path.dirname(__file__))
        calibrev_notes.note(f"source-of-{kind} {json.dumps(module.statements(trace))}\n")
    except Exception:
        # A test may have no source, or have replaced what reads it. Its outcome must not depend on that.
        calibrev_notes.note(f"source-of-{kind} []\n")


def begin() -> bool:
    """Whether this runner is the outermost."""
    if RUNNING in os.environ:
        return False
    os.environ[RUNNING] = "1"
    log("begin")
    calibrev_notes.note_runner()
    return True


def end() -> None:
    os.environ.pop(RUNNING, None)
    log("end")


def arose_in_file(error: BaseException | None) -> bool:
    trace = error.__traceback__ if error else None
    while trace and trace.tb_frame.f_code.co_filename != TESTED_FILE:
        trace = trace.tb_next
    return trace is not None


class Session:
    """The plugin for one run of pytest."""

    def __init__(self) -> None:
        self.outcomes: dict[str, str] = {}
        self.dodging: set[str] = set()
        self.trace: Any = None

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            log("broken", [report.nodeid])
        elif report.skipped:
            is_dodged = report.longrepr[0] == TESTED_FILE or calibrev_notes.failed_to_import()
            log("dodged" if is_dodged else "skipped", [report.nodeid])

    def pytest_collection_finish(self, session: Any) -> None:
        if IS_ARRANGED:
            session.items[:] = arranged(session.items, lambda item: item.nodeid, lambda item: item.location[0])
        log("planned", [item.nodeid for item in session.items])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.outcomes[nodeid] = "started"
        log("started", [nodeid])

    def pytest_runtest_setup(self, item: Any) -> None:
        if TRACE:
            TRACE.start(item.nodeid, getattr(item, "module", None) if hasattr(item, "function") else None)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        self.trace = call.excinfo.tb if call.excinfo else None
        # A test that is marked as expected to fail may well fail within the file.
        if call.excinfo and call.excinfo.typename in ("Skipped", "XFailed", "SkipTest"):
            skip = call.excinfo.value
            if arose_in_file(skip) or arose_in_file(skip.__context__) or calibrev_notes.failed_to_import():
                self.dodging.add(item.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = report.nodeid
        is_subtest = hasattr(report, "context")
        trace, self.trace = self.trace, None
        if TRACE and (report.failed or (not is_subtest and (report.skipped or report.when == "call"))):
            TRACE.end(report.passed, trace)
        if report.failed:
            self.outcomes[name] = "failed"
            log_source("failure" if report.when == "call" else "error", trace)
        elif self.outcomes.get(name) != "failed" and not is_subtest:
            if report.skipped:
                self.outcomes[name] = "dodged" if name in self.dodging else "skipped"
            elif report.passed and report.when == "call":
                self.outcomes[name] = "passed"
        if report.when == "teardown" or report.failed:
            log(self.outcomes.get(name, "started"), [name])

    def pytest_unconfigure(self) -> None:
        end()


def other_plugins() -> list[str]:
    return [name for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name not in ("", __name__)]


def offer_to_pytest() -> None:
    """Only in this process: another might not find this module, and pytest would refuse to start."""
    if RUNNING not in os.environ:
        os.environ["PYTEST_PLUGINS"] = ",".join([*other_plugins(), __name__])


def pytest_configure(config: Any) -> None:
    os.environ["PYTEST_PLUGINS"] = ",".join(other_plugins())
    if begin():
        config.pluginmanager.register(Session())
        config.add_cleanup(offer_to_pytest)
        if IS_WHOLE_RUN:
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True
        if IS_ARRANGED:
            # The workers of pytest-xdist are not watched.
            config.option.dist, config.option.tx, config.option.numprocesses = "no", [], 0
            files = [os.path.join(config.rootdir, name) for name in IGNORED if name.endswith(".py")]
            config.option.ignore = [*(config.option.ignore or []), *files]


def log_unittest(event: str, tests: Iterable[Any]) -> None:
    for test in tests:
        # These stand for an import or a class's set-up.
        if type(test).__name__ not in ("_FailedTest", "_ErrorHolder"):
            log(event, [getattr(test, "test_case", test).id()])
        elif event == "failed":
            log("broken", [test.id()])


def flattened(suite: Any) -> list[Any]:
    return [test for part in suite for test in flattened(part)] if isinstance(suite, Iterable) else [suite]


def watch_unittest(module: Any) -> None:
    run = module.TextTestRunner.run
    start_test = module.result.TestResult.startTest
    add_success = module.result.TestResult.addSuccess
    started: list[Any] = []
    results: list[Any] = []

    def start_watched(result: Any, test: Any) -> None:
        if results == [None]:
            results[0] = result
        if results and result is results[0]:
            started.append(test)
            log_unittest("started", [test])
            if TRACE:
                TRACE.start(test.id(), sys.modules.get(type(test).__module__))
        start_test(result, test)

    def add_success_watched(result: Any, test: Any) -> None:
        if TRACE and results and result is results[0]:
            TRACE.end(True)
        add_success(result, test)

    def watch_failures(method: str) -> None:
        add = getattr(module.result.TestResult, method)

        def add_watched(result: Any, *details: Any, **named: Any) -> None:
            error = named.get("err", details[-1] if details else None)
            if results and result is results[0] and isinstance(error, tuple):
                kind, _, trace = error
                if TRACE:
                    TRACE.end(False, trace)
                log_source("failure" if issubclass(kind, AssertionError) else "error", trace)
            add(result, *details, **named)

        setattr(module.result.TestResult, method, add_watched)

    def run_watched(runner: Any, suite: Any) -> Any:
        if results or not begin():
            return run(runner, suite)
        # The first result to start a test is this runner's own.
        results.append(None)
        runner.failfast = runner.failfast and not IS_WHOLE_RUN
        if IS_ARRANGED and isinstance(suite, Iterable):
            tests = arranged(flattened(suite), lambda test: test.id(), lambda test: type(test).__module__)
            suite = sys.modules["unittest"].TestSuite(tests)
        result = run(runner, suite)
        log_unittest("passed", started)
        skipped = [test for test, _ in result.skipped + result.expectedFailures]
        log_unittest("skipped", [test for test in skipped if not hasattr(test, "test_case")])
        log_unittest("failed", [test for test, _ in result.failures + result.errors])
        started.clear()
        results.clear()
        end()
        return result

    for method in ("addError", "addFailure", "addSubTest"):
        watch_failures(method)
    module.TextTestRunner.run = run_watched
    module.result.TestResult.startTest = start_watched
    module.result.TestResult.addSuccess = add_success_watched
