"""The summary for a terminal, in the current language."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.measure import measure_renderables
from rich.table import Table
from rich.text import Text

from aicprof.analyzers.rules.rule import Status
from aicprof.profiler.base.language import translated
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, located
from aicprof.reports.escaping import printable
from aicprof.reports.palette import PIPE_COLOURS
from aicprof.reports.sections.checklist import STATUS_WORDS, Entry, worth
from aicprof.reports.sections.faults import Errors
from aicprof.reports.sections.section import Bar, Cell, Section
from aicprof.reports.summary import Summary
from aicprof.reports.wrapping import Paragraph

_BAR_CELLS = 10
_BETWEEN_COLUMNS = 2  # cells
_PIPED_WIDTH = 110
_BLANK_LINE = Text("")
_TONE_STYLES = {"": "", "bad": "bold red", "good": "green"}
_STATUS_STYLES = {
    Status.FAIL: "bold red",
    Status.WARN: "bold yellow",
    Status.UNKNOWN: "dim",
    Status.PASS: "green",
}


def as_text(summary: Summary, terminal: bool = False) -> str:
    console = Console(force_terminal=terminal, width=None if terminal else _PIPED_WIDTH)
    with console.capture() as captured:
        console.print(Group(*_report(summary)))
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def _report(summary: Summary) -> Iterator[RenderableType]:
    if summary.errors:
        yield from _errors(summary.errors)
    for line in summary.heading:
        yield _paragraph(line, "dim")
    yield _paragraph(summary.verdict, "bold")
    if summary.l2_states:
        yield _paragraph(summary.l2_states, "")
    if summary.bound:
        yield from _section(summary.bound)
    if summary.plan:
        yield from _section(summary.plan, notes_style="")
    if summary.patch:
        yield from _section(summary.patch, notes_style="")
    tables = [part for section in summary.sections for part in _section(section)]
    is_simulated = bool(summary.plan or summary.rest)
    if is_simulated:
        yield from (*_checklist(summary.checklist, summary.rest), *tables)
    else:
        yield from (*tables, *_checklist(summary.checklist, summary.rest))
    if summary.gate:
        yield from _section(summary.gate)


def _errors(errors: Errors) -> Iterator[RenderableType]:
    grid = _grid()
    for hazard in errors.first:
        status = _text(Message("error"), _TONE_STYLES["bad"])
        grid.add_row(status, hazard.kind, _with_advice(hazard.message, hazard.fix, hazard.location))
    yield _paragraph(errors.title, _TONE_STYLES["bad"])
    yield grid
    yield _BLANK_LINE


def _checklist(entries: Sequence[Entry], rest: Sequence[Message]) -> Iterator[RenderableType]:
    if entries or rest:
        yield _BLANK_LINE
    if entries:
        grid = _grid()
        for entry in entries:
            finding = entry.finding
            status = _text(STATUS_WORDS[finding.status], _STATUS_STYLES[finding.status])
            names = Text(",\n".join(entry.rules))
            if gain := worth(finding):
                names.append(f"\n{translated(gain)}", "bold")
            grid.add_row(status, names, _with_advice(entry.evidence, entry.advice, finding.location))
        yield _text(Message("Checklist"), "bold")
        yield grid
    for line in rest:
        yield _paragraph(line, "dim")


def _grid() -> Table:
    """An empty table for rows of a status, a name and a text."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _with_advice(evidence: Message, advice: Message, location: Location | None) -> Paragraph:
    text = _text(evidence)
    if advice:
        text.append(f"\n→ {printable(translated(located(location, advice)))}", "cyan")
    return Paragraph(text)


def _section(section: Section, notes_style: str = "dim") -> Iterator[RenderableType]:
    yield _BLANK_LINE
    yield _text(section.title, "bold")
    if section.rows:
        yield _Table(section)
    for note in section.notes:
        yield _paragraph(note, notes_style)


class _Table:
    """A section's table. Where there is room, its text is broken only between words, never in FILE:LINE."""

    def __init__(self, section: Section) -> None:
        self._section = section

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns, rows = self._section.columns, self._section.rows
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim"
        )
        widths = []
        for index, column in enumerate(columns):
            has_bars = any(isinstance(row[index], Bar) for row in rows)
            header, no_wrap = _paragraph(column.header), has_bars or not column.wraps
            table.add_column(header, justify=column.align, no_wrap=no_wrap, overflow="fold")
            width = measure_renderables(console, options, [header, *(_cell(row[index]) for row in rows)])
            widths.append(width.with_minimum(width.maximum) if no_wrap else width)
        if sum(width.minimum + _BETWEEN_COLUMNS for width in widths) <= options.max_width:
            for drawn, width in zip(table.columns, widths, strict=True):
                drawn.no_wrap = width.minimum == width.maximum
        for row in rows:
            table.add_row(*map(_cell, row))
        yield table


def _cell(cell: str | Bar | Cell) -> RenderableType:
    if isinstance(cell, str):
        return _paragraph(cell)
    if isinstance(cell, Cell):
        return _paragraph(cell.text, _TONE_STYLES[cell.tone])
    bar = "█" * round(min(cell.ratio, 1) * _BAR_CELLS)
    return Text.assemble(f"{cell.ratio:.4f} ", (bar, PIPE_COLOURS[cell.pipe]))


def _paragraph(text: str, style: str = "") -> Paragraph:
    return Paragraph(_text(text, style))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(translated(text)), style)
