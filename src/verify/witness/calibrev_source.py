"""The part of a failing test's source without which its failing line makes no sense."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import reprlib
import traceback
from collections.abc import Iterator
from typing import Any

import calibrev_notes

MOST_LINES = 14
# Their `repr` is the same on every run, as a prompt must be.
PLAIN = (type(None), bool, int, float, str, bytes, list, tuple, dict)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
CHECK = re.compile(r"(with )?(\w+\.)?(assert|raises\b|warns\b)")

brief = reprlib.Repr()
brief.maxstring = brief.maxother = 100
brief.maxlist = brief.maxtuple = brief.maxdict = 12


def variables(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each attribute of `self` counts as a variable of its own."""
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and part.id != "self":
            yield part.id, part
        elif isinstance(part, ast.Attribute) and getattr(part.value, "id", "") == "self":
            yield f"self.{part.attr}", part


def names(node: ast.AST, context: type = object) -> set[str]:
    return {name for name, part in variables(node) if isinstance(getattr(part, "ctx", None), context)}


def calls(node: ast.AST) -> list[ast.Call]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Call)]


def blocks(statement: Any) -> list[list[Any]]:
    if isinstance(statement, DEFINITIONS):
        return []
    own = [getattr(statement, field, []) for field in ("body", "orelse", "finalbody")]
    clauses = [*getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    return [block for block in own + [clause.body for clause in clauses] if block]


def span(statement: Any) -> range:
    decorators = getattr(statement, "decorator_list", [])
    return range(min(part.lineno for part in [statement, *decorators]), statement.end_lineno + 1)


def header(statement: Any) -> range:
    return range(statement.lineno, max(blocks(statement)[0][0].lineno, statement.lineno + 1))


class Test:
    """A function of a test's file, stopped at a line. Lines are counted within `self.lines`, from 1."""

    def __init__(self, frame: Any, line: int) -> None:
        lines, first = inspect.getsourcelines(frame.f_code)
        # A method is indented, and removing that would alter its strings.
        self.lines = ["if 1:\n" if lines[0][0].isspace() else "\n", *lines]
        self.line = line - first + 2
        self.frame = frame
        function: Any = next(node for node in ast.walk(ast.parse("".join(self.lines))) if isinstance(node, DEFINITIONS))
        self.margin = function.body[0].col_offset
        self.given = {argument.arg for argument in ast.walk(function.args) if isinstance(argument, ast.arg)}
        # What ran before the failing statement, each with whether it also encloses that.
        self.earlier: list[tuple[Any, bool]] = []
        block = function.body
        while block:
            place = next(place for place, statement in enumerate(block) if self.line <= statement.end_lineno)
            self.earlier += [(statement, False) for statement in block[:place]] + [(block[place], True)]
            holders = (own for own in blocks(block[place]) if own[0].lineno <= self.line <= own[-1].end_lineno)
            block = next(holders, None)
        self.failing = self.earlier.pop()[0]

    def is_check(self, statement: Any) -> bool:
        return bool(CHECK.match(self.lines[statement.lineno - 1].lstrip()))

    def bears_on(self, statement: Any, needed: set[str]) -> bool:
        if isinstance(statement, DEFINITIONS):
            return statement.name in needed
        if self.is_check(statement) and not names(statement, ast.Store) & needed:
            # A call that a test repeats, such as `stack.pop()`, changes something.
            repeated = {ast.dump(call) for call in calls(self.failing)}
            return any(ast.dump(call) in repeated and names(call) & needed for call in calls(statement))
        if isinstance(statement, ast.Assign):
            return any(names(target) & needed for target in statement.targets)
        return bool(names(statement) & needed)

    def own_variables(self, node: ast.AST) -> set[str]:
        code = self.frame.f_code
        bound = {name for statement, _ in self.earlier for name in names(statement, ast.Store)}
        defined = {statement.name for statement, _ in self.earlier if isinstance(statement, DEFINITIONS)}
        return names(node, ast.Load) & {*bound, *defined, *self.given, *code.co_freevars}

    def calls_the_code(self) -> bool:
        callees = (getattr(call.func, "id", None) or getattr(call.func, "attr", "") for call in calls(self.failing))
        return any(not hasattr(builtins, name) and not name.startswith("assert") for name in callees)

    def source(self) -> list[str] | None:
        """`None` if the failing line tells all by itself."""
        is_whole = not blocks(self.failing) or isinstance(self.failing, (ast.With, ast.AsyncWith))
        own = span(self.failing) if is_whole else header(self.failing)
        shown = set(own[:MOST_LINES]) | {self.line}
        needed = self.own_variables(self.failing)
        varying = set(self.given)
        has_setup = False
        for statement, encloses in reversed(self.earlier):
            if encloses:
                shown.update(header(statement))
                heads = [part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)]
                needed.update(*map(self.own_variables, heads))
                varying.update(*(names(head, ast.Store) for head in heads))
            elif self.bears_on(statement, needed):
                room = MOST_LINES - len(shown)
                if has_setup and len(span(statement)) > room:
                    break
                has_setup = True
                shown.update(span(statement)[: max(room, 1)])
                if isinstance(statement, ast.Assign):
                    needed -= names(statement, ast.Store)
                needed |= self.own_variables(statement)
        values = self.values(sorted(needed & varying))
        if not has_setup and len(own) == 1 and (self.calls_the_code() or not values):
            return None
        lines = [self.lines[line - 1].rstrip() for line in sorted(shown)]
        moved = [line[min(self.margin, len(line) - len(line.lstrip())) :] for line in lines]
        return ([f"# with {', '.join(values)}"] if values else []) + moved

    def values(self, variables: list[str]) -> list[str]:
        known = self.frame.f_locals
        return [f"{name} = {brief.repr(known[name])}" for name in variables if type(known.get(name, ...)) in PLAIN]


def statements(trace: Any) -> list[dict[str, Any]]:
    """For the test, and for the helper of its file in which it failed: the failing line, and what to tell for it."""
    frames = [(frame, line) for frame, line in traceback.walk_tb(trace) if not calibrev_notes.is_library(frame)]
    file = frames[0][0].f_code.co_filename
    # Where tests and code share a file, the later frames are the code's.
    helpers = [] if calibrev_notes.is_tested(file) else frames[1:]
    helpers = [(frame, line) for frame, line in helpers if frame.f_code.co_filename == file]
    tests = [Test(frame, line) for frame, line in frames[:1] + helpers[-1:] if frame.f_code.co_name.isidentifier()]
    told = [{"line": test.lines[test.line - 1].strip(), "source": test.source()} for test in tests]
    return [statement for statement in told if statement["source"]]
