"""What the parts of the child process share while the program runs."""

import ctypes
import threading
from dataclasses import dataclass
from typing import NamedTuple

from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.cpp.bindings.wraps import Wraps
from aicprof.profiler.cpp.job import Job
from aicprof.profiler.cpp.process.recall.learning import KnownCall, Recaller
from aicprof.profiler.cpp.process.stacks import Stacks
from aicprof.profiler.cpp.process.watchdog import RunningCode
from aicprof.profiler.ops.clock import Clock
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.sites import NO_SITE, Site


class Caller(NamedTuple):
    """The host, or one core: the calls that it may make, and the messages that it has sent before.

    It has a `recaller` if C++ may repeat its calls.
    """

    calls: Calls
    known: dict[bytes, KnownCall]
    recaller: Recaller | None = None


class ThreadState(threading.local):
    """The call that this thread is making. `core` is None while it runs the host's code."""

    site = NO_SITE
    core: Caller | None = None

    def move_to(self, site: Site) -> None:
        self.site = site


@dataclass(frozen=True)
class Session:
    job: Job
    runtime: ctypes.CDLL
    thread: ThreadState
    stacks: Stacks
    recorder: Recorder
    memory: DeviceMemory
    clock: Clock
    wraps: Wraps
    activity: RunningCode
