"""What all the page's Bokeh figures share. Their greys read on a light page and on a dark one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bokeh.core.properties import value
from bokeh.models import ColumnDataSource, HoverTool, NoOverlap
from bokeh.plotting import figure

from aicprof.profiler.base.language import translated
from aicprof.profiler.base.messages import Message
from aicprof.reports.templating import CHINESE_FONTS

FAINT = "#7c8796"
FONT = f"system-ui, {CHINESE_FONTS}, sans-serif"


class KeyEntry(NamedTuple):
    """What a mark in a chart stands for. It is set below the chart, where a long text can wrap."""

    mark: str
    colour: str
    text: str


class Chart(NamedTuple):
    """`name` is its anchor on the page. With no `plot`, the note says how to get one."""

    name: str
    title: Message
    plot: figure | None
    note: Message
    key: Sequence[KeyEntry] = ()


def plain_figure(height: int, **options: Any) -> figure:
    plot = figure(
        height=height,
        sizing_mode="stretch_width",
        tools=[],
        toolbar_location=None,
        background_fill_color=None,
        border_fill_color=None,
        outline_line_color=None,
        context_menu=None,
        **options,
    )
    plot.grid.grid_line_color, plot.grid.grid_line_alpha = FAINT, 0.18
    plot.axis.axis_line_color = plot.axis.minor_tick_line_color = None
    plot.axis.major_tick_line_color = FAINT
    plot.axis.major_label_text_color = plot.axis.axis_label_text_color = FAINT
    plot.axis.major_label_text_font = plot.axis.axis_label_text_font = FONT
    plot.axis.axis_label_text_font_style = "normal"
    plot.xaxis.major_label_policy = NoOverlap()
    return plot


def add_labels(plot: figure, x: list[float], y: list[float], labels: Sequence[str], **options: Any) -> None:
    style: dict[str, Any] = {
        "text_color": FAINT,
        "text_font": value(FONT),
        "text_font_size": "11px",
        "text_baseline": "middle",
    }
    source = ColumnDataSource({"x": x, "y": y, "text": [translated(label) for label in labels]})
    plot.text("x", "y", "text", source=source, **style | options)


def add_tooltip(plot: figure, glyphs: Any, *lines: tuple[str, str]) -> None:
    """Each line is a label, and Bokeh's pattern for its value."""
    tooltips = [(translated(label), pattern) for label, pattern in lines]
    plot.add_tools(HoverTool(renderers=[glyphs], tooltips=tooltips))
