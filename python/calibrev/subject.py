"""What is to be revised, as the engine and a sidecar take it."""

import json
import operator
import os
import re
from dataclasses import dataclass
from typing import Any

from . import _native
from .errors import InputError
from .options import StrPath

Lines = tuple[int, int] | int | str

FILE_NAME = re.compile(r"[\w./~-]+\.\w+")


@dataclass(frozen=True)
class Subject:
    file: os.PathLike[str] | None
    function: str | None
    fields: dict[str, Any]

    @classmethod
    def of(cls, code: StrPath, function: str | None, lines: Lines | None, **fields: Any) -> "Subject":
        if function is not None and lines is not None:
            raise InputError("give `function` or `lines`, and not both")
        span = lines if lines is None else ":".join(map(str, lines if isinstance(lines, tuple | list) else [lines]))
        file = code if isinstance(code, os.PathLike) else None
        fields = {**fields, "code": "" if file else text_of(code), "lines": span}
        return cls(file, function, {name: value for name, value in fields.items() if value is not None})

    def for_engine(self) -> tuple[os.PathLike[str] | None, str, str | None]:
        return self.file, json.dumps(self.fields, default=operator.index), self.function

    def for_sidecar(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(_native.case(self.for_engine()))
        return fields


def text_of(code: StrPath) -> str:
    """A string is the code itself, and a path is a file that holds it."""
    if isinstance(code, os.PathLike):
        try:
            with open(code, encoding="utf-8", newline="") as file:
                return file.read()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"{os.fspath(code)}: {error}") from error
    if not isinstance(code, str):
        raise TypeError(f"code must be a str or a pathlib.Path, not {type(code).__name__}")
    # The model would revise the name, and the result would get a confidence.
    if FILE_NAME.fullmatch(code) or os.path.isfile(code):
        raise InputError(f"a string is taken as code, and {code!r} names a file; pass pathlib.Path({code!r})")
    return code
