"""Other processes on this machine's cores, which end when the command does."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, TypeVar

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.limits import INSTRUCTIONS
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.own_process import Terminated, is_own_process, unwinding_on_sigterm

Work = TypeVar("Work")
Result = TypeVar("Result")

_WATCH_S = 0.2
_WORTH_A_PROCESS = 1_000_000  # instructions
_SIMULATING = Message("simulating")
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # with either, a worker is our own child


class _Workers(ProcessPoolExecutor):
    def submit(self, work: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return super().submit(_until_stopped, partial(work, *args, **kwargs))


@contextlib.contextmanager
def pool(most: int, title: Message) -> Iterator[Executor]:
    """At most `most` worker processes, and no more than there are cores. `title` names the work in errors."""
    executor = _Workers(
        max_workers=min(most, os.cpu_count() or 1),
        mp_context=multiprocessing.get_context(_START_METHOD),
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    try:
        yield executor
    except BrokenProcessPool as error:
        raise InputError(
            Message("a worker died during the {title}: this machine may have run out of memory", title=title)
        ) from error
    finally:
        executor.shutdown(cancel_futures=True)


def runs_at_once(instructions: int) -> int:
    """How many programs of this size to simulate side by side, in as much memory as the largest run takes."""
    return max(1, INSTRUCTIONS.value // instructions) if instructions >= _WORTH_A_PROCESS else 1


def side_by_side(
    work: Callable[[Work], Result], jobs: Sequence[Work], most: int, title: Message
) -> list[Result]:
    """The result of `work` for each simulation in `jobs`, with at most `most` running at once.

    Only a command starts other processes for them, as a user's own program has not asked for any.
    """
    if min(most, len(jobs)) < 2 or not is_own_process():
        return progress.counting(work, jobs, _SIMULATING)
    with pool(min(most, len(jobs)), title) as executor:
        return progress.results_of([executor.submit(work, job) for job in jobs], _SIMULATING)


def _until_stopped(job: Callable[[], Result]) -> Result:
    """A worker that is stopped in a job removes that job's temporary files, and takes no other."""
    try:
        with unwinding_on_sigterm():
            return job()
    except Terminated:
        os._exit(1)


def _start_worker(parent: int) -> None:
    """Ctrl-C ends a worker as SIGTERM does, and only the command says so."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, lambda *_: signal.raise_signal(signal.SIGTERM))
    progress.start_afresh()
    threading.Thread(target=_end_with_parent, args=[parent], daemon=True).start()


def _end_with_parent(parent: int) -> None:
    """A command that is killed cannot end its workers."""
    while os.getppid() == parent:
        time.sleep(_WATCH_S)
    os._exit(1)
