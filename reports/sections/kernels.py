"""The table of the longest kernels."""

from math import isnan

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.bound import bound_of
from aicprof.analyzers.bound.wording import short_name
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.quantities import percent
from aicprof.profiler.base.messages import Message, sentences
from aicprof.reports.sections.section import (
    COUNT,
    INPUT_SHAPES,
    KERNEL,
    PIPE,
    TOTAL_US,
    Bar,
    Cell,
    Column,
    Row,
    Section,
    microseconds,
)
from aicprof.reports.sections.shapes import short_shapes


def longest_kernels(analysis: Analysis, most: int, with_callers: bool = False) -> Section | None:
    computing = [(index, kernel) for index, kernel in enumerate(analysis.kernel_groups) if kernel.computes]
    if len(analysis.profile.launches) <= 1 or not computing:
        return None
    shown = dict(computing[:most])
    with_callers = with_callers and any(kernel.host_call for kernel in shown.values())
    all_shapes = short_shapes([(kernel.name, kernel.shapes) for kernel in shown.values()])
    rows: list[Row] = []
    for (index, kernel), shapes in zip(shown.items(), all_shapes, strict=True):
        names = [Cell(kernel.name, link="kernels", target=str(index))]
        if with_callers:
            names.append(_launchers(kernel, index))
        rows.append((*names, shapes, *_time_and_bound(analysis, kernel)))
    columns = (
        *([KERNEL, Column(Message("launched by"))] if with_callers else [KERNEL]),
        INPUT_SHAPES,
        COUNT,
        TOTAL_US,
        Column(Message("bound by")),
        PIPE,
        Column(Message("busy")),
        Column(Message("of roof"), wraps=False),
    )
    notes = []
    if len(computing) > most:
        notes.append(
            Message(
                "The {shown} longest of {total:,} kernels, told apart by name, type and input shapes.",
                shown=most,
                total=len(computing),
            )
        )
    if any(analysis.roof(kernel) for kernel in shown.values()):
        meaning = Message("Of roof: the time that the nearest roof alone needs, over the kernel's.")
        notes.append(sentences(meaning, _which_roofs(analysis)))
    return Section("longest-kernels", Message("Longest kernels"), columns, tuple(rows), tuple(notes))


def _launchers(kernel: Kernel, index: int) -> Cell:
    """A line for each operator that launches the kernel. Where there are several, each has its count."""
    calls = kernel.host_calls.most_common()
    lines = [
        Cell(f"{name} ×{count:,}" if len(calls) > 1 else name, link="operator", target=f"{index} {name}")
        for name, count in calls
    ]
    return lines[0]._replace(below=tuple(lines[1:])) if lines else Cell("")


def _time_and_bound(analysis: Analysis, kernel: Kernel) -> Row:
    busiest, roof = kernel.busiest, analysis.roof(kernel)
    return (
        f"{len(kernel.launches):,}",
        microseconds(None if isnan(kernel.time_us) else kernel.time_us),
        short_name(kernel, bound_of(kernel)),
        busiest.pipe.name if busiest else "",
        Bar(busiest.ratio, busiest.pipe) if busiest else "",
        Message("{share} {roof}", share=percent(roof.ratio), roof=roof.name) if roof else "",
    )


def _which_roofs(analysis: Analysis) -> Message:
    if (chip := analysis.roofs_chip) is None:
        return Message("Memory's roof needs --chip.")
    if analysis.profile.chip is None:
        return Message(
            "The roofs are those of the {chip}, which has this profile's clock and cores (--chip names "
            "another); with data in L2, a kernel can pass 100% of memory.",
            chip=chip.name,
        )
    return Message(
        "The roofs are those of the {chip}; with data in L2, a kernel can pass 100% of memory.",
        chip=chip.name,
    )
