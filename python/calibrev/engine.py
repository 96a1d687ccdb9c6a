"""Revisions from the engine in this process, or from the upstream that it calls."""

import json
import os
from collections.abc import Generator, Mapping
from typing import Any

from . import _native, waiting
from .errors import InputError
from .options import as_flags
from .results import Outcome, Repair, Revision, from_json
from .subject import Subject


class Engine:
    def __init__(self, options: Mapping[str, object]) -> None:
        flags = list(as_flags(options))
        self._reviser = waiting.wait(lambda _: _native.Reviser(flags))
        self._has_workload = bool(options.get("workload") or os.environ.get("CALIBREV_WORKLOAD"))
        self._workloads: dict[tuple[object, ...], str] = {}

    def _workload(self, subject: Subject, project: Any = None) -> str | None:
        """As on the command line, a call belongs to its project. Finding that runs git, so it is remembered."""
        if self._has_workload:
            return None
        place = (os.getcwd(), subject.file, project)
        if place not in self._workloads:
            self._workloads[place] = _native.workload_of(subject.file, project)
        return self._workloads[place]

    def revise(self, subject: Subject) -> Outcome:
        request = subject.for_engine(), self._workload(subject)
        text, found = waiting.wait(lambda interrupt: self._reviser.revise(*request, interrupt, None))
        fields = json.loads(text)
        return from_json(Outcome, fields, revisions=[Revision._of(one, fields["warnings"]) for one in found])

    def stream(self, subject: Subject) -> Generator[Revision, None, object]:
        request = subject.for_engine(), self._workload(subject)
        return waiting.stream(
            lambda interrupt, send: self._reviser.revise(*request, interrupt, lambda *found: send(Revision._of(*found)))
        )

    def repair(self, subject: Subject, options: Mapping[str, object]) -> Repair:
        request = subject.for_engine(), self._workload(subject, options.get("project")), list(as_flags(options))
        return Repair._of(waiting.wait(lambda interrupt: self._reviser.repair(*request, interrupt)))

    def feedback(self, revision: Revision, correct: bool) -> None:
        if not isinstance(revision._source, _native.Revision):
            raise InputError("feedback needs the revision that this reviser returned, and not a copy or a sidecar's")
        self._reviser.feedback(revision._source, correct)
