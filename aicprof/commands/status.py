"""One line on a terminal that says what a long command is doing. Without a terminal there is none."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from aicprof.profiler.base import progress


class InterruptingStderr:
    """Standard error, with the line taken away before anything is printed."""

    def __init__(self) -> None:
        self._stream = sys.stderr

    def write(self, text: str) -> int:
        with progress.cleared():
            return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def status_line() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from aicprof.commands.progress_line import ProgressLine

    listener = ProgressLine().show
    progress.listeners.append(listener)
    try:
        yield
    finally:
        progress.clear()
        progress.listeners.remove(listener)
