"""Python sees Ctrl-C only between its own steps. So a compiled call runs in a thread, while the caller's waits."""

import os
import threading
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any, TypeVar

from ._native import Interrupt

Result = TypeVar("Result")
Job = tuple[Callable[..., Any], Interrupt, SimpleQueue[tuple[str, Any]], threading.Event]

# A pass of the model and a run of the tests end within this. A download, the loading of weights and a fit run on.
SECONDS_TO_STOP = 2

# Threads are kept, since starting one slows every call. An executor's would hold up the interpreter's exit.
_idle: list[SimpleQueue[Job]] = []
os.register_at_fork(after_in_child=_idle.clear)


def _serve(jobs: SimpleQueue[Job]) -> None:
    while True:
        _do(jobs, jobs.get())


def _do(jobs: SimpleQueue[Job], job: Job) -> None:
    """In a frame of its own, so that an idle thread keeps no model alive."""
    work, interrupt, events, done = job
    try:
        end = ("returned", work(interrupt, lambda item: events.put(("found", item))))
    except BaseException as error:
        end = ("raised", error)
    _idle.append(jobs)
    done.set()
    events.put(end)


def _start(job: Job) -> None:
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve, args=[jobs], daemon=True).start()
    jobs.put(job)


def stream(work: Callable[[Interrupt, Callable[[Any], None]], Result]) -> Generator[Any, None, Result]:
    """Yields what `work` hands to its second argument, and returns its result. Leaving early calls it off."""
    interrupt, done = Interrupt(), threading.Event()
    events: SimpleQueue[tuple[str, Any]] = SimpleQueue()
    _start((work, interrupt, events, done))
    try:
        while (event := events.get())[0] == "found":
            yield event[1]
    except BaseException:
        interrupt.cancel()
        done.wait(SECONDS_TO_STOP)
        raise
    if event[0] == "raised":
        raise event[1]
    result: Result = event[1]
    return result


def wait(work: Callable[[Interrupt], Result]) -> Result:
    try:
        next(stream(lambda interrupt, _: work(interrupt)))
    except StopIteration as end:
        result: Result = end.value
    return result
