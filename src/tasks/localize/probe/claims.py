"""Reads the expression of a constraint, and refuses whatever could import, do I/O or mutate."""

from __future__ import annotations

import ast
import builtins
import collections
import keyword
import math
import re
from typing import Any

from .outline import Function, Outline, is_logging, own_nodes
from .values import PURE

RESULT = "__cbfl_result"
IMPLIES = "implies"
LONGEST_CLAIM = 2000
# These need no import.
AT_HAND = {"math": math, "Counter": collections.Counter}

FUNCTION_NAMES = {function.__name__ for function in PURE} | {IMPLIES}
METHODS = frozenset(
    """bit_length casefold copy count difference endswith find get index intersection is_integer isalnum isalpha isdigit
    isdisjoint islower isspace issubset issuperset isupper items join keys lower lstrip partition replace rfind
    rpartition rsplit rstrip split splitlines startswith strip total_seconds union upper values""".split()
)
EXPRESSIONS = frozenset(
    """Attribute BinOp BoolOp Call Compare Constant Dict DictComp GeneratorExp IfExp Lambda List ListComp Name Set
    SetComp Slice Subscript Tuple UnaryOp Index""".split()
)
STATEMENTS = (ast.AnnAssign, ast.Assign, ast.AugAssign, ast.Expr, ast.For, ast.If, ast.Pass, ast.Return)


class Rejected(Exception):
    """Why a constraint cannot become a check."""


class Claim:
    def __init__(self, text: Any, outline: Outline, extra_names: list[str]) -> None:
        if not isinstance(text, str) or not text.strip():
            raise Rejected("its expression is missing")
        if len(text) > LONGEST_CLAIM:
            raise Rejected(f"its expression has over {LONGEST_CLAIM} characters")
        self.source, self.tree = parse(" ".join(text.strip().splitlines()))
        vet(list(ast.walk(self.tree)), outline, set())
        known = outline.names
        # Each name as it is written, with the variable and the version that it stands for.
        self.names = {name: versioned(name, known) for name in sorted(free_names(self.tree) - {IMPLIES, *extra_names})}
        self.reads_result = self.names.pop(RESULT, None) is not None
        for name, (variable, _) in self.names.items():
            exists = known is None or variable in known or variable in AT_HAND or hasattr(builtins, variable)
            if not exists or keyword.iskeyword(variable) or name.startswith("__") and name.endswith("__"):
                raise Rejected(f"the file has no variable `{name}`")


def versioned(name: str, known: set[str] | None) -> tuple[str, int | None]:
    """`x__2` is the second assignment to `x`."""
    match = re.fullmatch(r"(.*[^_].*)__(\d{1,6})", name)
    return (match[1], int(match[2])) if match and name not in (known or ()) else (name, None)


def parse(text: str) -> tuple[str, ast.expr]:
    # A conditional binds as loosely as `A implies B` should.
    for source in (text, re.sub(r"\s(implies|=>)\s", f" if {IMPLIES} else ", text)):
        try:
            return source, ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            fault = getattr(error, "msg", "it is too deep")
    raise Rejected(f"it is not a Python expression: {fault}")


def free_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id}
    names = {name for child in ast.iter_child_nodes(node) for name in free_names(child)}
    if isinstance(node, ast.Lambda):
        return names - {parameter.arg for parameter in node.args.args}
    loops = getattr(node, "generators", [])
    own = {name for loop in loops for name in free_names(loop.target)}
    return (names - own) | (free_names(loops[0].iter) if loops else set())


def vet(nodes: list[ast.AST], outline: Outline, entered: set[Function]) -> None:
    for node in nodes:
        if isinstance(node, ast.expr) and type(node).__name__ not in EXPRESSIONS:
            raise Rejected(f"a claim cannot hold a `{type(node).__name__}`")
        if isinstance(node, ast.Attribute) and node.attr.startswith("__") and node.attr.endswith("__"):
            raise Rejected(f"a claim cannot read `{node.attr}`")
        if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
            raise Rejected("a claim cannot assign")
        if isinstance(node, ast.keyword) and not node.arg or isinstance(node, ast.Dict) and None in node.keys:
            raise Rejected("a claim cannot unpack with `**`")
        if isinstance(node, ast.Call):
            vet_call(node, outline, entered)


def vet_call(call: ast.Call, outline: Outline, entered: set[Function]) -> None:
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", "an expression")
    is_method = isinstance(call.func, ast.Attribute)
    if name in FUNCTION_NAMES or is_method and name in METHODS:
        return
    if not outline.named(name):
        raise Rejected(f"a claim cannot call `{name}`, which is not known to be free of effects")
    for function in set(outline.named(name)) - entered:
        try:
            vet_function(function, outline, entered)
        except Rejected as reason:
            raise Rejected(f"in `{name}`, {reason}") from None


def vet_function(function: Function, outline: Outline, entered: set[Function]) -> None:
    """The file's own functions are interpreted like claims, and never called."""
    entered.add(function)
    if function.node.args.vararg or function.node.args.kwarg:
        raise Rejected("a claim cannot pass `*` arguments")
    for statement in function.statements:
        if is_logging(statement) or isinstance(statement, ast.Raise):
            continue
        if not isinstance(statement, STATEMENTS):
            raise Rejected(f"a claim cannot run a `{type(statement).__name__}`")
        vet(list(own_nodes(statement)), outline, entered)
