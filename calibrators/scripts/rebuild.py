"""Refits every shipped calibrator from the committed traces, and rewrites the tables of their pages.

It needs calibrev on the PATH, and no model. With --check it writes nothing, and fails if anything would change.
"""

import argparse
import json
import math
import re
from pathlib import Path
from typing import Any

import comparisons
import plan
import tables
from measure import Shipped, all_pooled, all_shipped

TABLE = re.compile(r"(<!-- table (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
TABLES = {one.__name__: one for one in (*tables.TABLES, *comparisons.TABLES)}


def agree(ours: Any, theirs: Any) -> bool:
    """The last digits of a fit depend on the processor."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(agree(ours[name], theirs[name]) for name in ours)
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, abs_tol=1e-5)
    return bool(ours == theirs)


def with_tables(page: Path, shipped: list[Shipped]) -> str:
    """A task's page shows that task's calibrators, and any other page all of them."""
    shown = [one for one in shipped if one.page == page.stem] or shipped
    return TABLE.sub(lambda found: found[1] + TABLES[found[2]](shown) + found[3], page.read_text("utf-8"))


def changes(folder: Path) -> dict[Path, str]:
    shipped = all_shipped()
    pages = [folder.parent / "README.md", *sorted(folder.glob("*.md"))]
    changed = {page: with_tables(page, shipped) for page in pages}
    changed = {page: text for page, text in changed.items() if text != page.read_text("utf-8")}
    for one in [*shipped, *all_pooled()]:
        file, text = folder / one.file.name, one.own()[0]
        if not (file.exists() and agree(json.loads(text), json.loads(file.read_text()))):
            changed[file] = text
    return changed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_checks, changed = parser.parse_args().check, changes(plan.FOLDER)
    if only_checks and changed:
        raise SystemExit(f"these do not follow from the traces: {', '.join(map(str, changed))}")
    for path, text in changed.items():
        path.write_text(text, "utf-8")
        print("wrote", path)
