"""Arrays and data frames, as the rows that the command reads from a file."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from .errors import InputError

Columns = dict[str, list[Any]]

# Columns that mean what a row's fields of these names do, and so are no features.
FIELDS = frozenset({"score", "logprobs", "attention", "rival_logprobs", "embedding", "text", "id", "group"})


def plain_name(name: str) -> str:
    """As the command reads a table's header."""
    return re.sub("[ -]", "_", name.strip().lower())


def named(names: Iterable[str], values: Iterable[list[Any]]) -> Columns:
    columns: Columns = {}
    for name, column in zip(map(plain_name, names), values, strict=True):
        if columns.setdefault(name, column) is not column:
            raise InputError(f"two columns of X are named `{name}`")
    return columns


def of_frame(frame: Any) -> Columns:
    """For pandas, Polars and their like."""
    return named(frame.columns, (np.asarray(frame[name], dtype=object).tolist() for name in frame.columns))


@dataclass(frozen=True)
class Layout:
    """What the columns mean. Beside these, only the `FIELDS` are read, or all of a frame of our own traces."""

    score: str | None = None
    """The column that stands for `score`."""
    features: Sequence[str] = ()
    embedding: Sequence[str] = ()

    @classmethod
    def for_fit(cls, columns: Columns, method: str, score: str | None, features: Sequence[str] | None) -> "Layout":
        chosen = [plain_name(name) for name in features or ()]
        others = [name for name in columns if name not in FIELDS and name not in chosen]
        score = plain_name(score) if score else None if _has_score(columns) else next(iter(others), "score")
        others = [name for name in others if name != score]
        # A trace's own numbers are features already.
        if features is not None or method == "global" or "provenance" in columns:
            return cls(score, chosen)
        if method == "local":
            return cls(score, embedding=() if columns.keys() & {"embedding", "text"} else others)
        # A constant tells nothing, and may be one only within a fold.
        return cls(score, [name for name in others if len(set(map(repr, columns[name]))) > 1])

    @classmethod
    def for_file(cls, columns: Columns, is_array: bool, is_local: bool, features: Sequence[str]) -> "Layout":
        """A file has only the names of its features, so nothing else may be guessed from a column's place."""
        others = [name for name in columns if name not in FIELDS and name not in features]
        if _has_score(columns):
            return cls(None, features)
        if len(others) != 1 and not (is_array and is_local):
            raise InputError(f"X needs a column named `score` or `logprobs`, beside the features {list(features)}")
        return cls(others[0], features, others[1:])

    def traces(self, columns: Columns, given: Mapping[str, Iterable[Any] | None]) -> _native.Traces:
        """`given` has the labels, the groups and the weights, under their names in a row."""
        length = len(next(iter(columns.values())))
        fields = {name: values for name, values in columns.items() if name in FIELDS or "provenance" in columns}
        fields |= {name: _numbers(columns, name) for name in self.features}
        if self.score or "score" in columns:
            fields["score"] = _numbers(columns, self.score or "score")
        if self.embedding:
            fields["embedding"] = list(zip(*(_numbers(columns, name) for name in self.embedding), strict=True))
        for name, values in given.items():
            if values is not None and name in self.features:
                raise InputError(f"the column `{name}` cannot be a feature; drop it from X, or rename it")
            fields |= {} if values is None else {name: list(values)}
        for name, values in fields.items():
            if len(values) != length:
                raise InputError(f"X has {length} rows, and there are {len(values)} values for `{name}`")
        rows = (
            {name: value for name, value in zip(fields, row, strict=True) if not _is_missing(value)}
            for row in zip(*fields.values(), strict=True)
        )
        return _native.Traces("\n".join(json.dumps(row, default=_plain) for row in rows), self.features)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value))


def _has_score(columns: Columns) -> bool:
    return bool(columns.keys() & {"score", "logprobs"})


def _numbers(columns: Columns, name: str) -> list[float]:
    if name not in columns:
        raise InputError(f"X has no column `{name}`")
    try:
        numbers = [math.nan if _is_missing(value) else float(value) for value in columns[name]]
    except (TypeError, ValueError) as error:
        raise InputError(f"the column `{name}` is not numeric ({error}); drop it, or name the `features`") from error
    if gaps := [row for row, number in enumerate(numbers) if not math.isfinite(number)]:
        raise InputError(
            f"the column `{name}` has no finite number in {len(gaps)} rows, the first at position {gaps[0]}"
        )
    return numbers


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
