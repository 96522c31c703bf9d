"""The table that every part of a report is made of, and how a figure is written in it."""

from typing import Literal, NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import Pipe

NULL = "null"  # as in the JSON, in every language
Tone = Literal["", "bad", "good"]


class Bar(NamedTuple):
    """A ratio, to be drawn in its pipe's colour."""

    ratio: float
    pipe: Pipe


class Cell(NamedTuple):
    """Text with a colour, or with a link on the page.

    A link leads to a source line, to a section, or into the timeline. The targets there are:

    - `kernels`: for each timeline the numbers of its kernels, as in `3,4;7`.
    - `operator`: a kernel's number, a space, and the name of what launched it.
    - `gap`: its start and its end in µs, with a space between them.
    """

    text: str
    tone: Tone = ""
    link: Literal["", "source", "section", "kernels", "operator", "gap"] = ""
    target: str = ""
    parts: tuple[Message, ...] = ()  # shown when the cell is opened on the page
    below: tuple["Cell", ...] = ()  # further lines of the cell on the page


# A string in a row or a header is either a `Message`, or a name or a figure, which needs no translation.
Row = tuple[str | Bar | Cell, ...]


class Column(NamedTuple):
    """`wraps` says whether a narrow terminal may break the text of its cells."""

    header: str
    align: Literal["left", "right"] = "left"
    wraps: bool = True


def figures(header: str) -> Column:
    """A column of numbers."""
    return Column(header, "right", wraps=False)


class Section(NamedTuple):
    """A section with no rows is shown by its notes alone. `name` is its anchor on the page."""

    name: str
    title: Message
    columns: tuple[Column, ...] = ()
    rows: tuple[Row, ...] = ()
    notes: tuple[Message, ...] = ()


# The columns that several sections have.
KERNEL = Column(Message("kernel"))
INPUT_SHAPES = Column(Message("input shapes"))
LINE = Column(Message("line"))
METRIC = Column(Message("metric"), wraps=False)
PIPE = Column(Message("pipe"), wraps=False)
RULE = Column(Message("rule"), wraps=False)
ON_CRITICAL_PATH = Column(Message("on the critical path"), wraps=False)
TIME_US = figures("µs")
TOTAL_US = figures(Message("total µs"))
COUNT = figures(Message("count"))
SHARE = figures(Message("share"))


def number(metric: str, value: float | None) -> str:
    """The value with as many digits as suit the metric, whose name tells its unit."""
    if value is None:
        return NULL
    if metric.endswith("_us"):
        return microseconds(value)
    if metric.endswith("_gb_s") and value >= 100:
        return f"{value:,.0f}"
    return f"{value:.4f}" if "ratio" in metric else f"{value:.2f}"


def microseconds(time_us: float | None) -> str:
    """Without the unit, which the column's header has."""
    return NULL if time_us is None else f"{time_us:z,.2f}"
