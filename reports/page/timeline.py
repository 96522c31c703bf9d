"""The Bokeh timeline. Several share one time axis."""

from collections.abc import Mapping

import numpy as np
from bokeh.layouts import column
from bokeh.models import (
    BasicTickFormatter,
    BoxZoomTool,
    Column,
    ColumnDataSource,
    FixedTicker,
    HoverTool,
    PanTool,
    Range1d,
    ResetTool,
    WheelZoomTool,
)
from bokeh.plotting import figure

from aicprof.reports.page.bars import Timeline
from aicprof.reports.palette import MARK_COLOUR

_PIPE_ROW_PX, _TASK_ROW_PX, _AXIS_PX = 15, 44, 60
_MOST_ROWS = 34  # in view at once, over all the timelines of a page
_OUTLINED_SHARE = 1 / 1000  # of the whole time: about a pixel
_FONT = "system-ui, sans-serif"


def timelines(drawn: Mapping[str, Timeline]) -> Column:
    end_us = max(each.bars.end_us.max() for each in drawn.values()) or 1
    margin = end_us / 200
    time = Range1d(start=-margin, end=end_us + margin, bounds="auto", min_interval=1e-3, name="time")
    plots = [_plot(title, each, time, _MOST_ROWS // len(drawn)) for title, each in drawn.items()]
    return column(*plots, sizing_mode="stretch_width")


def _plot(title: str, timeline: Timeline, time: Range1d, most_rows: int) -> figure:
    bars, shown = timeline.bars, min(len(timeline.rows), most_rows)
    zoom, pan = WheelZoomTool(dimensions="width", maintain_focus=False), PanTool()
    plot = figure(
        name=f"timeline{title}",
        x_range=time,
        y_range=Range1d(start=shown - 0.5, end=-0.5, bounds=(-0.5, len(timeline.rows) - 0.5)),
        height=shown * (_PIPE_ROW_PX if timeline.groups else _TASK_ROW_PX) + _AXIS_PX,
        sizing_mode="stretch_width",
        tools=[pan, zoom, BoxZoomTool(dimensions="width"), ResetTool()],
        active_scroll=zoom,
        active_drag=pan,
        toolbar_location="right",
        x_axis_location="above",
        y_axis_label=f"{shown} of {len(timeline.rows)} lanes: drag for more"
        if shown < len(timeline.rows)
        else None,
        x_axis_label=f"{title}: " * bool(title)
        + ("simulated time, µs" if timeline.simulated else "measured time, µs"),
        min_border_left=100,
        outline_line_color="#d9dee5",
    )
    plot.toolbar.logo = None
    data = {
        "left": bars.start_us,
        "right": bars.end_us,
        "top": (bars.row - bars.height / 2).astype(np.float32),
        "bottom": (bars.row + bars.height / 2).astype(np.float32),
        "duration": bars.end_us - bars.start_us,
        "opacity": bars.opacity.astype(np.float32),
        **{name: bars[name].tolist() for name in ("colour", "name", "detail")},
    }
    # An outline tells neighbours apart, and keeps a short launch in sight. On crowded instructions
    # it would paint an idle pipe solid, so those go without.
    data["fill"] = data["opacity"] * np.float32(0.8)
    is_launch = bars.row < (timeline.groups or [len(timeline.rows)])[0]
    is_mark = bars.colour == MARK_COLOUR
    data["edge"] = data["opacity"] * (
        is_launch | is_mark | (data["duration"] > bars.end_us.max() * _OUTLINED_SHARE)
    )
    source = ColumnDataSource(data, name=f"bars{title}")
    drawn = plot.quad(
        "left", "right", "top", "bottom", source=source,
        fill_color="colour", fill_alpha="fill", line_color="colour", line_alpha="edge", line_width=0.4,
    )  # fmt: skip
    moments = bars.take(is_mark & (bars.start_us == bars.end_us))
    marked = ColumnDataSource(
        {
            "left": moments.start_us,
            "row": moments.row,
            "duration": np.zeros(len(moments)),
            "name": moments.name.tolist(),
            "detail": moments.detail.tolist(),
        }
    )
    diamonds = plot.scatter(
        "left", "row", source=marked, marker="diamond", size=_PIPE_ROW_PX - 4, color=MARK_COLOUR
    )
    tips = [
        ("", "@name"),
        ("", "@detail"),
        ("start", "@left{0,0.000} µs"),
        ("lasts", "@duration{0,0.000} µs"),
    ]
    plot.add_tools(
        HoverTool(renderers=[drawn, diamonds], tooltips=tips, point_policy="follow_mouse", visible=False)
    )
    plot.hspan(y=[row - 0.5 for row in timeline.groups], line_color="#d9dee5")

    plot.yaxis.ticker = FixedTicker(ticks=list(range(len(timeline.rows))))
    plot.yaxis.major_label_overrides = dict(enumerate(timeline.rows))
    plot.yaxis.major_tick_line_color = None
    plot.ygrid.visible = False
    plot.xgrid.grid_line_color = "#eef1f4"
    plot.xaxis.formatter = BasicTickFormatter(use_scientific=False)
    plot.axis.axis_line_color = plot.axis.minor_tick_line_color = None
    plot.axis.major_label_text_font = plot.axis.axis_label_text_font = _FONT
    plot.axis.axis_label_text_font_style = "normal"
    return plot
