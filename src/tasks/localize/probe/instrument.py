"""Puts calls of the watch into a syntax tree. Line numbers stay, and the program gets no variable of ours."""

from __future__ import annotations

import ast
import collections
import copy
from typing import Any

from .anchors import Moment, entry, once_run
from .claims import Claim
from .outline import FUNCTIONS, Function
from .watch import Check

# A built-in, so that the module's own names stay as they are. Dunder names are not mangled within classes.
WATCH = "__calibrev__"


def readers(variables: list[str]) -> str:
    """The variables are identifiers, so no text of a claim gets into the program."""
    return "{" + ", ".join(f"{name!r}: lambda: {name}" for name in sorted(set(variables))) + "}"


def variables(claims: list[Claim]) -> list[str]:
    return [variable for claim in claims for variable, _ in claim.names.values()]


def versions(check: Check) -> set[tuple[str, int | None]]:
    claims = check.constraint.claims + check.constraint.at_entry()
    named = {
        (variable, version) for claim in claims for variable, version in claim.names.values() if version is not None
    }
    return named | {check.site.only_for} if check.site.only_for else set(named)


def plan(checks: list[Check]) -> dict[Moment, list[str]]:
    """The calls to make at each moment, in order."""
    calls: dict[Moment, list[str]] = collections.defaultdict(list)
    tracked: dict[Function, set[tuple[str, int | None]]] = {}
    for check in checks:
        if versions(check) or check.constraint.guard:
            tracked.setdefault(check.site.function, set()).update(versions(check))
    for function, named in tracked.items():
        calls[entry(function)].append("enter()")
        for name in sorted({variable for variable, _ in named}):
            if name in function.parameters and (name, 0) in named:
                calls[entry(function)].append(f"keep_argument({readers([name])})")
            for version, statement in enumerate(function.assignments(name), 1):
                for moment in once_run(statement):
                    if moment.when != "result":
                        calls[moment].append(f"assign({version}, {readers([name])})")
    for index, (_, constraint, site) in enumerate(checks):
        if constraint.guard and site is constraint.sites[0]:
            calls[entry(site.function)].append(f"snapshot({index}, {readers(variables(constraint.at_entry()))})")
    for index, (_, constraint, site) in enumerate(checks):
        calls[site.moment].append(f"check({index}, {readers(variables(constraint.claims))})")
    return calls


def if_on(call: Any) -> Any:
    """A check that is off should cost a hot loop next to nothing."""
    if call.func.attr != "check":
        return call
    guarded: Any = ast.parse(f"{WATCH}.on[{call.args[0].value}] and None", mode="eval").body
    for node in ast.walk(guarded):
        ast.copy_location(node, call)
    guarded.values[1] = call
    return guarded


class Instrumenter:
    def __init__(self, checks: list[Check]) -> None:
        self.calls = plan(checks)

    def expressions(self, statement: Any, when: str) -> list[Any]:
        made = [ast.parse(f"{WATCH}.{call}", mode="eval").body for call in self.calls.get(Moment(statement, when), [])]
        for node in (node for call in made for node in ast.walk(call)):
            ast.copy_location(node, statement)
        return made

    def statements(self, statement: Any, when: str) -> list[Any]:
        return [ast.copy_location(ast.Expr(if_on(call)), statement) for call in self.expressions(statement, when)]

    def rewritten(self, original: Any) -> Any:
        """A new tree: claims go on reading the original."""
        node = copy.copy(original)
        for field, value in ast.iter_fields(original):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                setattr(node, field, [made for statement in value for made in self.surrounded(statement)])
            elif isinstance(value, list) and field in ("handlers", "cases"):
                setattr(node, field, [self.rewritten(clause) for clause in value])
        for field in ("body", "orelse"):
            if Moment(original, field) in self.calls:
                setattr(node, field, self.statements(original, field) + getattr(node, field))
        if isinstance(original, FUNCTIONS):
            node.body += self.statements(original, "result")
        return node

    def surrounded(self, original: ast.stmt) -> list[ast.stmt]:
        node, before = self.rewritten(original), self.statements(original, "before")
        if isinstance(node, ast.Return) and node.value is None:
            before += self.statements(original, "result")
        elif isinstance(node, ast.Return):
            for call in self.expressions(original, "result"):
                call.args.append(node.value)
                node.value = call
        return [*before, node, *self.statements(original, "after")]
