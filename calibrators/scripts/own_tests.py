"""Whether a flagged module's own tests still pass with a revision. They come from its source distribution."""

import ast
import functools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from pathlib import Path

CORPUS, REQUIREMENTS = (Path(__file__).with_name(name) for name in ("corpus.txt", "corpus-tests.txt"))
MOST_FILES, SECONDS = 3, 120
# Tests that need a service, or take minutes.
SKIPPED_FOLDERS = {"integration", "scenarios", "smoke", "pkg", "site-packages"}
TEST_FILE = re.compile(r"(test_\w+|\w+_test|tests)\.py")
FAILURE = re.compile(r"^(?:FAILED|FAIL:|ERROR:?) (\w\S*(?: \(\S+\))?)", re.MULTILINE)
TALLY = re.compile(r"\d+ (passed|failed)\b.* in |^Ran \d+ test", re.MULTILINE)
PYTEST = "-m pytest -q -rfE --tb=no --continue-on-collection-errors -o addopts= -o filterwarnings="
# Salt's plugins break other projects' tests.
SALTS_PLUGINS, PLUGINS = "--timeout=20", "--disable-plugin-autoload -p asyncio -p twisted -p timeout --timeout=20"


def install(folder: Path) -> None:
    """Makes a folder with a virtual environment, and each package's source."""
    if (folder / "sources").exists():
        return
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [str(folder / "venv/bin/pip"), "--quiet"]
    subprocess.run([*pip, "install", f"--requirement={REQUIREMENTS}"], check=True)
    for package in CORPUS.read_text().splitlines()[1:]:
        as_source = ["--no-deps", "--no-binary", package.split("==")[0], "--dest", str(folder / "archives")]
        subprocess.run([*pip, "download", *as_source, package], check=True)
    for archive in (folder / "archives").iterdir():
        shutil.unpack_archive(archive, folder / "unpacked", filter="data")
    (folder / "unpacked").rename(folder / "sources")


def locate(name: str, folder: Path) -> tuple[Path, Path]:
    """The project, and the file within it, of a name such as `twisted/names/dns.py`."""
    if name.startswith("python/"):
        return Path(sysconfig.get_path("stdlib")), Path(name.removeprefix("python/"))
    (project,) = (folder / "sources").glob(f"{name.split('/')[0].lower()}-*")
    return project, Path(name) if (project / name).exists() else Path("src", name)


def tests_of(project: Path, file: Path, function: str) -> list[Path]:
    """The test files that import the module, or are named after it. Those that name the function come first."""
    *package, module = (part for part in file.with_suffix("").parts if part not in ("src", "__init__"))
    dotted = re.escape(".".join([*package, module]))
    from_package = rf"from {re.escape('.'.join(package))} import (\([^)]*|.*)\b{module}\b"
    importing = re.compile(rf"(from|import) {dotted}\b|{from_package}")
    files = [path.relative_to(project) for path in project.rglob("*.py") if TEST_FILE.fullmatch(path.name)]
    tests = [path for path in files if SKIPPED_FOLDERS.isdisjoint(path.parts)]
    texts = {path: (project / path).read_text(errors="replace") for path in tests}
    importers = {path for path in tests if importing.search(texts[path])}
    named = {path for path in tests if path.stem in (f"test_{module}", f"{module}_test")}

    def remoteness(path: Path) -> tuple[int, bool, Path]:
        names_function = not function.startswith("__") and bool(re.search(rf"\b{function}\b", texts[path]))
        nearness = 2 * (path in importers) + 2 * names_function + (path in named) + (module in str(path))
        return -nearness, path not in importers, path

    return sorted(importers | named, key=remoteness)[:MOST_FILES]


def runner(project: Path, tests: list[Path]) -> list[str]:
    if project.name.startswith("django-"):
        # Its tests need the databases and the settings of its own runner.
        return ["tests/runtests.py", "--parallel=1", *(".".join(path.with_suffix("").parts[1:]) for path in tests)]
    plugins = SALTS_PLUGINS if project.name.startswith("salt-") else PLUGINS
    return [*PYTEST.split(), *plugins.split(), *map(str, tests)]


def failures(project: Path, file: Path, tests: list[Path], folder: Path, code: str) -> set[str]:
    """The names of the tests that fail with this code in the file's place."""
    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary, "project")
        shutil.copytree(project, copy, ignore=shutil.ignore_patterns("site-packages", "__pycache__", "doc", "docs"))
        (copy / file).write_text(code)
        command = ["timeout", str(SECONDS), str(folder / "venv/bin/python"), *runner(project, tests)]
        variables = os.environ | {"PYTHONPATH": f"{copy}:{copy}/src"}
        done = subprocess.run(command, cwd=copy, env=variables, capture_output=True, text=True, errors="replace")
    output = done.stdout + done.stderr
    return set(FAILURE.findall(output)) if TALLY.search(output) else {"the whole run"}


def imports(code: str) -> list[ast.Import | ast.ImportFrom]:
    found = (node for node in ast.parse(code).body if isinstance(node, ast.Import | ast.ImportFrom))
    return [node for node in found if getattr(node, "module", None) != "__future__"]


def without_imports(code: str) -> str:
    taken = {number for node in imports(code) for number in range(node.lineno, (node.end_lineno or 0) + 1)}
    return "".join(line for number, line in enumerate(code.splitlines(True), 1) if number not in taken).lstrip("\n")


def in_its_file(file: str, original: str, revision: str, first: int) -> str:
    """A function that was revised alone goes back to line `first` of its file, with the imports that it gained."""
    if original == file:
        return revision
    lines = file.splitlines(keepends=True)
    indent = lines[first - 1].removesuffix(lines[first - 1].lstrip())
    last = first - 1 + len(without_imports(original).splitlines())
    lines[first - 1 : last] = [textwrap.indent(without_imports(revision), indent)]
    gained = set(map(ast.unparse, imports(revision))) - set(map(ast.unparse, imports(original)))
    # A gained import may bind a name anew, so it must follow the old ones.
    place = max((node.end_lineno or 0 for node in imports(file) if node.lineno < first), default=0)
    return "".join([*lines[:place], *(f"{line}\n" for line in sorted(gained)), *lines[place:]])


def function_at(file: str, first: int) -> str:
    return str(re.findall(r"^\s*(?:async )?def (\w+)", "\n".join(file.split("\n")[first - 1 :]), re.MULTILINE)[0])


def newly_failing(case_id: str, original: str, revision: str, folder: Path) -> set[str]:
    """A test that fails only now and then does not count."""
    name, first, _ = case_id.split(":")
    project, file = locate(name, folder)
    before = (project / file).read_text()
    after = in_its_file(before, original, revision, int(first))
    tests = tests_of(project, file, function_at(before, int(first)))
    failing_with = functools.partial(failures, project, file, tests, folder)
    found = failing_with(after) if tests else set()
    found = found and found - failing_with(before)
    return found and found & failing_with(after)
