"""One entry of a constraint document, vetted and anchored."""

from __future__ import annotations

import ast
from typing import Any

from .anchors import Moment, locate
from .claims import Claim, Rejected
from .outline import Outline

SNAPSHOT = "TEMPORAL_CALL_SNAPSHOT"
UNTIL_OVERWRITTEN = "TEMPORAL_UNTIL_OVERWRITTEN"


class Constraint:
    def __init__(self, entry: Any, function_name: Any, outline: Outline) -> None:
        instrument, spec = part(entry, "instrument"), part(entry, "spec")
        category = str(entry.get("category")).strip().upper()
        self.region = str(instrument.get("region")).strip().upper()
        # The claims that are evaluated at each site, and those that are evaluated when the function is entered.
        self.claims: list[Claim] = []
        self.guard: Claim | None = None
        self.snapshots: dict[str, Claim] = {}
        self.role = ""
        if category == SNAPSHOT and "expr" not in spec:
            self.guard = Claim(spec.get("guard") or "True", outline, [])
            self.snapshots = {name: Claim(text, outline, []) for name, text in snapshots(spec.get("snapshot") or [])}
            self.claims = [Claim(spec.get("require"), outline, list(self.snapshots))]
        elif category == UNTIL_OVERWRITTEN and "expr" not in spec:
            self.role = str(spec.get("role")).strip().upper()
            if self.role not in ("WRITE", "READ", "KILL"):
                raise Rejected("its `role` is not WRITE, READ or KILL")
            keys = ["key_expr"] if self.role == "KILL" else ["key_expr", "value_expr"]
            self.claims = [Claim(spec.get(key), outline, []) for key in keys]
        elif category.startswith("TEMPORAL") and "expr" not in spec:
            raise Rejected(f"the category `{category}` is not implemented")
        else:
            self.claims = [Claim(spec.get("expr"), outline, [])]

        anchor = part(instrument, "anchor") if instrument.get("anchor") else {}
        self.sites = locate(outline, entry.get("function_name") or function_name, self.region, anchor)
        if any(claim.reads_result for claim in self.claims):
            returning = [site for site in self.sites if is_return(site.moment)]
            self.sites = [site._replace(moment=site.moment._replace(when="result")) for site in returning]
            if not self.sites:
                raise Rejected("it reads the return value where nothing is returned")

    def at_entry(self) -> list[Claim]:
        return [self.guard, *self.snapshots.values()] if self.guard else []


def is_return(moment: Moment) -> bool:
    return moment.when == "result" or isinstance(moment.statement, ast.Return)


def part(whole: Any, key: str) -> dict[str, Any]:
    if not isinstance(whole, dict) or not isinstance(whole.get(key), dict):
        raise Rejected(f"it has no object `{key}`")
    return dict(whole[key])


def snapshots(listed: Any) -> list[tuple[str, Any]]:
    if isinstance(listed, dict):
        return list(listed.items())
    if not isinstance(listed, list) or not all(isinstance(one, dict) and "name" in one for one in listed):
        raise Rejected("its `snapshot` is not a list of `name` and `expr`")
    return [(str(one["name"]), one.get("expr")) for one in listed]
