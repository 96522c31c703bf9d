"""The host runtime for Python: devices, contexts, streams, events and memory. See docs/host.md."""

from aicprof.profiler.python.host_calls import (
    Handle,
    Memory,
    create_context,
    create_event,
    create_stream,
    destroy,
    event_elapsed_time,
    finalize,
    free,
    init,
    malloc,
    malloc_host,
    memcpy,
    memcpy_async,
    record_event,
    reset_device,
    set_current_context,
    set_device,
    stream_wait_event,
    synchronize_device,
    synchronize_event,
    synchronize_stream,
)

__all__ = [
    "Handle", "Memory", "create_context", "create_event", "create_stream", "destroy", "event_elapsed_time",
    "finalize", "free", "init", "malloc", "malloc_host", "memcpy", "memcpy_async", "record_event",
    "reset_device", "set_current_context", "set_device", "stream_wait_event", "synchronize_device",
    "synchronize_event", "synchronize_stream",
]  # fmt: skip
