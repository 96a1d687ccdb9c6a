"""Revisions from a running `calibrev serve`."""

import contextlib
import functools
import http.client
import json
import os
import re
import urllib.parse
from collections.abc import Generator, Iterator, Mapping
from typing import Any

from . import _native
from .engine import Engine
from .errors import Error, InputError, ModelError, TemporaryError
from .results import Outcome, Repair, Revision, from_json
from .subject import Subject

# What a request may set. All else was set when the server started.
SETTINGS = ("calibrator", "workload", "allow_unchanged")
HOST = re.compile(r"([\w.-]+|\[[\w:.]+\])(:\d{1,5})?")
CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
TEMPORARY_STATUSES = (408, 429, 502, 503, 504)
# A stream has sent its status before it can fail.
STATUS_OF_CODE = {"invalid_request": 400, "context_length_exceeded": 400, "calibrator_mismatch": 400, "timeout": 504}


class Sidecar:
    def __init__(self, url: str, api_key: str | None, options: Mapping[str, object]) -> None:
        self._address = urllib.parse.urlsplit(url)
        if self._address.scheme not in CONNECTIONS or not HOST.fullmatch(self._address.netloc):
            raise InputError("`sidecar` must be an address such as http://127.0.0.1:8765; a key goes in `api_key`")
        self._root = self._address.path.rstrip("/").removesuffix("/v1")
        self._api_key = api_key or os.environ.get("CALIBREV_API_KEY") or None
        options = {"workload": os.environ.get("CALIBREV_WORKLOAD") or None, **options}
        self._settings = {name: value for name, value in options.items() if value is not None}
        for name in self._settings.keys() - set(SETTINGS):
            raise InputError(f"`{name}` is the sidecar's own setting; give it to `calibrev serve`")

    def revise(self, subject: Subject) -> Outcome:
        with self._ask(subject, streams=False) as response:
            fields = json.load(response)
        revisions = [Revision._of(one, fields["warnings"]) for one in fields["revisions"]]
        return from_json(Outcome, fields, revisions=revisions)

    def stream(self, subject: Subject) -> Generator[Revision, None, None]:
        with self._ask(subject, streams=True) as response:
            for name, fields in _events(response):
                if name == "result":
                    return
                if name != "revision":
                    raise _failure(fields, STATUS_OF_CODE.get(fields["error"]["code"], 500))
                yield Revision._of(fields, fields["warnings"])
        raise TemporaryError(f"the sidecar at {self._address.netloc} hung up before its last revision")

    def repair(self, subject: Subject, options: Mapping[str, object]) -> Repair:
        if "calibrator" in self._settings:
            raise InputError(
                "a sidecar's `calibrator` cannot judge a repair, whose tests and confidences are made here"
            )
        return self._as_upstream.repair(subject, options)

    @functools.cached_property
    def _as_upstream(self) -> Engine:
        """A sidecar executes no code, so the tests run here, and it only writes."""
        url = self._address._replace(path=f"{self._root}/v1").geturl()
        return Engine({"upstream": url, "upstream_key": self._api_key, "workload": self._settings.get("workload")})

    def feedback(self, revision: Revision, correct: bool) -> None:
        if isinstance(revision._source, _native.Revision):
            return self._as_upstream.feedback(revision, correct)
        if revision.trace_id is None:
            raise InputError("this revision has no `trace_id`; start the sidecar with --store FILE to give feedback")
        label = revision.calibrator["label"] if revision.calibrator else "correct"
        with self._post("feedback", {"trace_id": revision.trace_id, label: correct}):
            pass

    def _ask(self, subject: Subject, streams: bool) -> contextlib.AbstractContextManager[http.client.HTTPResponse]:
        return self._post("revise", {**subject.for_sidecar(), **self._settings, "tokens": True, "stream": streams})

    @contextlib.contextmanager
    def _post(self, route: str, body: Mapping[str, Any]) -> Iterator[http.client.HTTPResponse]:
        """Closing the connection stops the sidecar's work. urllib would hand the code to any proxy or redirect."""
        headers = {"Content-Type": "application/json"}
        if self._api_key:
            headers["Authorization"] = f"Bearer {self._api_key}"
        try:
            with contextlib.closing(CONNECTIONS[self._address.scheme](self._address.netloc)) as connection:
                connection.request("POST", f"{self._root}/v1/{route}", json.dumps(body, default=os.fspath), headers)
                with connection.getresponse() as response:
                    if response.status != 200:
                        is_ours = response.headers.get_content_type() == "application/json"
                        raise _failure(json.load(response) if is_ours else {}, response.status)
                    yield response
        except (OSError, http.client.HTTPException) as error:
            raise TemporaryError(f"no sidecar answers at {self._address.netloc}: {error}") from error
        except json.JSONDecodeError as error:
            raise ModelError(f"{self._address.netloc} does not answer as a sidecar does: {error}") from error


def _events(response: http.client.HTTPResponse) -> Iterator[tuple[str, Any]]:
    event: dict[str, str] = {}
    for line in response:
        name, _, value = line.decode().strip().partition(":")
        event[name] = value.strip()
        if not line.strip() and "data" in event:
            yield event.pop("event", ""), json.loads(event.pop("data"))


def _failure(answer: Any, status: int) -> Error:
    kind = TemporaryError if status in TEMPORARY_STATUSES else InputError if 400 <= status < 500 else ModelError
    try:
        return kind(answer["error"]["message"])
    except (KeyError, TypeError):
        return kind(f"the sidecar answered with status {status}")
