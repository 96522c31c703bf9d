"""Draws the progress line: the step, a bar, the time so far and the time left."""

import math
import time
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from aicprof.commands.time_left import TimeLeft
from aicprof.profiler.base.language import current_language, speaking, translated
from aicprof.profiler.base.messages import EMPTY, Message

_BAR_WIDTH = 20
_DRAWINGS_PER_S = 8


class ProgressLine:
    """A thread of rich draws it at a steady rate, so a step that is shown often costs little."""

    def __init__(self) -> None:
        self._language, self._start_s = current_language(), time.monotonic()
        self._latest, self._time_left = (EMPTY, 0, 0), TimeLeft()
        self._console = Console(stderr=True)
        self._live = Live(
            console=self._console,
            get_renderable=self._row,
            refresh_per_second=_DRAWINGS_PER_S,
            transient=True,
            redirect_stdout=False,
        )

    def show(self, step: Message, done: int, total: int) -> None:
        """An empty step takes the line away."""
        if not step:
            self._live.stop()
            return
        self._latest = (step, done, total) if total > 1 else (step, 0, 0)  # one piece shows no advance
        self._time_left.note(step, done, total, time.monotonic())
        self._live.start(refresh=True)

    def _row(self) -> Table:
        """In a narrow terminal the step is cut short, and the times stay."""
        step, done, total = self._latest
        now_s = time.monotonic()
        times = Message("{elapsed} so far", elapsed=timedelta(seconds=int(now_s - self._start_s)))
        if left_s := self._time_left.seconds(now_s):
            left = timedelta(seconds=math.ceil(left_s))
            times = Message("{so_far}, about {left} left", so_far=times, left=left)
        with speaking(self._language):  # another thread does not inherit it
            description, figures = Text(translated(step)), Text(translated(times))
        if total:
            figures = Text.assemble(f"{done / total:4.0%} ", figures)
        room = self._console.width - _BAR_WIDTH - figures.cell_len - 2
        description.truncate(max(room, 1), overflow="ellipsis")
        row = Table.grid(padding=(0, 1))
        row.add_row(description, ProgressBar(total or None, done, width=_BAR_WIDTH), figures)
        return row
