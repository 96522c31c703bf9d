"""The timeline's Bokeh figures. They start empty: timeline.js fills them with what is in view."""

from bokeh.core.properties import value
from bokeh.models import BasicTickFormatter, ColumnDataSource, Range1d
from bokeh.plotting import figure

from aicprof.reports.page.figures import FONT, plain_figure

_RULER_PX, _OVERVIEW_PX = 24, 28


def timeline_figures(count: int) -> dict[str, figure]:
    """By the id of the element that each goes into. All share one time axis."""
    time = Range1d(start=0, end=1, name="time")
    ruler = plain_figure(
        _RULER_PX,
        x_range=time,
        y_range=Range1d(start=0, end=1),
        min_border=0,
        x_axis_location="above",
        y_axis_location=None,
    )
    ruler.xaxis.formatter = BasicTickFormatter(use_scientific=False)
    ruler.xaxis.major_label_standoff = 1
    ruler.xaxis.major_tick_out = 4
    ruler.xaxis.major_tick_line_color = None  # Bokeh adds one at the edge; the lanes have grid lines
    ruler.grid.visible = False
    ruler.hspan(y=[])
    figures = {"ruler": ruler}
    for index in range(count):
        figures[f"overview{index}"] = _quads(f"overview{index}", Range1d(start=0, end=1), _OVERVIEW_PX)
        lanes = figures[f"lanes{index}"] = _quads(f"lanes{index}", time, 100)
        texts = ColumnDataSource({"x": [], "y": [], "text": [], "colour": []}, name=f"texts{index}")
        lanes.text(
            "x",
            "y",
            "text",
            source=texts,
            text_color="colour",
            text_font=value(FONT),
            text_font_size="11px",
            text_baseline="middle",
            x_offset=3,
        )
    return figures


def _quads(name: str, time: Range1d, height: int) -> figure:
    """An empty figure of rectangles, whose y is in pixels from the top."""
    plot = plain_figure(
        height,
        name=name,
        x_range=time,
        y_range=Range1d(start=height, end=0),
        min_border=0,
        x_axis_location=None,
        y_axis_location=None,
    )
    plot.ygrid.visible = False
    edges = ("left", "right", "top", "bottom")
    source = ColumnDataSource({column: [] for column in (*edges, "colour", "alpha")}, name=f"{name} bars")
    plot.quad(*edges, source=source, fill_color="colour", fill_alpha="alpha", line_color=None)
    return plot
