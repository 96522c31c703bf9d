"""Ends a program that is stuck. It has a thread of its own, which runs while C++ does."""

import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from aicprof.profiler.recording.core import Core, running

STUCK = signal.SIGUSR1  # runtime/program.cpp reports it as it does a crash, with the line that was running
_TICK_S = 0.1


class _Stretch(NamedTuple):
    """A part of the run that must end within the time limit. `key` tells it from the others."""

    thread: int
    key: Hashable


class RunningCode:
    """Which of the user's code is running: the host's between two launches, or one block."""

    def __init__(self) -> None:
        self._is_in_host = True
        self._phase = 0  # grows with each recording of a launch, and with each return to the host
        self._threads: dict[Core, int] = {}
        self._reach = Counter[tuple[int, int]]()

    def leave_host(self) -> None:
        self._is_in_host = False

    def enter_host(self) -> None:
        self._phase += 1
        self._is_in_host = True

    def begin_recording(self) -> None:
        self._phase += 1

    def runs_on_this_thread(self, core: Core) -> None:
        self._threads[core] = threading.get_ident()

    def end_recording(self) -> None:
        self._threads.clear()

    def current(self) -> _Stretch | None:
        """None while the engine works for itself.

        A block begins a new stretch whenever it writes further into global memory, as it is then not stuck.
        """
        if (core := running.core) is not None and (thread := self._threads.get(core)):
            block = self._phase, core.place
            latest_write = core.launch.writes.latest_starts.get(core.place, 0)
            self._reach[block] = max(self._reach[block], latest_write)
            return _Stretch(thread, (block, self._reach[block]))
        if self._is_in_host:
            return _Stretch(threading.main_thread().ident or 0, self._phase)
        return None


def watch(limit_s: float, activity: RunningCode) -> None:
    parent, ticks = os.getppid(), Counter[Hashable]()

    def loop() -> None:
        while os.getppid() == parent:
            time.sleep(_TICK_S)
            if stretch := activity.current():
                ticks[stretch.key] += 1
                if ticks[stretch.key] * _TICK_S > limit_s:
                    signal.pthread_kill(stretch.thread, STUCK)
                    return
        os._exit(1)  # nobody is waiting for the result

    threading.Thread(target=loop, daemon=True).start()
