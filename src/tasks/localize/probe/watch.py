"""What the instrumented code calls. It notes how each check fares in the running test, and never raises."""

from __future__ import annotations

import ast
import contextlib
import sys
from typing import Any, Callable, Dict, NamedTuple

from .anchors import Site
from .claims import AT_HAND, RESULT, Claim
from .constraints import Constraint
from .interpreter import Interpreter, Scope, within
from .outline import Outline
from .values import FLAT, Copier, Fuel, OutOfFuel, shown

MOST_VALUES = 8
# Keeping any other kind of value alive could put off its finaliser.
KEPT = FLAT | {str, bytes, list, tuple, dict, set, frozenset}

# By variable. Each reads it in the program's own scope, and only if the claim gets that far.
Readers = Dict[str, Callable[[], Any]]


class Check(NamedTuple):
    number: int
    constraint: Constraint
    site: Site


class Call:
    """What is remembered of one call of a function."""

    def __init__(self) -> None:
        self.version: dict[str, int] = {}
        self.earlier: dict[tuple[str, int], Any] = {}
        # Copies that were taken on entry. An error in taking one is raised where it is needed.
        self.copiers: list[Copier] = []
        self.arguments: dict[str, Any] = {}
        self.snapshots: dict[int, dict[str, Any] | Exception] = {}


class Watch:
    def __init__(self, outline: Outline, checks: list[Check]) -> None:
        self.outline, self.checks = outline, checks
        # A check is on while a test runs, until it is violated or out of fuel.
        self.on = [False] * len(checks)
        self.findings: dict[tuple[int, int], dict[str, Any]] = {}
        self.fuel: dict[int, Fuel] = {}
        self.argument_fuel = Fuel()
        self.calls: dict[int, Call] = {}
        # `None` once a write was missed, since a read could then be blamed for it.
        self.written: dict[Any, Any] | None = {}

    def start(self) -> None:
        self.fuel = {check.number: Fuel() for check in self.checks}
        self.argument_fuel = Fuel()
        self.on, self.findings, self.written = [True] * len(self.checks), {}, {}

    def finish(self) -> list[dict[str, Any]]:
        self.on, self.calls = [False] * len(self.checks), {}
        return [{"constraint": number, "line": line, **found} for (number, line), found in self.findings.items()]

    def enter(self) -> None:
        self.calls[id(sys._getframe(1))] = Call()

    def keep_argument(self, readers: Readers) -> None:
        call = self.calls.setdefault(id(sys._getframe(1)), Call())
        call.copiers.append(Copier(self.argument_fuel))
        for name, read in readers.items():
            try:
                call.arguments[name] = call.copiers[-1].copy(read())
            except Exception as error:
                call.arguments[name] = error.with_traceback(None)

    def assign(self, version: int, readers: Readers) -> None:
        call = self.calls.setdefault(id(sys._getframe(1)), Call())
        for name, read in readers.items():
            try:
                value = read()
            except NameError:
                continue
            call.version[name] = version
            if type(value) in KEPT:
                call.earlier[name, version] = value

    def snapshot(self, index: int, readers: Readers) -> None:
        number, constraint, _ = self.checks[index]
        frame = sys._getframe(1)
        call = self.calls.setdefault(id(frame), Call())
        try:
            interpreter = Interpreter(self.outline, frame.f_code.co_filename, self.fuel[number])
            call.copiers.append(interpreter.copier)
            taken = (evaluate(interpreter, claim, call, readers, {}) for claim in constraint.at_entry())
            if next(taken):
                call.snapshots[number] = dict(zip(constraint.snapshots, taken))
        except Exception as error:
            call.snapshots[number] = error.with_traceback(None)

    def check(self, index: int, readers: Readers, result: Any = None) -> Any:
        if not self.on[index]:
            return result
        check, frame = self.checks[index], sys._getframe(1)
        call, only_for = self.calls.get(id(frame)) or Call(), check.site.only_for
        if only_for and call.version.get(only_for[0], 0) != only_for[1]:
            return result
        try:
            interpreter = Interpreter(self.outline, frame.f_code.co_filename, self.fuel[check.number])
            for copier in call.copiers:
                interpreter.copier.originals.update(copier.originals)
            values = self.violation(check, interpreter, call, readers, result)
            found: dict[str, Any] = {"state": "held"} if values is None else {"state": "violated", "values": values}
        except Exception as error:
            found = {"state": "errored", "error": f"{type(error).__name__}: {error}"[:200]}
            has_held = any(key[0] == check.number and own["state"] != "errored" for key, own in self.findings.items())
            if check.constraint.role in ("WRITE", "KILL") and (has_held or isinstance(error, OutOfFuel)):
                self.written = None
            if isinstance(error, OutOfFuel):
                self.on[index] = False
                found = {"state": "cut_short" if has_held else "errored", "error": str(error)}
        self.note(index, found)
        return result

    def note(self, index: int, found: dict[str, Any]) -> None:
        check = self.checks[index]
        key, order = (check.number, check.site.line), ["held", "cut_short", "errored", "violated"]
        if key not in self.findings or order.index(found["state"]) > order.index(self.findings[key]["state"]):
            self.findings[key] = found
        if found["state"] == "violated":
            self.on[index] = False

    def violation(
        self, check: Check, interpreter: Interpreter, call: Call, readers: Readers, result: Any
    ) -> list[tuple[str, str]] | None:
        """The values that contradict the constraint, if any do."""
        constraint, snapshots = check.constraint, call.snapshots.get(check.number)
        if isinstance(snapshots, Exception):
            raise snapshots
        if constraint.guard and snapshots is None:
            return None
        given = dict(snapshots or {})
        if any(claim.reads_result for claim in constraint.claims):
            given[RESULT] = interpreter.copier.copy(result)
        first, *rest = [evaluate(interpreter, claim, call, readers, given) for claim in constraint.claims]
        if not constraint.role:
            return None if first else evidence(constraint.claims[0], interpreter)
        interpreter.fuel.weigh([first, rest])
        if self.written is None:
            raise LookupError("an earlier write could not be followed")
        if constraint.role == "WRITE":
            self.written[first] = rest[0]
        elif constraint.role == "KILL":
            self.written.pop(first, None)
        elif self.written.get(first, rest[0]) != rest[0]:
            return [("key", shown(first)), ("written", shown(self.written[first])), ("read", shown(rest[0]))]
        return None


