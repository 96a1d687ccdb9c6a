"""From a constraint's region and anchor to the moments at which it is checked, and the lines that it credits."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from .claims import Rejected, versioned
from .outline import JUMPS, LOOPS, SCOPES, Function, Outline, blocks, called, last_line, mentioned

# A model's line numbers are often this far off.
SLACK = 2


class Moment(NamedTuple):
    statement: ast.stmt
    # `before`, `after`, `result` (a return's value is known), or the start of its `body` or `orelse`.
    when: str


class Site(NamedTuple):
    function: Function
    moment: Moment
    line: int
    # Checked only while this variable holds this version.
    only_for: tuple[str, int] | None = None


def once_run(statement: ast.stmt) -> list[Moment]:
    """Right after a statement, or after the header of a compound one. Nothing follows a jump, so that comes before."""
    if isinstance(statement, ast.Return):
        return [Moment(statement, "result")]
    if isinstance(statement, ast.If):
        return [Moment(statement, "body"), Moment(statement, "orelse")]
    if isinstance(statement, (*LOOPS, ast.With, ast.AsyncWith)):
        return [Moment(statement, "body")]
    has_blocks = any(blocks(statement)) and not isinstance(statement, SCOPES)
    return [Moment(statement, "before" if has_blocks or isinstance(statement, JUMPS) else "after")]


def closing_jumps(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    if isinstance(block[-1], JUMPS):
        yield block[-1]
    elif not isinstance(block[-1], (*LOOPS, *SCOPES)):
        for inner in blocks(block[-1]):
            yield from closing_jumps(inner)


def end_of(block: list[ast.stmt]) -> list[Moment]:
    jumps = [moment for jump in closing_jumps(block) for moment in once_run(jump)]
    return jumps if isinstance(block[-1], JUMPS) else [*jumps, Moment(block[-1], "after")]


def continues(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        if isinstance(statement, ast.Continue):
            yield statement
        elif not isinstance(statement, SCOPES):
            for inner in [statement.orelse] if isinstance(statement, LOOPS) else blocks(statement):
                yield from continues(inner)


def entry(function: Function) -> Moment:
    return Moment(function.statements[0], "before")


def locate(outline: Outline, function_name: Any, region: str, anchor: dict[str, Any]) -> list[Site]:
    if region in ("LINE", "AFTER_BRANCH"):
        line = whole_number(anchor, "line" if region == "LINE" else "if_line")
        function = outline.holding(line)
        if function is None:
            raise Rejected(f"line {line} is in no function")
        return at_line(function, line) if region == "LINE" else after_branch(function, line, anchor)
    if region not in REGIONS:
        raise Rejected(f"there is no region `{region}`")
    function = choose(outline, function_name)
    nested = [other for other in outline.functions if other.name.startswith(f"{function.name}.")]
    for candidate in [function, *nested]:
        sites = REGIONS[region](candidate, anchor)
        if sites:
            return sites
    what = ", ".join(f"{key} `{value}`" for key, value in anchor.items()) or "this function"
    raise Rejected(f"`{function.name}` has no {region} for {what}")


def choose(outline: Outline, name: Any) -> Function:
    outermost = [function for function in outline.functions if outline.holding(function.lines[0] - 1) is None]
    found = outline.named(str(name).strip()) if name else outermost
    if len(found) == 1:
        return found[0]
    if not found:
        raise Rejected(f"the file has no function `{name}`")
    raise Rejected(f"it could be for {', '.join(f'`{function.name}`' for function in found[:6])}; use --function")


def whole_number(anchor: dict[str, Any], key: str) -> int:
    if not str(anchor.get(key)).strip().isdecimal():
        raise Rejected(f"its anchor needs a number as `{key}`")
    return int(anchor[key])


def word(anchor: dict[str, Any], key: str) -> str:
    if not isinstance(anchor.get(key), str):
        raise Rejected(f"its anchor needs a `{key}`")
    return str(anchor[key]).strip()


def sites(function: Function, moments: list[Moment], line: int | None = None) -> list[Site]:
    return [Site(function, moment, line or moment.statement.lineno) for moment in dict.fromkeys(moments)]


def at_line(function: Function, line: int) -> list[Site]:
    """A blank line, a comment or an `else:` stands for the statement that follows."""
    statement = next((one for one in function.statements if last_line(one) >= line), function.statements[-1])
    return sites(function, once_run(statement))


def after_branch(function: Function, line: int, anchor: dict[str, Any]) -> list[Site]:
    def distance(statement: ast.stmt) -> int:
        return max(statement.lineno - line, line - last_line(statement), 0)

    statement = min((one for one in function.statements if isinstance(one, ast.If)), key=distance, default=None)
    if statement is None or distance(statement) > SLACK:
        raise Rejected(f"there is no `if` on line {line}")
    branch = word(anchor, "branch").lower()
    if branch not in ("then", "else"):
        raise Rejected("its `branch` is neither `then` nor `else`")
    block = statement.body if branch == "then" else statement.orelse
    return sites(function, end_of(block) if block else [Moment(statement, "orelse")], statement.lineno)


def after_definition(function: Function, anchor: dict[str, Any]) -> list[Site]:
    name, version = versioned(word(anchor, "var"), None)
    stores = function.assignments(name) or [one for one in function.statements if name in mentioned(one, ast.Store)]
    if name in function.parameters and (not stores or version == 0):
        return at_entry(function, anchor)
    # SemLoc also numbers the merge of two branches, so its versions can run past the last assignment.
    chosen = stores[: max(version, 1)][-1:] if version is not None else stores
    return sites(function, [moment for statement in chosen for moment in once_run(statement)])


def before_use(function: Function, anchor: dict[str, Any]) -> list[Site]:
    name, version = versioned(word(anchor, "var"), None)
    stores, uses = function.assignments(name), [one for one in function.statements if name in mentioned(one, ast.Load)]
    found = sites(function, [Moment(use, "before") for use in uses])
    if version is None or not stores:
        return found
    if version > len(stores):
        return [site for site in found if site.line > stores[-1].lineno]
    return [site._replace(only_for=(name, version)) for site in found]


def after_call(function: Function, anchor: dict[str, Any]) -> list[Site]:
    callee = "." + word(anchor, "callee").rstrip("()")
    calling = [one for one in function.statements if any(f".{name}".endswith(callee) for name in called(one))]
    return sites(function, [moment for statement in calling for moment in once_run(statement)])


def numbered_loop(function: Function, anchor: dict[str, Any]) -> list[Any]:
    number = whole_number(anchor, "loop_id")
    return [statement for statement in function.statements if isinstance(statement, LOOPS)][number - 1 : number]


def loop_head(function: Function, anchor: dict[str, Any]) -> list[Site]:
    return sites(function, [Moment(loop, "body") for loop in numbered_loop(function, anchor)])


def loop_tail(function: Function, anchor: dict[str, Any]) -> list[Site]:
    for loop in numbered_loop(function, anchor):
        moments = end_of(loop.body) + [Moment(jump, "before") for jump in continues(loop.body)]
        return sites(function, moments, loop.body[-1].lineno)
    return []


def at_entry(function: Function, _: dict[str, Any]) -> list[Site]:
    return sites(function, [entry(function)])


def at_returns(function: Function, anchor: dict[str, Any]) -> list[Site]:
    """A function without any `return` has only its end."""
    returns = [Moment(one, "result") for one in function.statements if isinstance(one, ast.Return)]
    return sites(function, returns or [Moment(function.node, "result")], None if returns else final_line(function))


def at_exits(function: Function, anchor: dict[str, Any]) -> list[Site]:
    falls_off = not isinstance(function.node.body[-1], JUMPS)
    end = sites(function, [Moment(function.node, "result")], final_line(function)) if falls_off else []
    return list(dict.fromkeys(at_returns(function, anchor) + end))


def final_line(function: Function) -> int:
    return function.statements[-1].lineno


REGIONS = {
    "AFTER_DEF": after_definition,
    "BEFORE_USE": before_use,
    "AFTER_CALL": after_call,
    "LOOP_HEAD": loop_head,
    "LOOP_TAIL": loop_tail,
    "ENTRY": at_entry,
    "ANY_RETURN": at_returns,
    "EXIT": at_returns,
    "ON_EXIT": at_exits,
}
