"""Python sees Ctrl-C only between its own steps. So a compiled call runs in a thread, while the caller's waits."""

import queue
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from ._native import Interrupt

Result = TypeVar("Result")

# A pass of the model and a run of the tests end within this. A download, the loading of weights and a fit run on.
SECONDS_TO_STOP = 2


def stream(work: Callable[[Interrupt, Callable[[Any], None]], Result]) -> Generator[Any, None, Result]:
    """Yields what `work` hands to its second argument, and returns its result. Leaving early calls it off."""
    interrupt = Interrupt()
    events: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()

    def report() -> None:
        try:
            events.put(("returned", work(interrupt, lambda item: events.put(("found", item)))))
        except BaseException as error:
            events.put(("raised", error))

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        while (event := events.get())[0] == "found":
            yield event[1]
    except BaseException:
        interrupt.cancel()
        thread.join(SECONDS_TO_STOP)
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
