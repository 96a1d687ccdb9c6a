"""Revisions from the engine in this process, or from the upstream that it calls."""

import json
from collections.abc import Generator, Mapping

from . import _native, waiting
from .errors import InputError
from .options import as_flags
from .results import Outcome, Repair, Revision, from_json
from .subject import Subject


class Engine:
    def __init__(self, options: Mapping[str, object]) -> None:
        flags = list(as_flags(options))
        self._reviser = waiting.wait(lambda _: _native.Reviser(flags))

    def revise(self, subject: Subject) -> Outcome:
        text, found = waiting.wait(lambda interrupt: self._reviser.revise(subject.for_engine(), interrupt, None))
        fields = json.loads(text)
        return from_json(Outcome, fields, revisions=[Revision._of(one, fields["warnings"]) for one in found])

    def stream(self, subject: Subject) -> Generator[Revision, None, object]:
        return waiting.stream(
            lambda interrupt, send: self._reviser.revise(
                subject.for_engine(), interrupt, lambda found, warnings: send(Revision._of(found, warnings))
            )
        )

    def repair(self, subject: Subject, options: Mapping[str, object]) -> Repair:
        flags = list(as_flags(options))
        return Repair._of(waiting.wait(lambda interrupt: self._reviser.repair(subject.for_engine(), flags, interrupt)))

    def feedback(self, revision: Revision, correct: bool) -> None:
        if not isinstance(revision._source, _native.Revision):
            raise InputError("feedback needs the revision that this reviser returned, and not a copy or a sidecar's")
        self._reviser.feedback(revision._source, correct)
