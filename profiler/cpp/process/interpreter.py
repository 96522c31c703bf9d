"""Starts the process for `child.py`.

A command forks itself, as it has already imported most of what the child needs. A user's own program may have
threads and state that a fork would break, so there a new interpreter starts.
"""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from aicprof.profiler.base.own_process import is_own_process
from aicprof.profiler.base.relay import copy_lines, relay, started

_CHILD = "aicprof.profiler.cpp.process.child"
_STDOUT, _STDERR = 1, 2
_chores: list[Callable[[], object]] = []


def run_child(folder: Path) -> int:
    """Runs the job in `folder`, copies what it prints to standard output, and returns its exit status."""
    return _run_forked(folder) if is_own_process() else _run_anew(folder)


@contextlib.contextmanager
def meanwhile(chore: Callable[[], object]) -> Iterator[None]:
    """A command does the chore while the first C++ program within this runs."""
    _chores.append(chore)
    try:
        yield
    finally:
        _chores.clear()


def _run_anew(folder: Path) -> int:
    # The child finds modules where this process does, and not in the user's folder unless aicprof is there.
    is_in_checkout = Path(__file__).resolve().parents[3] == Path.cwd()
    paths = os.pathsep.join(
        path for path in sys.path if path and (is_in_checkout or Path(path) != Path.cwd())
    )
    with started(
        [sys.executable, "-P", "-m", _CHILD, str(folder)], os.environ | {"PYTHONPATH": paths}
    ) as child:
        return relay(child)


def _run_forked(folder: Path) -> int:
    reading_end, writing_end = os.pipe()
    if (child := os.fork()) == 0:
        os.close(reading_end)
        _become_child(folder, writing_end)
    os.close(writing_end)
    try:
        with os.fdopen(reading_end, encoding="utf-8", errors="replace") as output:
            while _chores:
                _chores.pop()()
            copy_lines(output)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise


def _become_child(folder: Path, output: int) -> NoReturn:
    """It never unwinds, as the frames above it belong to the command."""
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(output, _STDOUT)
        os.dup2(output, _STDERR)
        os.close(output)
        sys.stdout = sys.stderr = os.fdopen(_STDOUT, "w", buffering=1, encoding="utf-8", errors="replace")
        from aicprof.profiler.cpp.process.child import main  # noqa: PLC0415 (only the child needs it)

        main(folder)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)
