"""The time limit on one test."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import pytest

# Once one test has proved endless, the others get this long, or ten times the slowest that ended.
BRIEF_SECONDS = 1.0


class Clock:
    """Fails a test that spins. It counts processor time, which no other load stretches and no alarm disturbs."""

    def __init__(self, seconds: float, known_endless: list[str]) -> None:
        self.seconds, self.slowest = seconds, 0.0
        self.endless, self.is_first_run = set(known_endless), not known_endless

    def limiting(self, name: str) -> Iterator[None]:
        def interrupt(*_: Any) -> None:
            self.endless.add(name)
            pytest.fail("the test does not end", pytrace=False)

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        is_suspect = name in self.endless or self.endless and self.is_first_run
        seconds = min(self.seconds, max(BRIEF_SECONDS, 10 * self.slowest)) if is_suspect else self.seconds
        start, handler = time.process_time(), signal.signal(signal.SIGPROF, interrupt)
        # It repeats, since the code may swallow the first.
        signal.setitimer(signal.ITIMER_PROF, seconds, 0.5)
        yield
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        if name not in self.endless:
            self.slowest = max(self.slowest, time.process_time() - start)
