"""Runs jobs that do not depend on each other: on this machine's cores, or on a Dask cluster."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from aicprof.profiler.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_S = 10


def run_jobs(
    work: Callable[[Job], Result], jobs: Sequence[Job], title: str, scheduler: str | None
) -> list[Result]:
    """In the order of `jobs`. With a terminal, a bar shows how many are done."""
    with _executor(len(jobs), scheduler) as executor:
        futures = [executor.submit(work, job) for job in jobs]
        console, hidden = Console(stderr=True), not sys.stderr.isatty()
        try:
            for future in track(
                as_completed(futures), title, len(jobs), console=console, transient=True, disable=hidden
            ):
                future.result()
        except BrokenProcessPool as error:
            raise InputError(
                f"a worker died during the {title}: this machine may have run out of memory"
            ) from error
        finally:
            for future in futures:
                future.cancel()
        return [future.result() for future in futures]


@contextlib.contextmanager
def _executor(jobs: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        with ProcessPoolExecutor(min(jobs, os.cpu_count() or 1)) as pool:
            yield pool
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'aicprof[dask]'") from error
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from error
    with client:
        yield client.get_executor(pure=False)
