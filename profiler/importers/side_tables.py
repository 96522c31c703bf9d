"""The tables that lie beside a run's tasks: memory over time, totals of host calls, and other tasks."""

from pathlib import Path

import numpy as np

from aicprof.profiler.application import (
    ALLOCATED,
    DEVICE_MEMORY,
    PROCESS_MEMORY,
    RESERVED,
    CallTotals,
    Samples,
)
from aicprof.profiler.importers import names
from aicprof.profiler.importers.draft import Draft
from aicprof.profiler.importers.sheet import Sheet
from aicprof.profiler.table import Bools, Floats, Texts

_TIME = "Timestamp(us)"


def framework_memory(component: Texts) -> Bools:
    """The rows of the one component that counts all of the framework's pools."""
    whole = next(
        (each for each in ("PTA+GE", "MindSpore+GE", "PTA", "MindSpore", "GE") if each in component), None
    )
    rows: Bools = component == whole
    return rows


def add_memory(draft: Draft, path: Path) -> None:
    """`memory_record.csv` of the framework, or `npu_mem_*.csv` of msprof."""
    sheet = Sheet(path, [_TIME])
    time_ps, who = sheet.since(draft.origin_ps, _TIME), sheet.texts("Component", "event")

    def mib(name: str) -> Floats:
        return np.fmax(sheet.numbers(f"{name}(MB)"), sheet.numbers(f"{name}(KB)") / 1024)

    held, whole = np.fmax(mib("Total Reserved"), mib("memory")), framework_memory(who)
    parts = [
        Samples(series=series, time_ps=time_ps, value=values).take(rows & ~np.isnan(values))
        for series, rows, values in (
            (ALLOCATED, whole, mib("Total Allocated")),
            (RESERVED, whole, held),
            (PROCESS_MEMORY, who == "APP", held),
            (DEVICE_MEMORY, who == "Device", held),
        )
        if series not in draft.samples.series
    ]
    draft.samples = Samples.concat([draft.samples, *parts])
    draft.notes += sheet.notes


def add_call_totals(draft: Draft, path: Path) -> None:
    """`api_statistic.csv`. The runtime's calls lie within those of AscendCL, and are left out."""
    sheet = Sheet(path, ["API Name"])
    name, level = sheet.texts("API Name"), sheet.texts("Level")
    totals = CallTotals(
        name=name,
        activity=names.each_name(names.call_activity, name),
        count=sheet.integers("Count"),
        total_us=sheet.numbers("Time(us)"),
    )
    draft.call_totals = totals.take(np.isin(level, ("acl", "AscendCL")))
    draft.notes += sheet.notes
