"""The one object that revises, scores and repairs, wherever the model runs."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

from .engine import Engine
from .errors import InputError
from .options import RepairOptions, ReviserOptions, StrPath, require_known
from .results import Outcome, Repair, Revision
from .subject import Lines, Subject, text_of
from .verdicts import Verdict

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .sidecar import Sidecar


class Reviser:
    """A model, ready to revise code and to score revisions. Keep one for many calls; threads may share it.

    `model` is a name on the Hugging Face hub, a folder or a GGUF file, and is downloaded if need be.
    With `upstream=URL`, an OpenAI-compatible server writes. With `sidecar=URL`, a running `calibrev serve` does all.

    Wherever code is taken, a `str` is the code itself, and a `pathlib.Path` is a file, which gives the language too.
    `lines` count from 1 and include both ends. `task` is `repair`, `vulnerability`, `refinement` or your own.
    """

    def __init__(
        self,
        model: StrPath | None = None,
        *,
        sidecar: str | None = None,
        api_key: str | None = None,
        **options: Unpack[ReviserOptions],
    ) -> None:
        require_known(options, ReviserOptions)
        if sidecar is None and api_key is not None:
            raise InputError("`api_key` is a sidecar's; an upstream's goes in `upstream_key`")
        self._writer: Engine | Sidecar
        if sidecar is None:
            self._writer = Engine({"model": model, **options})
        else:
            # Its HTTP and TLS modules would slow every start of the command.
            from . import sidecar as client

            self._writer = client.Sidecar(sidecar, api_key, {"model": model, **options})

    def revise(
        self,
        code: StrPath,
        instruction: str | None = None,
        *,
        candidates: int = 1,
        language: str | None = None,
        function: str | None = None,
        lines: Lines | None = None,
        task: str | None = None,
    ) -> Outcome:
        """Up to `candidates` distinct revisions, most confident first. No file is changed."""
        fields = {"instruction": instruction, "candidates": candidates, "language": language, "task": task}
        return self._writer.revise(Subject.of(code, function, lines, **fields))

    def stream(
        self,
        code: StrPath,
        instruction: str | None = None,
        *,
        candidates: int = 4,
        language: str | None = None,
        function: str | None = None,
        lines: Lines | None = None,
        task: str | None = None,
    ) -> Generator[Revision, None, object]:
        """As `revise`, but yields each revision as it is found. The model works ahead until the loop is left."""
        fields = {"instruction": instruction, "candidates": candidates, "language": language, "task": task}
        return self._writer.stream(Subject.of(code, function, lines, **fields))

    def score(
        self,
        code: StrPath,
        revision: StrPath,
        instruction: str | None = None,
        *,
        language: str | None = None,
        function: str | None = None,
        lines: Lines | None = None,
        task: str | None = None,
    ) -> Revision:
        """Judges an edit that someone else wrote. `revision` is the whole of `code` after it, and no diff."""
        fields = {"instruction": instruction, "revision": text_of(revision), "language": language, "task": task}
        return self._writer.revise(Subject.of(code, function, lines, **fields)).best

    def repair(
        self,
        test: str,
        file: StrPath | None = None,
        instruction: str | None = None,
        *,
        language: str | None = None,
        function: str | None = None,
        lines: Lines | None = None,
        **options: Unpack[RepairOptions],
    ) -> Repair:
        """Revises until the shell command `test` passes, in a confined copy of the project, and learns from each run.

        Without a `file`, it finds the faulty function itself. `Repair.save` writes the fix.
        """
        require_known(options, RepairOptions)
        if file is None and (language, function, lines) != (None, None, None):
            raise InputError("`lines`, `function` and `language` need a `file`")
        code = "" if file is None else Path(file)
        subject = Subject.of(code, function, lines, instruction=instruction, language=language)
        return self._writer.repair(subject, {"test": test, **options})

    def feedback(self, revision: Revision, correct: bool | Verdict) -> None:
        """Tells the track record how a revision turned out, which corrects the confidences that follow."""
        if not isinstance(revision, Revision):
            raise TypeError(f"feedback is on one Revision, such as an outcome's `best`, not {type(revision).__name__}")
        # A finished process or a message would count as true.
        if not isinstance(correct, Verdict) and correct not in (True, False):
            raise TypeError(f"`correct` must be True or False, not {correct!r}")
        self._writer.feedback(revision, bool(correct))
