"""The page's charts. Bokeh reads `$$` in an axis label as TeX; tooltips and text glyphs stay text."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import AllLabels, ColumnDataSource, FixedTicker, NoOverlap, NumeralTickFormatter, Range1d
from bokeh.plotting import figure

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.banks.use import bank_use
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import size
from aicprof.analyzers.tuning import Tuning, spelt
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.model.hardware import CoreKind, Memory, Pipe, core_name
from aicprof.profiler.model.program import Buffer
from aicprof.reports.page.figures import FAINT, Chart, KeyEntry, add_labels, add_tooltip, plain_figure
from aicprof.reports.page.roofline import roofline
from aicprof.reports.palette import LAUNCH_COLOUR, PIPE_COLOURS

_HEIGHT = 230
_MOST_POINTS, _LEVEL_LABELS, _CORE_TICKS = 30, 6, 10
_LABELLED_BUFFER = 0.16  # of its memory: a smaller one has no room for a label
_SHAPE_COLOURS = [colour for pipe, colour in PIPE_COLOURS.items() if pipe is not Pipe.S]


def charts(analysis: Analysis) -> list[Chart]:
    longest = next((kernel for kernel in analysis.kernel_groups if kernel.computes), None)
    if longest is None:
        return []
    found = [roofline(analysis)]
    for chart in (_balance(longest), _memory_map(longest), _banks(longest)):
        if chart.plot and len(analysis.kernel_groups) > 1:
            whose = Message("Of the longest kernel, {kernel}.", kernel=longest.name)
            chart = chart._replace(note=sentences(chart.note, whose))
        found.append(chart)
    return found


class _TrialPoint(NamedTuple):
    x: int
    time_us: float
    setting: str
    colour: str


def sweep_chart(tuning: Tuning) -> Chart:
    if not any(trial.duration_us for trial in tuning.trials):
        return Chart("sweep", Message("chart"), None, Message("every trial failed"))
    plot = plain_figure(
        320,
        x_axis_label=translated(Message("settings, in the order tried")),
        y_axis_label=translated(Message("simulated µs")),
        y_axis_type="log" if tuning.shapes else "linear",
    )
    all_points, key = [], []
    for trials, colour in zip(tuning.by_shape.values(), cycle(_SHAPE_COLOURS)):
        points = [
            _TrialPoint(index, trial.duration_us, spelt(trial.params), colour)
            for index, trial in enumerate(trials)
            if trial.duration_us
        ]
        if not points:
            continue
        plot.line([point.x for point in points], [point.time_us for point in points], color=colour, alpha=0.5)
        best = min(points, key=lambda point: point.time_us)
        plot.scatter([best.x], [best.time_us], size=16, fill_color=None, line_color=colour, line_width=2)
        label = best.setting if tuning.shapes else Message("best: {setting}", setting=best.setting)
        key.append(KeyEntry("●", colour, label))
        all_points += points
    plot.x_range.range_padding = plot.y_range.range_padding = 0.25  # type: ignore[attr-defined]
    _name_settings(plot, tuning)
    source = ColumnDataSource(
        {name: [getattr(point, name) for point in all_points] for name in _TrialPoint._fields}
    )
    dots = plot.scatter("x", "time_us", source=source, size=8, color="colour")
    add_tooltip(plot, dots, ("", "@setting"), ("µs", "@time_us{0,0.00}"))
    note = Message("The best has a circle around it. Failed trials are not drawn.")
    return Chart("sweep", Message("Sweep"), plot, note, key)


def _name_settings(plot: figure, tuning: Tuning) -> None:
    """Puts the settings on the x axis, unless there are too many."""
    of_first_shape = next(iter(tuning.by_shape.values()))
    settings = [spelt(tuning.setting(trial)).replace("$", "") for trial in of_first_shape]
    labels: dict[Any, Any] = dict(enumerate(settings)) if len(settings) <= _MOST_POINTS else {}
    plot.xaxis.ticker = FixedTicker(ticks=list(labels))
    plot.xaxis.major_label_overrides = labels
    plot.xaxis.major_label_policy = AllLabels() if len(labels) > _LEVEL_LABELS else NoOverlap()
    plot.xaxis.major_label_orientation = 0.5 if len(labels) > _LEVEL_LABELS else 0.0


def _balance(kernel: Kernel) -> Chart:
    title = Message("Core balance")
    cores = kernel.counters.take((kernel.counters.core >= 0) & (kernel.counters.time_us > 0))
    if not len(cores):
        note = Message("it needs each core's time: profile the kernel with msprof op")
        return Chart("core-balance", title, None, note)
    cores = cores.take(cores.launch == cores.launch[cores.time_us.argmax()])
    busy_us = np.nan_to_num([cores[f"{pipe.counter}_us"] for pipe in Pipe])
    busiest = list(map(Pipe, busy_us.argmax(axis=0)))
    names = list(map(core_name, cores.kind, cores.core))
    source = ColumnDataSource(
        {
            "x": np.arange(len(cores)),
            "us": cores.time_us,
            "busy": busy_us.max(axis=0),
            "core": names,
            "pipe": [pipe.name for pipe in busiest],
            "colour": [PIPE_COLOURS[pipe] for pipe in busiest],
        }
    )
    plot = plain_figure(
        _HEIGHT,
        y_axis_label="µs",
        y_range=Range1d(start=0, end=cores.time_us.max() * 1.05),
        x_range=Range1d(start=-0.7, end=max(len(cores), 6) - 0.3),
    )
    bars = plot.vbar("x", 0.8, "us", source=source, color=FAINT, alpha=0.35, line_color=None)
    plot.vbar("x", 0.8, "busy", source=source, color="colour", line_color=None)
    ticks = list(range(0, len(cores), math.ceil(len(cores) / _CORE_TICKS)))
    plot.xaxis.ticker = FixedTicker(ticks=ticks)
    plot.xaxis.major_label_overrides = {tick: names[tick] for tick in ticks}
    plot.xgrid.visible = False
    add_tooltip(
        plot,
        bars,
        ("", "@core"),
        (Message("time"), "@us{0,0.00} µs"),
        (Message("busiest"), "@pipe, @busy{0,0.00} µs"),
    )
    if len(np.unique(cores.kind)) > 1:
        note = Message("Each Cube and Vector core's time, and in colour that of its busiest pipe.")
    else:
        kind = CoreKind(cores.kind[0]).label
        note = Message("Each {kind} core's time, and in colour that of its busiest pipe.", kind=kind)
    return Chart("core-balance", title, plot, note)


class _Slot(NamedTuple):
    """One slot of a buffer, in the `row` of its memory. `left` and `right` are shares of that memory."""

    buffer: Buffer
    address: int
    row: int
    left: float
    right: float


def _memory_map(kernel: Kernel) -> Chart:
    chip = kernel.profile.chip
    buffers = [buffer for buffer in kernel.buffers.values() if buffer.kind != "global"]
    if chip is None or not buffers:
        note = Message("it needs a kernel with buffers: {how}", how=COLLECT_INSTRUCTIONS)
        return Chart("ub-map", Message("UB map"), None, note)
    memories = [memory for memory in Memory if any(buffer.memory is memory for buffer in buffers)]
    slots = []
    for buffer in buffers:
        row, capacity = memories.index(buffer.memory), chip.memory(buffer.memory).size_bytes
        for index in range(buffer.count):
            address = buffer.address + index * buffer.size_bytes
            slots.append(
                _Slot(buffer, address, row, address / capacity, (address + buffer.size_bytes) / capacity)
            )
    plot = plain_figure(
        min(_HEIGHT, 70 + 80 * len(memories)),
        x_range=Range1d(start=0, end=1.02),
        y_range=Range1d(start=len(memories) - 0.5, end=-0.5),
    )
    rows = list(range(len(memories)))
    plot.hbar(rows, 0.6, 1, color=FAINT, alpha=0.15, line_color=None)
    _add_slots(plot, slots)
    plot.xaxis.formatter = NumeralTickFormatter(format="0%")
    plot.yaxis.ticker = FixedTicker(ticks=rows)
    plot.yaxis.major_label_overrides = {
        row: f"{memory} {size(chip.memory(memory).size_bytes)}" for row, memory in enumerate(memories)
    }
    plot.ygrid.visible = False
    note = Message(
        "Point at a buffer for its size and its line. One of a queue has the colour of the pipe that "
        "fills it."
    )
    if kernel.triton:
        note = Message("The bar ends where the compiler's last buffer does.")
    if memories == [Memory.UB]:
        return Chart("ub-map", Message("UB map"), plot, note)
    return Chart("local-memory-map", Message("Local memory map"), plot, note)


def _add_slots(plot: figure, slots: Sequence[_Slot]) -> None:
    source = ColumnDataSource(
        {
            "y": [slot.row for slot in slots],
            "left": [slot.left for slot in slots],
            "right": [slot.right for slot in slots],
            "colour": [
                PIPE_COLOURS[slot.buffer.producer] if slot.buffer.producer else LAUNCH_COLOUR
                for slot in slots
            ],
            "what": [translated(_described(slot)) for slot in slots],
            "line": [str(slot.buffer.location) for slot in slots],
        }
    )
    bars = plot.hbar(
        "y", 0.6, "right", "left", source=source, color="colour", line_color="white", fill_alpha=0.9
    )
    wide: list[_Slot] = []
    for slot in slots:
        is_crowded = any(
            other.row == slot.row and abs(other.left - slot.left) < _LABELLED_BUFFER for other in wide
        )
        is_wide = (slot.right - slot.left) * slot.buffer.count >= _LABELLED_BUFFER
        if slot.address == slot.buffer.address and is_wide and not is_crowded:
            wide.append(slot)
    labels = [Message("line {number}", number=slot.buffer.location.line or "") for slot in wide]
    add_labels(
        plot,
        [slot.left for slot in wide],
        [slot.row for slot in wide],
        labels,
        x_offset=4,
        text_color="white",
    )
    add_tooltip(plot, bars, ("", "@what"), ("", "@line"))


def _described(slot: _Slot) -> Message:
    buffer = slot.buffer
    fields = {"name": buffer.name, "size": size(buffer.size_bytes), "address": slot.address}
    if buffer.kind == "queue":
        return Message("{name} queue, {size} at {address:#x}", **fields)
    if buffer.kind == "static":
        return Message("{name} static, {size} at {address:#x}", **fields)
    return Message("{name} plain, {size} at {address:#x}", **fields)


def _banks(kernel: Kernel) -> Chart:
    title = Message("Bank heatmap")
    if kernel.bank_fixes is None or (accesses := bank_use(kernel.bank_fixes)) is None:
        note = Message("it needs a kernel with Vector instructions: {how}", how=COLLECT_INSTRUCTIONS)
        return Chart("bank-heatmap", title, None, note)
    bank_count, group_count = accesses.shape
    bank, group = np.indices(accesses.shape)
    columns = {"x": group, "y": bank, "heat": 0.06 + 0.94 * accesses / accesses.max(), "accesses": accesses}
    source = ColumnDataSource({name: column.ravel() for name, column in columns.items()})
    plot = plain_figure(
        150,
        x_axis_label=translated(Message("bank group")),
        y_axis_label=translated(Message("bank")),
        x_range=Range1d(start=-0.5, end=group_count - 0.5),
        y_range=Range1d(start=bank_count - 0.5, end=-0.5),
    )
    cells = plot.rect(
        "x", "y", 0.94, 0.9, source=source, color=PIPE_COLOURS[Pipe.V], fill_alpha="heat", line_color=None
    )
    plot.xaxis.ticker = FixedTicker(ticks=list(range(group_count)))
    plot.yaxis.ticker = FixedTicker(ticks=list(range(bank_count)))
    plot.grid.visible = False
    add_tooltip(plot, cells, (Message("accesses"), "@accesses{0,0}"))
    if kernel.conflicts:
        note = Message(
            "Accesses to each bank, over the whole run. An even map can still hide conflicts, which arise "
            "within one repeat: their pictures are under Bank conflicts."
        )
    else:
        note = Message("Accesses to each bank. None of them conflict.")
    return Chart("bank-heatmap", title, plot, note)
