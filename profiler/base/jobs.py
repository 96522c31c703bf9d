"""Runs jobs that do not depend on each other: on this machine's cores, or on a Dask cluster."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.workers import Result, Work, pool

_CONNECT_S = 10
_ONE_AT_A_TIME = threading.Lock()  # a Dask worker's threads share its working directory, and the engine


def run_jobs(
    work: Callable[[Work], Result], jobs: Sequence[Work], title: Message, scheduler: str | None
) -> list[Result]:
    """The result of `work` for each job, in the order of `jobs`. `title` is for the progress line."""
    with pool(len(jobs), title) if scheduler is None else cluster(scheduler) as executor:
        progress.show(title, 0, len(jobs))
        futures = [executor.submit(_work_in_folder, work, job, Path.cwd()) for job in jobs]
        return progress.results_of(futures, title)


def _work_in_folder(work: Callable[[Work], Result], job: Work, folder: Path) -> Result:
    if not folder.is_dir():
        raise InputError(
            Message(
                "a worker has no {folder}: give all of them the same files at the same path", folder=folder
            )
        )
    with _ONE_AT_A_TIME, contextlib.chdir(folder):
        return work(job)


@contextlib.contextmanager
def cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker  # noqa: PLC0415 (only the `dask` extra has it)

        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except ImportError as error:
        raise InputError(Message("--scheduler needs Dask: pip install distributed")) from error
    except (OSError, ValueError) as error:
        raise InputError(
            Message("no Dask scheduler answers at {address} ({error})", address=scheduler, error=error)
        ) from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise InputError(
                Message("a job killed each Dask worker that tried it: see their logs")
            ) from error
