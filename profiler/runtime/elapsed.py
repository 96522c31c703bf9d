"""The time between two events, for a host that asks while it is being recorded."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.timing.tables import event_times_ps

_PS_PER_MS = 1e9


def elapsed_ms(recorder: Recorder, start: int, end: int) -> float:
    """It simulates all that was recorded so far."""
    for event in (start, end):
        if not recorder.host.has_waited_for(event):
            raise KernelError("this event may not have happened yet: synchronise it, or its stream, first")
    times = event_times_ps(recorder.program(), recorder.chip)
    return (times[end] - times[start]) / _PS_PER_MS
