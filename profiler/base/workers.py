"""Other processes on this machine's cores, which end when the command does."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.own_process import is_own_process

Work = TypeVar("Work")
Result = TypeVar("Result")

_WATCH_S = 0.2
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # with either, a worker is our own child


@contextlib.contextmanager
def pool(most: int, title: str) -> Iterator[Executor]:
    workers, direct = min(most, os.cpu_count() or 1), multiprocessing.get_context(_START_METHOD)
    try:
        with ProcessPoolExecutor(workers, direct, _start_worker, (os.getpid(),)) as executor:
            yield executor
    except BrokenProcessPool as error:
        raise InputError(
            f"a worker died during the {title}: this machine may have run out of memory"
        ) from error


def side_by_side(work: Callable[[Work], Result], jobs: Sequence[Work], most: int, title: str) -> list[Result]:
    """Only a command does them in other processes. A user's own program has not asked for any."""
    if min(most, len(jobs)) < 2 or not is_own_process():
        return [*map(work, jobs)]
    with pool(min(most, len(jobs)), title) as executor:
        return [*executor.map(work, jobs)]


def _start_worker(parent: int) -> None:
    """Ctrl-C ends a worker at once, and the command says so."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    progress.listeners.clear()
    threading.Thread(target=_end_with_parent, args=[parent], daemon=True).start()


def _end_with_parent(parent: int) -> None:
    """A command that is killed cannot end its workers."""
    while os.getppid() == parent:
        time.sleep(_WATCH_S)
    os._exit(1)
