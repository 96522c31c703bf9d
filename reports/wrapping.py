"""Breaks Chinese text into lines for a terminal.

Rich breaks a line only at a space. Chinese has spaces only around Latin words and figures, so Rich takes a
whole clause for one word, and leaves the line before it short. A line of Chinese may break between any two
characters, except before a closing mark or after an opening one.
"""

import re
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.text import Text

_CHINESE = r"\u3001-\u303f\u3400-\u9fff\uff01-\uff60"  # the characters, and their punctuation
_OPENING = "（《「【“"
_CLOSING = "）》」】”，。、；：？\N{FULLWIDTH EXCLAMATION MARK}…"
_HAS_CHINESE = re.compile(f"[{_CHINESE}]")
# It is compiled on first use, which a report in English never comes to.
_UNBREAKABLE = rf"""(?x)
    [{_OPENING}]*
    (?:[0-9][0-9.,]*\ )?                      # a figure stays with its unit
    (?:[^\s{_CHINESE}{_OPENING}]+ | \S)       # a Latin word, or one character
    [{_CLOSING}]*
    """


class Paragraph:
    """Text that fills its lines in either language."""

    def __init__(self, text: Text) -> None:
        self.text = text

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, self.text)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if options.no_wrap or not _HAS_CHINESE.search(self.text.plain):
            yield self.text
            return
        for paragraph in self.text.split(allow_blank=True):
            for line in paragraph.divide(_line_starts(paragraph.plain, options.max_width)):
                line.rstrip()
                line.end = "\n"
                yield line  # Rich folds it, if it is one word that is wider than a line


def _line_starts(text: str, width: int) -> Iterator[int]:
    """The offset of each line after the first, such that each takes up to `width` cells."""
    start = 0
    for piece in re.finditer(_UNBREAKABLE, text):
        if piece.start() > start and cell_len(text[start : piece.end()]) > width:
            start = piece.start()
            yield start
