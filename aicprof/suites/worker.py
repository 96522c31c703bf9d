"""The process that runs jobs side by side. Each is a fork of it, so a crash or a hang costs only that job.

It is given a file of jobs. As each ends, it prints a line: the job's number, its exit status and its seconds.
"""

import contextlib
import fcntl
import importlib
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from aicprof.profiler.base.own_process import Terminated, take_process, unwinding_on_sigterm
from aicprof.suites import store
from aicprof.suites.jobs import Job

TIMED_OUT = 124  # as the command `timeout` has it
_POLL_S = 0.02
_TIME_TO_TIDY_S = 2
_ROOM_TO_START_BYTES = 1 << 30
_LEAST_ROOM_BYTES = 256 << 20
_CONTROL_GROUP = Path("/sys/fs/cgroup")


@dataclass
class _Task:
    number: int
    job: Job
    needs_all_memory: bool = False
    has_shared_memory: bool = False
    process: int = 0
    start_s: float = 0
    lock: int | None = None


class _Scheduler:
    """A job that runs short of memory beside others is stopped, and runs again alone."""

    def __init__(self, jobs: list[Job]) -> None:
        self._waiting = deque(_Task(number, job) for number, job in enumerate(jobs))
        self._running: list[_Task] = []
        self._cores, self._parent = len(os.sched_getaffinity(0)), os.getppid()
        self._folder = jobs[0].scratch.parent

    def run(self) -> None:
        try:
            while (self._waiting or self._running) and self._is_awaited():
                self._start_one()
                time.sleep(_POLL_S)
                for task in [*self._running]:
                    self._look_at(task)
                if len(self._running) > 1 and free_memory_bytes() < _LEAST_ROOM_BYTES:
                    self._again_alone(self._running[-1])
        finally:
            for task in [*self._running]:
                self._stop(task)

    def _is_awaited(self) -> bool:
        """A Dask worker outlives the command, but the command removes its temporary folder as it ends."""
        return os.getppid() == self._parent and self._folder.is_dir()

    def _start_one(self) -> None:
        if self._running and (
            len(self._running) >= self._cores
            or self._running[0].needs_all_memory
            or free_memory_bytes() < _ROOM_TO_START_BYTES
        ):
            return
        may_start = (task for task in self._waiting if not (task.needs_all_memory and self._running))
        if task := next(filter(_lock_folder, may_start), None):
            self._waiting.remove(task)
            self._running.append(task)
            for running in self._running:
                running.has_shared_memory |= len(self._running) > 1
            task.start_s, task.process = time.monotonic(), os.fork()
            if task.process == 0:
                _work_on(task.job)

    def _look_at(self, task: _Task) -> None:
        has_ended = _ending_of(task)
        seconds = time.monotonic() - task.start_s
        if not has_ended and seconds <= task.job.timeout_s:
            return
        if has_ended and has_ended.si_status == signal.SIGKILL and task.has_shared_memory:
            self._again_alone(task)
            return
        status = self._stop(task)
        print(task.number, status if has_ended else TIMED_OUT, seconds, flush=True)

    def _again_alone(self, task: _Task) -> None:
        self._stop(task)
        shutil.rmtree(task.job.scratch, ignore_errors=True)
        self._waiting.append(_Task(task.number, task.job, needs_all_memory=True))

    def _stop(self, task: _Task) -> int:
        """Ends the job and all that it has started. Returns its exit status."""
        self._running.remove(task)
        os.kill(task.process, signal.SIGTERM)  # so that a build removes its folder in the cache
        deadline_s = time.monotonic() + _TIME_TO_TIDY_S
        while not _ending_of(task) and time.monotonic() < deadline_s:
            time.sleep(_POLL_S)
        os.kill(task.process, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(task.process, signal.SIGKILL)
        if task.lock is not None:
            fcntl.flock(task.lock, fcntl.LOCK_UN)  # later forks have it open too
            os.close(task.lock)
        return os.waitstatus_to_exitcode(os.waitpid(task.process, 0)[1])


def _ending_of(task: _Task) -> os.waitid_result | None:
    return os.waitid(os.P_PID, task.process, os.WEXITED | os.WNOHANG | os.WNOWAIT)


def _lock_folder(task: _Task) -> bool:
    """Whether the job may use its working folder now. A check reads the files that its run wrote there."""
    if task.job.lock is None:
        return True
    folder, mode = task.job.lock
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    task.lock = descriptor
    return True


def _work_on(job: Job) -> NoReturn:
    """What the job prints goes to its log. It never unwinds, as the frames above belong to the scheduler."""
    status = os.EX_SOFTWARE
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        job.scratch.mkdir(exist_ok=True)
        tempfile.tempdir = os.environ["TMPDIR"] = str(job.scratch)
        with job.log.open("wb") as log:
            os.dup2(log.fileno(), sys.stdout.fileno())
            os.dup2(log.fileno(), sys.stderr.fileno())
        take_process()
        with unwinding_on_sigterm():
            job.do()
        status = 0
    except Terminated:
        signal.raise_signal(signal.SIGTERM)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def free_memory_bytes() -> int:
    """A container may have a lower limit than its machine."""
    free_bytes: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError, KeyError):  # there is no limit
        used = dict(map(str.split, (_CONTROL_GROUP / "memory.stat").read_text().splitlines()))
        return min(free_bytes, int((_CONTROL_GROUP / "memory.max").read_text()) - int(used["anon"]))
    return free_bytes


def main(jobs_file: Path) -> None:
    with contextlib.suppress(KeyboardInterrupt), unwinding_on_sigterm():
        jobs: list[Job] = store.load(jobs_file)
        for module in {module for job in jobs for module in job.modules}:
            importlib.import_module(module)
        _Scheduler(jobs).run()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
