"""Stops Python code that is stuck, by raising an exception in its thread from another."""

import contextlib
import ctypes
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from aicprof.profiler.python.locations import is_engine
from aicprof.profiler.recording.core import running
from aicprof.profiler.recording.recorder import Recorder

_TICK_S = 0.1


class Stuck(SystemExit):
    """It is no `Exception`, so that the user's own handlers let it pass."""


@contextlib.contextmanager
def watched(recorder: Recorder, limit_s: float, host_starter: str) -> Iterator[None]:
    """Raises `Stuck` in code that makes no progress for `limit_s`.

    For the host, progress is a launch. For a block, it is a write further into global memory.
    `host_starter` is the file of aicprof's own that calls the host.
    """
    watchdog = _Watchdog(recorder, limit_s, host_starter)
    watchdog.start()
    try:
        yield
    finally:
        watchdog.finished.set()
        watchdog.join()


class _Runner(NamedTuple):
    """The thread that runs the user's code now, and a value that changes whenever it makes progress."""

    thread: int
    progress: Hashable


class _Watchdog(threading.Thread):
    def __init__(self, recorder: Recorder, limit_s: float, host_starter: str) -> None:
        super().__init__(daemon=True)
        self.finished = threading.Event()
        self._recorder, self._limit_s = recorder, limit_s
        self._host_thread, self._host_starter = threading.get_ident(), host_starter
        self._furthest_write = Counter[tuple[int, int]]()  # by launch and block

    def run(self) -> None:
        ticks = Counter[Hashable]()
        while not self.finished.wait(_TICK_S):
            if (runner := self._runner()) is None:
                continue
            ticks[runner.progress] += 1
            if ticks[runner.progress] * _TICK_S > self._limit_s:
                del ticks[runner.progress]
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(runner.thread), ctypes.py_object(Stuck)
                )

    def _runner(self) -> _Runner | None:
        """None while aicprof builds or simulates for the host, as that time is not the user's."""
        launch = len(self._recorder.launches)
        if (core := running.core) is None:
            return _Runner(self._host_thread, launch) if self._host_runs_own_code() else None
        block = launch, core.place
        latest_write = core.launch.writes.latest_starts.get(core.place, 0)
        self._furthest_write[block] = max(self._furthest_write[block], latest_write)
        for thread, frame in sys._current_frames().items():
            waits_for_its_turn = frame.f_code.co_filename == threading.__file__
            if thread in running.kernel_threads and not waits_for_its_turn:
                return _Runner(thread, (block, self._furthest_write[block]))
        return None

    def _host_runs_own_code(self) -> bool:
        """Whether the innermost call of aicprof on the host's thread is the one that started the host."""
        stack = traceback.walk_stack(sys._current_frames()[self._host_thread])
        files = (frame.f_code.co_filename for frame, _ in stack)
        innermost = next(filter(is_engine, files), "")
        return Path(innermost).name == Path(self._host_starter).name
