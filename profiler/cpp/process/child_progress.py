"""Carries the child's progress to the supervisor, through a file that holds only its latest step."""

import contextlib
import pickle
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from aicprof.profiler.base import progress
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole

_FILE = "progress"
_INTERVAL_S = 0.1


@contextlib.contextmanager
def shown(folder: Path, first_step: Message) -> Iterator[None]:
    """Shows what the child that works in `folder` reports. The file exists only if somebody listens."""
    if not progress.listeners:
        yield
        return
    file, has_ended = folder / _FILE, threading.Event()
    file.write_bytes(pickle.dumps((first_step, 0, 0)))
    progress.show(first_step)

    def follow() -> None:
        while not has_ended.wait(_INTERVAL_S):
            progress.show(*pickle.loads(file.read_bytes()))

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        has_ended.set()
        follower.join()


def report_in(folder: Path) -> None:
    """Makes the child write its steps down, if the supervisor shows them."""
    file, due_s = folder / _FILE, 0.0

    def write(step: Message, done: int, total: int) -> None:
        nonlocal due_s
        is_last = done == total > 0
        if is_last or time.monotonic() >= due_s:
            write_whole(file, pickle.dumps((step, done, total)))
            due_s = time.monotonic() + _INTERVAL_S

    progress.start_afresh()
    if file.exists():
        progress.listeners.append(write)
