"""Long work says what it is doing. Only the command line listens, and only on a terminal."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from typing import TypeVar

from aicprof.profiler.base.messages import EMPTY, Message

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_MOST_UPDATES = 200

listeners: list[Callable[[Message, int, int], None]] = []
_activities: list[Message] = []  # the outermost first
_line = threading.RLock()


def show(step: Message, done: int = 0, total: int = 0) -> None:
    """Tells the listeners of the current step, after the activities that it is a part of.

    The time left is estimated from how `done` grows while `step` and `total` stay the same.
    """
    if not listeners:
        return
    for activity in reversed(_activities):
        step = Message("{activity}, {step}", activity=activity, step=step)
    with _line:
        for listener in listeners:
            listener(step, done, total)


def clear() -> None:
    """Removes the progress line. Call it before anything else is printed."""
    with _line:
        for listener in listeners:
            listener(EMPTY, 0, 0)


@contextlib.contextmanager
def cleared() -> Iterator[None]:
    """Removes the progress line, and lets no other thread draw it again meanwhile."""
    with _line:
        clear()
        yield


@contextlib.contextmanager
def doing(activity: Message) -> Iterator[None]:
    """Names the activity that the steps shown within are a part of."""
    _activities.append(activity)
    try:
        yield
    finally:
        _activities.pop()


def counting(work: Callable[[_Job], _Result], jobs: Sequence[_Job], step: Message) -> list[_Result]:
    """The result of `work` for each job. If there are several, their count is shown, and not their steps."""
    if len(jobs) < 2:
        return [*map(work, jobs)]
    results = []
    for done, job in enumerate(jobs):
        show(step, done, len(jobs))
        with _unheard():
            results.append(work(job))
    return results


def through(items: Iterable[_Job], total: int, step: Message) -> Iterator[_Job]:
    """Yields the items, and shows how many were taken. They may be many, and each may be quick."""
    remaining, stride = iter(items), max(1, total // _MOST_UPDATES)
    for done in range(0, total, stride):
        show(step, done, total)
        yield from itertools.islice(remaining, stride)
    yield from remaining


def results_of(futures: Sequence[Future[_Result]], step: Message) -> list[_Result]:
    """Waits for jobs that run side by side, and shows their count. The first that raises ends the wait."""
    show(step, 0, len(futures))
    for done, future in enumerate(as_completed(futures), 1):
        future.result()
        show(step, done, len(futures))
    return [future.result() for future in futures]


def start_afresh() -> None:
    """For a forked process, which must not draw on its parent's line."""
    global _line
    _line = threading.RLock()  # a thread of the parent may have held it
    listeners.clear()
    _activities.clear()


@contextlib.contextmanager
def _unheard() -> Iterator[None]:
    earlier = [*listeners]
    listeners.clear()
    try:
        yield
    finally:
        listeners[:] = earlier
