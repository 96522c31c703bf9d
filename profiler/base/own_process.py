"""Settings of the whole process. A command may change them; the Python API, in a user's process, may not."""

import atexit
import contextlib
import gc
import os
import signal
from collections.abc import Callable, Iterator

_taken: set[int] = set()


class Terminated(KeyboardInterrupt):
    """SIGTERM has come. Whatever unwinds on Ctrl-C, and so removes its temporary files, unwinds on this."""


def take_process() -> None:
    """Marks this process as a command's own."""
    collect_seldom()
    _taken.add(os.getpid())


def collect_seldom() -> None:
    """Makes the garbage collector run less often, and not at the exit.

    The engine keeps millions of small objects, and a full collection visits them all.
    """
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)


def is_own_process() -> bool:
    return os.getpid() in _taken


@contextlib.contextmanager
def unwinding_on_sigterm(first: Callable[[], None] = lambda: None) -> Iterator[None]:
    """SIGTERM calls `first` and raises `Terminated`. A second one does not disturb the unwinding."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)
        first()
        raise Terminated

    earlier = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
