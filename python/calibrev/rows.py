"""Arrays and data frames, as the rows that the command reads from a file."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from .errors import InputError

Columns = dict[str, list[Any]]

# Columns that mean what a row's fields of these names do, and so are no features.
FIELDS = frozenset({"score", "logprobs", "attention", "rival_logprobs", "embedding", "text", "id", "group"})


def of_frame(frame: Any) -> Columns:
    """For pandas, Polars and their like."""
    return {str(name): frame[name].to_list() for name in frame.columns}


def of_array(array: Any) -> Columns:
    return {f"x{index}": column for index, column in enumerate(array.T.tolist())}


@dataclass(frozen=True)
class Layout:
    """What the columns mean. One that it does not name goes to the library as it is, which ignores what is unknown."""

    score: str | None = None
    """The column that stands for `score`, where there is none of that name and no `logprobs`."""
    features: Sequence[str] = ()
    embedding: Sequence[str] = ()

    @classmethod
    def choose(cls, columns: Columns, method: str, features: Sequence[str] | None) -> "Layout":
        numeric = [name for name, values in columns.items() if name not in FIELDS and _are_numbers(values)]
        score = None if columns.keys() & {"score", "logprobs"} or not numeric else numeric.pop(0)
        if features is not None:
            return cls(score, list(features))
        # A trace's own numbers are features already.
        if method == "global" or "provenance" in columns:
            return cls(score)
        if method == "local":
            return cls(score, embedding=() if columns.keys() & {"embedding", "text"} else numeric)
        # A constant tells nothing, and may be one only within a fold.
        return cls(score, [name for name in numeric if len(set(columns[name])) > 1])

    def traces(self, columns: Columns, given: Mapping[str, Iterable[Any] | None]) -> _native.Traces:
        """`given` has the labels, the groups and the weights, under their names in a row."""
        length = len(next(iter(columns.values())))
        named = {name: values for name, values in columns.items() if name != self.score and name not in self.embedding}
        if self.score is not None:
            named["score"] = columns[self.score]
        if self.embedding:
            named["embedding"] = list(zip(*(columns[name] for name in self.embedding), strict=True))
        for name, values in given.items():
            if values is not None and name in self.features:
                raise InputError(f"the column `{name}` cannot be a feature; drop it from X, or rename it")
            named |= {} if values is None else {name: list(values)}
        for name, values in named.items():
            if len(values) != length:
                raise InputError(f"X has {length} rows, and there are {len(values)} values for `{name}`")
        rows = (
            {name: value for name, value in zip(named, row, strict=True) if not _is_missing(value)}
            for row in zip(*named.values(), strict=True)
        )
        return _native.Traces("\n".join(json.dumps(row, default=_plain) for row in rows), self.features)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value))


def _are_numbers(values: list[Any]) -> bool:
    present = [value for value in values if not _is_missing(value)]
    return bool(present) and all(isinstance(value, int | float | np.number | np.bool_) for value in present)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
