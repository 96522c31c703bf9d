"""Starts worker.py with some jobs, on this machine or on a Dask cluster, and tells how each ended."""

import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.jobs import cluster
from aicprof.profiler.base.messages import Message
from aicprof.suites import store
from aicprof.suites.accesses import preloading
from aicprof.suites.installation import fingerprint
from aicprof.suites.jobs import Job
from aicprof.suites.worker import TIMED_OUT

_QUOTED_LINES, _QUOTED_CHARACTERS = 3, 300


class Ending(NamedTuple):
    """A job with no `problem` has written its result. One that `is_lost` was stopped from outside."""

    number: int
    seconds: float
    problem: Message | None
    is_lost: bool = False


def endings(jobs: Sequence[Job], scheduler: str | None) -> Generator[Ending, None, None]:
    """Runs the jobs, and yields as each ends. Closing this stops the rest."""
    if not jobs:
        return
    if scheduler is None:
        yield from _on_this_machine(jobs)
        return
    with cluster(scheduler) as executor:
        futures = {
            executor.submit(_on_dask_worker, job, fingerprint()): place for place, job in enumerate(jobs)
        }
        for future in as_completed(futures):
            try:
                yield future.result()._replace(number=futures[future])
            except InputError:
                raise
            except Exception as error:  # such as a worker that died
                problem = Message("Dask could not run it: {error}", error=error)
                yield Ending(futures[future], 0, problem, is_lost=True)


def _on_dask_worker(job: Job, installation: str) -> Ending:
    if not job.scratch.parent.is_dir() or installation != fingerprint():
        raise InputError(
            Message(
                "a Dask worker differs from this machine: give all of them the same packages, PYTHONPATH "
                "and CXXFLAGS, and the same repository, AICPROF_CACHE and TMPDIR on a shared disk"
            )
        )
    (ending,) = _on_this_machine([job])
    return ending


def _on_this_machine(jobs: Sequence[Job]) -> Iterator[Ending]:
    jobs_file = jobs[0].scratch.with_suffix(".jobs")
    store.save(jobs_file, jobs)
    # The worker finds this aicprof, and nothing in the user's folder.
    start = (
        "import sys; sys.path.insert(0, sys.argv.pop(1)); import aicprof; del sys.path[0]; "
        "import runpy; runpy.run_module('aicprof.suites.worker', run_name='__main__')"
    )
    command = [
        sys.executable,
        "-P",
        "-u",
        "-c",
        start,
        str(Path(__file__).parents[2]),
        str(jobs_file),
    ]
    with (
        preloading() as environment,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment
        ) as worker,
    ):
        try:
            for line in worker.stdout or ():
                number, status, seconds = line.split()
                problem = _problem(jobs[int(number)], int(status))
                yield Ending(int(number), float(seconds), problem, is_lost=int(status) == -signal.SIGKILL)
        except BaseException:
            worker.terminate()
            raise
    if worker.returncode:
        raise InputError(
            Message(
                "a worker died during the {title}: this machine may have run out of memory",
                title=Message("suite"),
            )
        )


def _problem(job: Job, status: int) -> Message | None:
    if status == 0 and job.result.is_file():
        return None
    if status == TIMED_OUT:
        return Message(
            "It was stopped after {seconds:g} s: look for a loop that never ends, or raise `timeout_s`.",
            seconds=job.timeout_s,
        )
    if status == -signal.SIGKILL:
        return Message("It was ended by SIGKILL: this machine may have run out of memory.")
    if status < 0:
        return Message("It was ended by {signal}.", signal=signal.Signals(-status).name)
    if status == os.EX_SOFTWARE:
        return Message(
            "This is a fault in aicprof, and not in your kernel: {error}", error=last_lines(job.log)
        )
    return Message("It ended at once with status {status}: return from main.", status=status)


def last_lines(log: Path) -> str:
    """The end of what a job printed, on one line."""
    with log.open(encoding="utf-8", errors="replace") as lines:
        text = " / ".join(deque(filter(None, map(str.strip, lines)), _QUOTED_LINES))
    return text if len(text) <= _QUOTED_CHARACTERS else f"…{text[-_QUOTED_CHARACTERS:]}"
