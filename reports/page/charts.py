"""The page's charts. Bokeh reads `$$` in an axis label as TeX; tooltips and text glyphs stay text."""

from typing import Any, NamedTuple

import numpy as np
from bokeh.core.properties import value
from bokeh.models import (
    ColumnDataSource,
    FixedTicker,
    HoverTool,
    NumeralTickFormatter,
    Range1d,
)
from bokeh.plotting import figure

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.banks.use import bank_use
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import size
from aicprof.analyzers.tuning import Tuning, spelt
from aicprof.profiler.model.hardware import CoreKind, Memory, Pipe, core_name
from aicprof.reports.page.figures import FAINT, FONT, plain_figure
from aicprof.reports.palette import CONFLICT_COLOUR, LAUNCH_COLOUR, PIPE_COLOURS

_HEIGHT = 230
_MOST_POINTS = 30


class Chart(NamedTuple):
    """With no `plot`, the note says how to get one."""

    title: str
    plot: figure | None
    note: str


def charts(analysis: Analysis) -> list[Chart]:
    kernel = next((each for each in analysis.kernel_groups if each.computes), None)
    if kernel is None:
        return []
    found = [_roofline(analysis), _balance(kernel), _memory_map(kernel), _banks(kernel)]
    of_one = f" Of the longest kernel, {kernel.name}." * (len(analysis.kernel_groups) > 1)
    return [found[0], *(each._replace(note=each.note + of_one) if each.plot else each for each in found[1:])]


def sweep_chart(tuning: Tuning) -> Chart:
    plot, rows = (
        plain_figure(
            320,
            x_axis_label="settings, in the order tried",
            y_axis_label="simulated µs",
            y_axis_type="log" if tuning.shapes else "linear",
        ),
        [],
    )
    for (shape, trials), colour in zip(
        tuning.by_shape.items(), [*PIPE_COLOURS.values()][1:] * len(tuning.by_shape), strict=False
    ):
        timed = [
            (at, each.duration_us, spelt(each.params), colour)
            for at, each in enumerate(trials)
            if each.duration_us
        ]
        if timed:
            plot.line([each[0] for each in timed], [each[1] for each in timed], color=colour, alpha=0.5)
            best = min(timed, key=lambda each: each[1])
            plot.scatter([best[0]], [best[1]], size=16, fill_color=None, line_color=colour, line_width=2)
            _text(
                plot,
                [best[0]],
                [best[1]],
                [best[2] if shape else f"best: {best[2]}"],
                y_offset=-16,
                text_align="center",
            )
        rows += timed
    plot.x_range.range_padding = plot.y_range.range_padding = 0.25  # type: ignore[attr-defined]
    settings = [spelt(tuning.setting(each)).replace("$", "") for each in next(iter(tuning.by_shape.values()))]
    named: dict[Any, Any] = dict(enumerate(settings if len(settings) <= _MOST_POINTS else ()))
    plot.xaxis.ticker, plot.xaxis.major_label_overrides = FixedTicker(ticks=[*named]), named
    plot.xaxis.major_label_orientation = 0.5 * (len(named) > 6)
    source = ColumnDataSource(
        dict(zip(("x", "us", "setting", "colour"), map(list, zip(*rows, strict=True)), strict=False))
    )
    if rows:
        _hover(
            plot,
            plot.scatter("x", "us", source=source, size=8, color="colour"),
            ("", "@setting"),
            ("µs", "@us{0,0.00}"),
        )
    return Chart(
        "Sweep",
        plot if rows else None,
        "The best has a circle around it. Failed trials are not drawn." if rows else "No trial worked.",
    )


