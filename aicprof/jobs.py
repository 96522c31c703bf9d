"""Runs jobs that do not depend on each other: on this machine's cores, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TypeVar

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError

Work = TypeVar("Work")
Result = TypeVar("Result")

_CONNECT_S, _WATCH_S = 10, 0.2
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # with either, a worker is our own child
_ONE_AT_A_TIME = threading.Lock()  # a Dask worker's threads share its working directory, and the engine


def run_jobs(
    work: Callable[[Work], Result], jobs: Sequence[Work], title: str, scheduler: str | None
) -> list[Result]:
    """In the order of `jobs`."""
    with _executor(len(jobs), scheduler) as executor:
        progress.show(title, 0, len(jobs))
        futures = [executor.submit(_do, work, job, Path.cwd()) for job in jobs]
        try:
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                progress.show(title, done, len(jobs))
        except BrokenProcessPool as error:
            raise InputError(
                f"a worker died during the {title}: this machine may have run out of memory"
            ) from error
        finally:
            for future in futures:
                future.cancel()
        return [future.result() for future in futures]


def _do(work: Callable[[Work], Result], job: Work, folder: Path) -> Result:
    if not folder.is_dir():
        raise InputError(f"a worker has no {folder}: give all of them the same files at the same path")
    with _ONE_AT_A_TIME, contextlib.chdir(folder):
        return work(job)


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


@contextlib.contextmanager
def _executor(jobs: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        workers, direct = min(jobs, os.cpu_count() or 1), multiprocessing.get_context(_START_METHOD)
        with ProcessPoolExecutor(workers, direct, _start_worker, (os.getpid(),)) as pool:
            yield pool
        return
    try:
        from distributed import Client, KilledWorker

        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install distributed") from error
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise InputError("a job killed each Dask worker that tried it: see their logs") from error
