"""Vulnerability cases: short functions that Bandit flags, in the standard library and the packages of corpus.txt."""

import ast
import itertools
import json
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scanner import Finding, scan

Case = dict[str, Any]
Function = ast.FunctionDef | ast.AsyncFunctionDef

MOST_LINES, MOST_CHARACTERS = 30, 1200
# Some files repeat one pattern dozens of times.
MOST_IN_A_FILE = 5
# Tests are flagged for other reasons than programs, and vendored code would count twice.
SKIPPED_FOLDERS = {"test", "tests", "idle_test", "site-packages", "_vendor", "_distutils", "ext"}
SEVERITIES = ["LOW", "MEDIUM", "HIGH"]


def sources(packages: Path) -> dict[str, Path]:
    if not packages.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", packages]
        subprocess.run([*map(str, pip), "--requirement", str(Path(__file__).with_name("corpus.txt"))], check=True)
    roots = {"python/": Path(sysconfig.get_path("stdlib")), "": packages}
    return {
        f"{prefix}{path.relative_to(root)}": path
        for prefix, root in roots.items()
        for path in sorted(root.rglob("*.py"))
        if not SKIPPED_FOLDERS & set(path.relative_to(root).parts)
    }


def outermost_functions(node: ast.AST) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, Function) else outermost_functions(child)


def imports_for(function: Function, tree: ast.Module) -> str:
    """Bandit knows a call by the file's imports, so a function that stands alone needs them."""
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    lines = []
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)):
        for alias in node.names:
            if (alias.asname or alias.name).split(".")[0] in used and node not in ast.walk(function):
                alone = ast.ImportFrom(node.module, [alias], node.level) if isinstance(node, ast.ImportFrom) else None
                lines.append(ast.unparse(alone or ast.Import([alias])) + "\n")
    return "".join(dict.fromkeys(lines)) + "\n\n" * bool(lines)


def cases_in(name: str, path: Path, findings: list[Finding]) -> Iterator[Case]:
    """One for each function, about the gravest of the findings that it has just once."""
    text = path.read_text(encoding="utf-8")
    tree, lines = ast.parse(text), text.split("\n")
    for function in outermost_functions(tree):
        first, last = min(node.lineno for node in [function, *function.decorator_list]), function.end_lineno or 0
        own = [one for one in findings if first <= one["line_number"] <= last]
        single = [one for one in own if sum(other["test_id"] == one["test_id"] for other in own) == 1]
        code = textwrap.dedent("\n".join(lines[first - 1 : last]) + "\n")
        if single and last - first < MOST_LINES and len(code) <= MOST_CHARACTERS:
            finding = max(single, key=lambda one: SEVERITIES.index(one["issue_severity"]))
            flagged = lines[finding["line_number"] - 1].strip()
            yield {
                "id": f"{name}:{first}:{finding['test_id']}",
                "group": name,
                "dataset": name.split("/")[0].lower(),
                "task": "vulnerability",
                "language": "python",
                "instruction": f"Fix this security finding. {finding['test_id']}: {finding['issue_text']}\n{flagged}",
                "code": imports_for(function, tree) + code,
                "in_file": {"code": text, "function": [first, last], "finding": finding["line_number"]},
            }


def all_cases(packages: Path) -> list[Case]:
    """Each has the function alone as its `code`, and `in_file` its place in its whole file."""
    files = sources(packages)
    found = scan(list(files.values()))
    by_file = (cases_in(name, path, found[path]) for name, path in files.items() if found[path])
    cases = [case for own in by_file for case in itertools.islice(own, MOST_IN_A_FILE)]
    distinct = list({case["code"]: case for case in cases}.values())
    with tempfile.TemporaryDirectory() as folder:
        alone = [Path(folder, f"{number}.py") for number in range(len(distinct))]
        for path, case in zip(alone, distinct, strict=True):
            path.write_text(case["code"], encoding="utf-8")
        found = scan(alone)
    codes = [[f":{one['test_id']}" for one in found[path]] for path in alone]
    return [case for case, own in zip(distinct, codes, strict=True) if case["id"].endswith(tuple(own))]


def cached(work: Path) -> list[Case]:
    """The scan takes minutes."""
    path = work / "findings.json"
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(all_cases(work / "packages")))
    return list(json.loads(path.read_text()))
