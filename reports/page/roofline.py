"""The roofline. Only short numbers stand in the plot, so that no label is cut or covers another."""

import math
from collections.abc import Sequence
from typing import Any

from bokeh.models import ColumnDataSource, FixedTicker, Range1d

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message
from aicprof.reports.page.figures import FAINT, Chart, KeyEntry, add_labels, add_tooltip, plain_figure
from aicprof.reports.palette import CONFLICT_COLOUR

_HEIGHT, _MOST_POINTS, _NUMBERED_POINTS = 230, 30, 5
_MARGIN = 3  # the factor by which an axis goes beyond what it must show
_NARROWEST_PX = 260, 175  # the area within the axes, on a phone
# Where a number may stand, in pixels from its point, as x + yj with y downwards. The first is liked best.
_LABEL_PLACES = 13j, -13j, 12, -12, 10 + 11j, -10 + 11j, 10 - 11j, -10 - 11j
_CLEAR_PX = 18  # a number that is this far from the other points and numbers cannot be taken for theirs


def roofline(analysis: Analysis) -> Chart:
    chip = analysis.profile.chip
    points = [
        (kernel, floor) for kernel, floor in analysis.floors if floor.intensity and floor.peak_ops_per_us
    ][:_MOST_POINTS]
    if not points or chip is None:
        note = Message("it needs a kernel that copies and computes: {how}", how=COLLECT_INSTRUCTIONS)
        return Chart("roofline", Message("Roofline"), None, note)
    names = [kernel.name for kernel, _ in points]
    intensities = [floor.intensity or 0 for _, floor in points]
    speeds_gops = [floor.operations / kernel.time_us / 1000 for kernel, floor in points]
    over_floor = [kernel.time_us / floor.floor_us for kernel, floor in points]
    _, longest_floor = points[0]
    peak_gops, hbm_gb_s = (longest_floor.peak_ops_per_us or 0) / 1000, chip.hbm.reached_gb_s
    left, right = _extent([*intensities, peak_gops / chip.l2.gb_s, peak_gops / hbm_gb_s])
    bottom, top = _extent([*speeds_gops, peak_gops])
    intensity_label = Message("operations a byte")
    plot = plain_figure(
        _HEIGHT,
        x_axis_type="log",
        y_axis_type="log",
        x_range=Range1d(start=left, end=right),
        y_range=Range1d(start=bottom, end=top),
        x_axis_label=translated(intensity_label),
        y_axis_label=translated(Message("G operations a second")),
    )
    _set_ticks(plot.xaxis, left, right)
    _set_ticks(plot.yaxis, bottom, top)

    key = []
    for memory, gb_s, dash, mark in (
        ("HBM", hbm_gb_s, "solid", "——"),
        ("L2", chip.l2.gb_s, "dashed", "- - -"),
    ):
        corners = [left, peak_gops / gb_s, right], [left * gb_s, peak_gops, peak_gops]
        plot.line(*corners, color=FAINT, line_width=2, line_dash=dash)
        key.append(KeyEntry(mark, FAINT, f"{memory} {gb_s:,.0f} GB/s"))
    source = ColumnDataSource({"x": intensities, "y": speeds_gops, "name": names, "over_floor": over_floor})
    dots = plot.scatter("x", "y", source=source, size=11, color=CONFLICT_COLOUR)
    add_tooltip(
        plot,
        dots,
        ("", "@name"),
        (intensity_label, "@x{0,0.00}"),
        (Message("times its floor"), "@over_floor{0.00}"),
    )
    width_px, height_px = _NARROWEST_PX
    places_px = [
        complex(width_px * math.log(x / left, right / left), height_px * math.log(top / y, top / bottom))
        for x, y in zip(intensities, speeds_gops, strict=True)
    ]
    for index, offset in enumerate(label_offsets(places_px)):
        number = str(index + 1)
        style = {"x_offset": offset.real, "y_offset": offset.imag, "text_color": CONFLICT_COLOUR}
        add_labels(plot, [intensities[index]], [speeds_gops[index]], [number], text_align="center", **style)
        key.append(KeyEntry(number, CONFLICT_COLOUR, names[index]))
    note = Message("The flat roof is that of all cores, for the longest kernel's mix of instructions.")
    return Chart("roofline", Message("Roofline"), plot, note, key)


def _extent(values: Sequence[float]) -> tuple[float, float]:
    return min(values) / _MARGIN, max(values) * _MARGIN


def _set_ticks(axis: Any, low: float, high: float) -> None:
    """Plain numbers at the powers of ten and, on a short axis, at 2 and 5 times those."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    factors = (1, 2, 5) if high / low < 100 else (1,)
    ticks = [factor * 10.0**power for power in powers for factor in factors]
    labels = {tick: f"{tick:,.0f}" if tick >= 1 else f"{tick:g}" for tick in ticks if low <= tick <= high}
    axis.ticker = FixedTicker(ticks=list(labels))
    axis.major_label_overrides = labels


def label_offsets(points_px: Sequence[complex]) -> list[complex]:
    """For each of the first points, the place of its number that is most clear of all else."""
    offsets, labels_px = [], list[complex]()
    for index, point in enumerate(points_px[:_NUMBERED_POINTS]):
        others = [*points_px[:index], *points_px[index + 1 :], *labels_px]
        room_px = {
            place: min([_CLEAR_PX, *(abs(point + place - other) for other in others)])
            for place in _LABEL_PLACES
        }
        offsets.append(complex(max(room_px, key=room_px.__getitem__)))
        labels_px.append(point + offsets[-1])
    return offsets
