"""A file's functions and statements, and what each statement binds, reads and calls."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
LOG_LEVELS = ("debug", "info", "warning", "error", "exception", "critical")


def blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly within it, in source order."""
    for _, value in ast.iter_fields(statement):
        if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
            yield value
        elif isinstance(value, list):
            yield from (clause.body for clause in value if type(clause).__name__ in ("ExceptHandler", "match_case"))


def statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those of one scope, in source order."""
    for statement in block:
        yield statement
        if not isinstance(statement, SCOPES):
            for inner in blocks(statement):
                yield from statements(inner)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """What a statement evaluates itself: for a compound one, its header."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt) and type(child).__name__ not in ("ExceptHandler", "match_case"):
            yield child
            yield from own_nodes(child)


def bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.AnnAssign) and statement.value is None:
        return []
    nodes = list(own_nodes(statement))
    private = {id(name) for node in nodes if isinstance(node, ast.comprehension) for name in ast.walk(node.target)}
    names = [node for node in nodes if isinstance(node, ast.Name) and id(node) not in private]
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def dotted(node: ast.AST) -> str:
    """`self.items` for `self.items[0]`, and nothing for what has no name."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return dotted(node.value) if isinstance(node, ast.Subscript) else getattr(node, "id", "")


def mentioned(statement: ast.stmt, context: type) -> set[str]:
    """The variables and attributes that it loads, or stores into."""
    names = {dotted(node) for node in own_nodes(statement) if isinstance(getattr(node, "ctx", None), context)}
    return names | {dotted(statement.target)} if isinstance(statement, ast.AugAssign) else names


def called(statement: ast.stmt) -> list[str]:
    return [dotted(node.func) for node in own_nodes(statement) if isinstance(node, ast.Call)]


def last_line(statement: ast.stmt) -> int:
    """For a compound statement, that of its header."""
    if not any(blocks(statement)):
        return statement.end_lineno or statement.lineno
    return max([statement.lineno, *(getattr(node, "end_lineno", 0) for node in own_nodes(statement))])


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def is_logging(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
        return False
    owner, _, method = dotted(statement.value.func).rpartition(".")
    return "log" in owner.lower() and method in LOG_LEVELS


class Function:
    def __init__(self, node: ast.FunctionDef | ast.AsyncFunctionDef, name: str) -> None:
        self.node, self.name = node, name
        self.lines = range(min(part.lineno for part in [node, *node.decorator_list]), (node.end_lineno or 0) + 1)
        self.statements = [statement for statement in statements(node.body) if not is_docstring(statement)]
        self.parameters = [part.arg for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)]

    def assignments(self, name: str) -> list[ast.stmt]:
        return [statement for statement in self.statements if name in bound(statement)]


class Outline:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.functions = [function for function in functions(tree.body, "") if function.statements]

    def named(self, name: str) -> list[Function]:
        exact = [function for function in self.functions if function.name == name]
        return exact or [function for function in self.functions if function.name.endswith(f".{name}")]

    def holding(self, line: int) -> Function | None:
        """The innermost."""
        return next((function for function in reversed(self.functions) if line in function.lines), None)

    @functools.cached_property
    def names(self) -> set[str] | None:
        """Every name that the file binds anywhere, unless `import *` hides some."""
        names: set[str] = set()
        for node in ast.walk(self.tree):
            fields = (getattr(node, field, None) for field in ("id", "arg", "name", "asname"))
            names.update(field.split(".")[0] for field in fields if isinstance(field, str))
        return None if "*" in names else names

    def describe(self) -> list[dict[str, Any]]:
        constants = {name for statement in statements(self.tree.body) for name in bound(statement)}
        return [describe(function, constants | self.enclosing_variables(function)) for function in self.functions]

    def enclosing_variables(self, function: Function) -> set[str]:
        outer = [other for other in self.functions if function.name.startswith(f"{other.name}.")]
        assigned = {name for other in outer for statement in other.statements for name in bound(statement)}
        return assigned.union(*(other.parameters for other in outer))


def functions(block: list[ast.stmt], scope: str) -> Iterator[Function]:
    for statement in statements(block):
        if isinstance(statement, FUNCTIONS):
            yield Function(statement, scope + statement.name)
        if isinstance(statement, SCOPES):
            yield from functions(statement.body, f"{scope}{statement.name}.")


def describe(function: Function, outer: set[str]) -> dict[str, Any]:
    nodes = [node for statement in function.statements for node in own_nodes(statement)]
    methods = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute) and id(node) not in methods}
    return {
        "name": function.name,
        "line": function.lines[0],
        "end_line": function.lines[-1],
        "given": function.parameters + sorted(outer & {dotted(node) for node in nodes}),
        "attributes": sorted(name for name in attributes if not name.endswith("__")),
        "statements": [
            {"line": one.lineno, "end_line": last_line(one), "kind": kind(one), "binds": bound(one)}
            for one in function.statements
        ],
    }


def kind(statement: ast.stmt) -> str:
    inert = (*SCOPES, ast.Pass, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.Try)
    if isinstance(statement, inert) or is_logging(statement):
        return "inert"
    return {ast.Return: "return", ast.If: "if"}.get(type(statement), "other")
