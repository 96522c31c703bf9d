"""The time between two events, for a host that asks while it is being recorded."""

from aicprof.profiler.recording.recorder import Recorder

_PS_PER_MS = 1e9


def elapsed_ms(recorder: Recorder, start: int, end: int) -> float:
    """The simulated time from one event to the other. It simulates all that was recorded so far."""
    from aicprof.profiler.timing.tables import event_times_ps  # noqa: PLC0415 (few programs need it)

    for event in (start, end):
        recorder.host.require_time_of(event)
    times_ps = event_times_ps(recorder.program(), recorder.chip)
    return (times_ps[end] - times_ps[start]) / _PS_PER_MS