def evaluate(interpreter: Interpreter, claim: Claim, call: Call, readers: Readers, given: dict[str, Any]) -> Any:
    def read(name: str) -> Any:
        variable, version = claim.names[name]
        if version == 0 and variable in call.arguments:
            if isinstance(call.arguments[variable], Exception):
                raise call.arguments[variable]
            return call.arguments[variable]
        # A version that has not been assigned, or is the latest, is the variable as it stands.
        if call.version.get(variable) != version and (variable, version) in call.earlier:
            return interpreter.copier.copy(call.earlier[variable, version or 0])
        try:
            return interpreter.copier.copy(readers[variable]())
        except NameError:
            if variable not in AT_HAND:
                raise NameError(f"`{variable}` has no value here") from None
            return interpreter.copier.copy(AT_HAND[variable])

    scope: Scope = within(read, given)
    # Decimal arithmetic sets flags in the program's context.
    with sys.modules["decimal"].localcontext() if "decimal" in sys.modules else contextlib.nullcontext():
        return interpreter.value(claim.tree, scope)


def evidence(claim: Claim, interpreter: Interpreter) -> list[tuple[str, str]]:
    """The sides of each comparison, and then the variables."""
    nodes = list(ast.walk(claim.tree))
    sides = [side for node in nodes if isinstance(node, ast.Compare) for side in [node.left, *node.comparators]]
    owners = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    owners |= {id(node.value) for node in nodes if isinstance(node, ast.Attribute) and id(node) not in owners}
    variables = [node for node in nodes if isinstance(node, (ast.Name, ast.Attribute)) and id(node) not in owners]
    values = {}
    for node in [*sides, *variables]:
        text = ast.get_source_segment(claim.source, node)
        if text and node in interpreter.seen and not isinstance(node, ast.Constant):
            values[text] = shown(interpreter.seen[node])
    return [(text, value) for text, value in values.items() if text != value][:MOST_VALUES]
