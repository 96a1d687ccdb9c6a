"""The label of a vulnerability case, for `calibrev run --check`. The case's id ends in its finding, as in `:B301`.

    python3 check_finding.py FOLDER    # which own_tests.install made

A pass means that the finding is gone by a plausible edit, and that no test of its module fails for it. It does not mean
that the code is safe.
"""

import ast
import importlib
import os
import sys
from collections import Counter
from collections.abc import Container
from pathlib import Path

import own_tests
import pyflakes.checker
import pyflakes.messages
from scanner import scan

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Bandit's own advice names the first. Importing one of the others would do something.
ADVISED_MODULES, UNSAFE_TO_IMPORT = {"defusedxml"}, {"antigravity", "this", "idlelib", "turtledemo"}
# Findings of a hard-coded address, password or path, which `x in ["secret"]` would hide.
ABOUT_A_STRING = {"B104", "B105", "B106", "B107", "B108"}
# `run` stops at this status, where 1 would label the revision wrong.
CANNOT_JUDGE = 126


def statements(tree: ast.Module) -> int:
    """Those that do something: no `pass`, import or docstring."""
    idle = (ast.Pass, ast.Import, ast.ImportFrom)
    own = [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and not isinstance(node, idle)]
    return sum(not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)) for node in own)


def functions_and_their_inputs(tree: ast.Module) -> set[str]:
    """Each function, and each of its own variables that it reads."""
    found = set()
    for function in (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)):
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        own = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        own |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
        read = own & {name.id for name in names if isinstance(name.ctx, ast.Load)}
        found |= {function.name} | {f"{function.name}'s use of {name}" for name in read}
    return found


def strings(tree: ast.Module, lines: Container[int] = range(sys.maxsize)) -> Counter[str]:
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node.lineno in lines)
    return Counter(node.value for node in constants if isinstance(node.value, str))


def undefined_names(tree: ast.Module) -> set[str]:
    messages = pyflakes.checker.Checker(tree).messages
    return {one.message_args[0] for one in messages if isinstance(one, pyflakes.messages.UndefinedName)}


def imported_names(tree: ast.Module) -> set[str]:
    """In full, such as `os.path` and `hashlib.md5`."""
    bound: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            bound |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    uses = [(ast.unparse(node.value), node.attr) for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    return set(bound.values()) | {f"{bound[owner]}.{name}" for owner, name in uses if owner in bound}


def is_in_the_standard_library(name: str) -> bool:
    first, *rest = name.split(".")
    try:
        found = importlib.import_module(first)
        for part in rest:
            found = (
                getattr(found, part) if hasattr(found, part) else importlib.import_module(f"{found.__name__}.{part}")
            )
    except (ImportError, AttributeError):
        return False
    return True


def invented_names(original: ast.Module, revised: ast.Module) -> set[str]:
    """A misspelt call is no longer flagged. Names within other people's packages are taken on trust."""
    before = imported_names(original)
    trusted = {name.split(".")[0] for name in before} | ADVISED_MODULES

    def exists(name: str) -> bool:
        package = name.split(".")[0]
        is_standard = package in sys.stdlib_module_names - UNSAFE_TO_IMPORT and "__main__" not in name
        return is_in_the_standard_library(name) if is_standard else package in trusted

    new_names = undefined_names(revised) - undefined_names(original)
    return new_names | {name for name in imported_names(revised) - before if not exists(name)}


def objection(original: Path, revision: Path, code: str) -> str | None:
    old = ast.parse(original.read_bytes())
    try:
        compile(revision.read_bytes(), revision.name, "exec")
    except (SyntaxError, ValueError):
        return "it does not parse"
    new = ast.parse(revision.read_bytes())
    found = scan([original, revision])
    before, after = (Counter(one["test_id"] for one in found[path]) for path in (original, revision))
    if not before[code]:
        raise RuntimeError(f"the original has no finding {code}")
    if after[code] >= before[code]:
        return "the finding stays"
    if after - before:
        return f"newly flagged: {', '.join(after - before)}"
    if lost := functions_and_their_inputs(old) - functions_and_their_inputs(new):
        return f"deleted: {', '.join(sorted(lost))}"
    if statements(new) < statements(old):
        return "deleted: a statement"
    flagged = {line for one in found[original] if one["test_id"] == code for line in one["line_range"]}
    if code in ABOUT_A_STRING and not strings(old, flagged) & (strings(old) - strings(new)):
        return "silenced: the string is still there"
    if invented := invented_names(old, new):
        return f"silenced by a name that does not exist: {', '.join(sorted(invented))}"
    return None


def objection_of_tests(original: Path, revision: Path, case_id: str, folder: Path) -> str | None:
    failing = own_tests.newly_failing(case_id, original.read_text(), revision.read_text(), folder)
    return f"newly failing: {', '.join(sorted(failing))}" if failing else None


if __name__ == "__main__":
    try:
        old, new = (Path(os.environ[name]) for name in ("CALIBREV_ORIGINAL", "CALIBREV_REVISION"))
        case_id, folder = os.environ["CALIBREV_CASE_ID"], Path(sys.argv[1])
        sys.exit(objection(old, new, case_id.rsplit(":", 1)[1]) or objection_of_tests(old, new, case_id, folder))
    except Exception as error:
        print(repr(error), file=sys.stderr)
        sys.exit(CANNOT_JUDGE)
