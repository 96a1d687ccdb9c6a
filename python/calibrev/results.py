"""What a `Reviser` returns. The fields are those of the command's JSON."""

import dataclasses
import functools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from . import _native, notebook
from .errors import InputError

Kind = TypeVar("Kind")


@functools.cache
def _names(kind: Any) -> frozenset[str]:
    return frozenset(one.name for one in dataclasses.fields(kind))


def from_json(kind: type[Kind], fields: Mapping[str, Any], **others: Any) -> Kind:
    """A later sidecar may send fields that this release does not know."""
    given = {**fields, **others}
    return kind(**{name: given[name] for name in given.keys() & _names(kind)})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Token:
    """One scored token, and the likeliest other at its place. `line` is of the revised file, from 1."""

    text: str
    logprob: float
    line: int
    rival: str
    rival_logprob: float | None
    attention: float | None


@dataclass(frozen=True)
class Revision:
    """One revision, and how far to trust it. Do not apply a `text` that has an `objection` and has passed no test."""

    text: str = field(repr=False)
    """The whole file, ready to save."""
    diff: str
    status: Literal["changed", "unchanged", "truncated", "elided", "no_edit"]
    confidence: float | None
    """The probability of the calibrator's label. None without a calibrator, and for any status but `changed`."""
    range: tuple[float, float] | None
    """Where the true rate for such edits in this workload lies, nine times in ten."""
    verdicts: int
    decision: Literal["accept", "review", "reject"] | None
    objection: str | None
    calibrator: Mapping[str, Any] | None = field(repr=False)
    """Its `name`, `label` and `route`, and whether it is `certified`."""
    scores: Mapping[str, float] = field(repr=False)
    """Raw, and so no probabilities of being correct."""
    parses: bool | None = field(repr=False)
    rank: int
    warnings: list[str]
    prior: float | None = field(default=None, repr=False)
    confidence_after_tests: float | None = None
    trace_id: str | None = field(default=None, repr=False)
    """Set by a sidecar that has a store."""
    _source: _native.Revision | list[Any] | None = field(default=None, repr=False, compare=False)
    """The engine's own revision, or else the tokens' JSON."""

    @classmethod
    def _of(cls, source: _native.Revision | Mapping[str, Any], warnings: list[str]) -> "Revision":
        fields = json.loads(source.json()) if isinstance(source, _native.Revision) else source
        kept = source if isinstance(source, _native.Revision) else fields.get("tokens", [])
        return from_json(cls, fields, range=fields["range"] and tuple(fields["range"]), warnings=warnings, _source=kept)

    def _token_fields(self) -> list[Any]:
        return json.loads(self._source.tokens()) if isinstance(self._source, _native.Revision) else self._source or []

    @property
    def tokens(self) -> list[Token]:
        return [from_json(Token, fields) for fields in self._token_fields()]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": self._token_fields()}

    def _repr_html_(self) -> str:
        return notebook.revision(self)


@dataclass(frozen=True)
class Outcome:
    """The revisions of one piece of code, most confident first. There is at least one."""

    revisions: list[Revision]
    model: str
    task: str
    usage: Mapping[str, int] = field(repr=False)
    warnings: list[str]

    @property
    def best(self) -> Revision:
        return self.revisions[0]

    def __iter__(self) -> Iterator[Revision]:
        return iter(self.revisions)

    def __getitem__(self, index: int) -> Revision:
        return self.revisions[index]

    def __len__(self) -> int:
        return len(self.revisions)

    def _repr_html_(self) -> str:
        return "".join(notebook.revision(one, has_warnings=one is self.revisions[-1]) for one in self.revisions)


@dataclass(frozen=True)
class Attempt:
    """A candidate that was tested. `result` is `passed`, or how else the tests ended."""

    diff: str
    confidence: float | None
    result: str
    file: str | None = None
    function: str | None = None


@dataclass(frozen=True)
class Repair:
    """How a repair went. It is true if the tests pass now, or would with the fix. No file has changed until `save`."""

    status: Literal["fixed", "already_passing", "flaky", "not_fixed"]
    fix: Revision | None
    file: str | None
    function: str | None
    failure: str | None = field(repr=False)
    """What the model was told of the tests' failure."""
    attempts: list[Attempt] = field(repr=False)
    untested_lines: list[int] | None = field(repr=False)
    model: str = field(repr=False)
    usage: Mapping[str, int] = field(repr=False)
    warnings: list[str]
    _source: _native.Repair | None = field(default=None, repr=False, compare=False)

    @classmethod
    def _of(cls, source: _native.Repair) -> "Repair":
        fields, fix = json.loads(source.json()), source.fix()
        attempts = [from_json(Attempt, one) for one in fields["attempts"]]
        revision = fix and Revision._of(fix, fields["warnings"])
        return from_json(cls, fields, fix=revision, attempts=attempts, _source=source)

    def __bool__(self) -> bool:
        return self.status in ("fixed", "already_passing")

    def save(self) -> None:
        """Writes the fix over its file, unless that has changed meanwhile."""
        if self._source is None:
            raise InputError("a copy of a repair cannot be saved; save the original, or apply `fix.diff`")
        self._source.save()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": None}

    def _repr_html_(self) -> str | None:
        return self.fix._repr_html_() if self.fix else None
