"""Global memory is fetched in whole lines, so a row that starts within one pays for more than its bytes."""

from typing import NamedTuple

import numpy as np

from aicprof.profiler.model.chip import LineFigures
from aicprof.profiler.model.program import Operand
from aicprof.profiler.model.table import Ints


class TouchedLines(NamedTuple):
    """How many lines a copy fetches, and the bytes of them all."""

    lines: int
    size_bytes: int


def global_rows(operand: Operand, gm_offset: int) -> tuple[Ints, int]:
    """Where each row of a copy starts, and the bytes of a row. Rows with no gap between them count as one."""
    starts = gm_offset + operand.offset + operand.runs().ravel()
    if operand.stride == operand.size_bytes:
        return starts[:1], operand.total_bytes
    return starts, operand.size_bytes


def fetched(figures: LineFigures, operand: Operand, gm_offset: int) -> TouchedLines:
    """The lines that a copy fetches. Short rows take the shortest line that is as long as one of them."""
    starts, row_bytes = global_rows(operand, gm_offset)
    line_bytes = figures.min_bytes
    while line_bytes < min(row_bytes, figures.size_bytes):
        line_bytes *= 2
    first_lines = starts // line_bytes
    last_lines = (starts + row_bytes - 1) // line_bytes
    count = int(np.sum(last_lines - first_lines + 1))
    return TouchedLines(count, count * line_bytes)


def row_requests(figures: LineFigures, operand: Operand, gm_offset: int) -> int:
    """How many requests a copy's rows need.

    That is one for each row. But where rows have no gap between them, those that start in the same line of
    the shortest size share one.
    """
    if operand.stride != operand.size_bytes:
        return operand.repeats
    starts = gm_offset + operand.offset + np.arange(operand.repeats) * operand.stride
    return len(np.unique(starts // figures.min_bytes))
