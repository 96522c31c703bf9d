"""The calls that prepare a core or mark its timeline, as C++ spells them."""

from collections.abc import Callable

from aicprof.profiler.cpp.bindings import texts
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.ops import core_state, marks


def _named_or_numbered(mark: Callable[[str], None]) -> Callable[[int | str], None]:
    return lambda name: mark(name if isinstance(name, str) else f"{name} ({name:#x})")


CALLS: Calls = {
    "InitSocState": core_state.init_soc_state,
    "ICachePreLoad": core_state.preload_instructions,
    "DataCachePreload": core_state.preload_data,
    "Hazard": texts.hazard,
    "CallOrReturn": marks.call_or_return,
    "RecordMetric": marks.record_metric,
    "Mark": _named_or_numbered(marks.mark),
    "TraceStart": _named_or_numbered(marks.trace_start),
    "TraceStop": _named_or_numbered(marks.trace_stop),
}