def _roofline(analysis: Analysis) -> Chart:
    chip = analysis.profile.chip
    points = [
        (kernel, floor) for kernel, floor in analysis.floors if floor.intensity and floor.peak_ops_per_us
    ][:_MOST_POINTS]
    if not points or chip is None:
        return Chart("Roofline", None, f"it needs a kernel that copies and computes: {COLLECT_INSTRUCTIONS}")
    intensity = np.array([floor.intensity for _, floor in points], float)
    peak = (points[0][1].peak_ops_per_us or 0) / 1000
    plot = plain_figure(
        _HEIGHT,
        x_axis_type="log",
        y_axis_type="log",
        x_axis_label="operations a byte",
        y_axis_label="G operations a second",
    )
    low, high = (
        min(intensity.min(), peak / chip.l2.gb_s) / 4,
        max(intensity.max(), peak / chip.hbm.reached_gb_s) * 4,
    )
    for name, gb_s, dash in (("HBM", chip.hbm.reached_gb_s, "solid"), ("L2", chip.l2.gb_s, "dashed")):
        plot.line(
            [low, peak / gb_s, high], [low * gb_s, peak, peak], color=FAINT, line_width=2, line_dash=dash
        )
        side = (
            {"text_align": "left", "x_offset": 8}
            if name == "HBM"
            else {"text_align": "right", "x_offset": -8}
        )
        _text(plot, [peak / gb_s / 3], [peak / 3], [f"{name} {gb_s:,.0f} GB/s"], **side)
    speeds = [floor.operations / kernel.time_us / 1000 for kernel, floor in points]
    names = [kernel.name for kernel, _ in points]
    source = ColumnDataSource(
        {
            "x": intensity,
            "y": speeds,
            "name": names,
            "away": [kernel.time_us / floor.floor_us for kernel, floor in points],
        }
    )
    drawn = plot.scatter("x", "y", source=source, size=11, color=CONFLICT_COLOUR)
    _text(plot, intensity[:5].tolist(), speeds[:5], names[:5], x_offset=9, y_offset=7)
    _hover(
        plot, drawn, ("", "@name"), ("operations a byte", "@x{0,0.00}"), ("times its floor", "@away{0.00}")
    )
    return Chart(
        "Roofline", plot, "The flat roof is that of all cores, for the longest kernel's mix of instructions."
    )


