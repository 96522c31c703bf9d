"""A command has its process to itself. The Python API runs in its user's, and leaves that as it is."""

import gc
import os

_taken: set[int] = set()


def take_process() -> None:
    """The engine keeps millions of small objects, and a collection of garbage visits them all."""
    gc.set_threshold(200_000, 20, 20)
    _taken.add(os.getpid())


def is_own_process() -> bool:
    return os.getpid() in _taken