def _balance(kernel: Kernel) -> Chart:
    cores = kernel.counters.take((kernel.counters.core >= 0) & (kernel.counters.time_us > 0))
    if not len(cores):
        return Chart("Core balance", None, "it needs each core's time: profile the kernel with msprof op")
    cores = cores.take(cores.launch == cores.launch[cores.time_us.argmax()])
    busy = np.nan_to_num([cores[f"{pipe.counter}_us"] for pipe in Pipe])
    pipes = [Pipe(each) for each in busy.argmax(axis=0)]
    names = [*map(core_name, cores.kind, cores.core)]
    columns = {"x": np.arange(len(cores)), "us": cores.time_us, "busy": busy.max(axis=0), "core": names}
    source = ColumnDataSource(
        columns | {"pipe": [each.name for each in pipes], "colour": [PIPE_COLOURS[each] for each in pipes]}
    )
    plot = plain_figure(
        _HEIGHT,
        y_axis_label="µs",
        y_range=Range1d(start=0, end=cores.time_us.max() * 1.05),
        x_range=Range1d(start=-0.7, end=max(len(cores), 6) - 0.3),
    )
    drawn = plot.vbar("x", 0.8, "us", source=source, color=FAINT, alpha=0.35, line_color=None)
    plot.vbar("x", 0.8, "busy", source=source, color="colour", line_color=None)
    ticks = [*range(0, len(cores), -(-len(cores) // 10))]
    plot.xaxis.ticker, plot.xaxis.major_label_overrides = (
        FixedTicker(ticks=ticks),
        {at: names[at] for at in ticks},
    )
    plot.xgrid.visible = False
    _hover(plot, drawn, ("", "@core"), ("time", "@us{0,0.00} µs"), ("busiest", "@pipe, @busy{0,0.00} µs"))
    kinds = " and ".join(CoreKind(each).label for each in np.unique(cores.kind))
    return Chart("Core balance", plot, f"Each {kinds} core's time, and in colour that of its busiest pipe.")


def _memory_map(kernel: Kernel) -> Chart:
    chip, buffers = kernel.profile.chip, [each for each in kernel.buffers.values() if each.kind != "global"]
    if chip is None or not buffers:
        return Chart("UB map", None, f"it needs a kernel with buffers: {COLLECT_INSTRUCTIONS}")
    memories = [each for each in Memory if any(buffer.memory is each for buffer in buffers)]
    slots = [(each, each.address + slot * each.size_bytes) for each in buffers for slot in range(each.count)]
    sizes = [chip.memory(each.memory).size_bytes for each, _ in slots]
    source = ColumnDataSource(
        {
            "y": [memories.index(each.memory) for each, _ in slots],
            "left": [at / whole for (_, at), whole in zip(slots, sizes, strict=True)],
            "right": [(at + each.size_bytes) / whole for (each, at), whole in zip(slots, sizes, strict=True)],
            "colour": [PIPE_COLOURS[each.producer] if each.producer else LAUNCH_COLOUR for each, _ in slots],
            "what": [f"{each.name} {each.kind}, {size(each.size_bytes)} at {at:#x}" for each, at in slots],
            "line": [each.location for each, _ in slots],
        }
    )
    plot = plain_figure(
        min(_HEIGHT, 70 + 80 * len(memories)),
        x_range=Range1d(start=0, end=1.02),
        y_range=Range1d(start=len(memories) - 0.5, end=-0.5),
    )
    plot.hbar([*range(len(memories))], 0.6, 1, color=FAINT, alpha=0.15, line_color=None)
    drawn = plot.hbar(
        "y", 0.6, "right", "left", source=source, color="colour", line_color="white", fill_alpha=0.9
    )
    left, rows = ([*source.data[name]] for name in ("left", "y"))
    wide = [at for at, (each, _) in enumerate(slots) if each.size_bytes >= 0.1 * sizes[at]]
    labels = [f"line {slots[at][0].location.rpartition(':')[2]}" for at in wide]
    _text(
        plot,
        [left[at] for at in wide],
        [rows[at] for at in wide],
        labels,
        x_offset=4,
        text_color="white",
    )
    plot.yaxis.ticker, plot.xaxis.formatter = (
        FixedTicker(ticks=[*range(len(memories))]),
        NumeralTickFormatter(format="0%"),
    )
    plot.yaxis.major_label_overrides = {
        at: f"{each} {size(chip.memory(each).size_bytes)}" for at, each in enumerate(memories)
    }
    plot.ygrid.visible = False
    _hover(plot, drawn, ("", "@what"), ("", "@line"))
    title = "UB map" if memories == [Memory.UB] else "Local memory map"
    return Chart(
        title, plot, "Each buffer, with its line. One of a queue has the colour of the pipe that fills it."
    )


def _banks(kernel: Kernel) -> Chart:
    if kernel.bank_fixes is None or (use := bank_use(kernel.bank_fixes)) is None:
        return Chart(
            "Bank heatmap", None, f"it needs a kernel with Vector instructions: {COLLECT_INSTRUCTIONS}"
        )
    bank, group = np.indices(use.shape)
    columns = {"x": group, "y": bank, "heat": 0.06 + 0.94 * use / use.max(), "accesses": use}
    source = ColumnDataSource({name: each.ravel() for name, each in columns.items()})
    plot = plain_figure(
        150,
        x_axis_label="bank group",
        y_axis_label="bank",
        x_range=Range1d(start=-0.5, end=group.max() + 0.5),
        y_range=Range1d(start=bank.max() + 0.5, end=-0.5),
    )
    drawn = plot.rect(
        "x",
        "y",
        0.94,
        0.9,
        source=source,
        color=PIPE_COLOURS[Pipe.V],
        fill_alpha="heat",
        line_color=None,
    )
    plot.xaxis.ticker, plot.yaxis.ticker = (
        FixedTicker(ticks=[*range(use.shape[1])]),
        FixedTicker(ticks=[*range(len(use))]),
    )
    plot.grid.visible = False
    _hover(plot, drawn, ("accesses", "@accesses{0,0}"))
    note = (
        "The tables under Bank conflicts show which blocks meet."
        if kernel.conflicts
        else "None of them conflict."
    )
    return Chart("Bank heatmap", plot, f"Accesses to each bank. {note}")


def _text(plot: figure, x: list[float], y: list[float], texts: list[str], **options: Any) -> None:
    style: dict[str, Any] = {
        "text_color": FAINT,
        "text_font": value(FONT),
        "text_font_size": "11px",
        "text_baseline": "middle",
    }
    plot.text("x", "y", "text", source=ColumnDataSource({"x": x, "y": y, "text": texts}), **style | options)


def _hover(plot: figure, drawn: Any, *tips: tuple[str, str]) -> None:
    plot.add_tools(HoverTool(renderers=[drawn], tooltips=[*tips]))
