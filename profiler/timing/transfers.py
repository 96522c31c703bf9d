"""What a copy to or from global memory costs its core's own link, and which sectors of L2 it touches.

That is the same for all the copies of one shape that start at the same place within a line.
"""

import functools
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.location import NOWHERE
from aicprof.profiler.model.chip import Chip, LineFigures
from aicprof.profiler.model.hardware import BLOCK_BYTES, Pipe
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import Ints
from aicprof.profiler.timing.lines import TouchedLines, fetched, global_rows, row_requests

_MOST_KNOWN = 4096


class CopyShape(NamedTuple):
    """What memory sees of a copy's form."""

    operand: Operand
    path: str
    pipe: Pipe | None

    @classmethod
    def of(cls, form: Form, global_operand: Operand) -> "CopyShape":
        return cls(replace(global_operand, name="", location=NOWHERE), form.path, form.pipe)


class TransferCost(NamedTuple):
    """`sector_runs` has the first sector of each run, from the start of the copy's line, and its length."""

    size_bytes: int
    fetched_bytes: int  # in whole lines, which are short for short rows
    missed_bytes: int  # what comes from HBM if L2 holds none of it, as L2 takes only lines of the full size
    hit_cycles: float  # on the core's own link, if L2 holds all of it
    miss_cycles: float  # on that link, if L2 holds none of it
    least_hbm_cycles: float  # if L2 holds none of it
    turn_cycles: float  # of one core's turn, where several meet at its first line
    sector_runs: Ints


def transfer_cost(chip: Chip, shape: CopyShape, in_line: int) -> TransferCost:
    """The cost of a copy of this shape that starts `in_line` bytes into a line."""
    operand, path, lines = shape.operand, chip.paths[shape.path], chip.lines
    touched, aligned, request_count, sector_runs = _geometry(lines, operand, in_line)
    hit_cycles = max(
        touched.size_bytes / path.bytes_per_cycle,
        request_count * path.row_cycles,
        operand.repeats * path.packed_row_cycles,
    )
    if _has_unaligned_rows(operand, in_line):
        row_cycles = max(
            path.unaligned_row_cycles, operand.size_bytes / BLOCK_BYTES * path.unaligned_block_cycles
        )
        hit_cycles = max(hit_cycles, operand.repeats * row_cycles)
    missed_bytes, line_cycles = touched.size_bytes, path.miss_cycles or lines.miss_cycles
    if operand.bypasses_l2:  # a short line saves only the time of its missing bytes on the link
        saved_cycles = (touched.lines * lines.size_bytes - touched.size_bytes) / path.bytes_per_cycle
        fetch_cycles = touched.lines * line_cycles - saved_cycles
        least_hbm_cycles = touched.lines * chip.cycles(chip.hbm.request_ns)
    else:
        missed_bytes = max(missed_bytes, int(sector_runs[:, 1].sum()) * lines.size_bytes)
        fetch_cycles = missed_bytes / lines.size_bytes * line_cycles
        least_hbm_cycles = 0
    miss_cycles = hit_cycles
    if operand.reads:
        miss_cycles = max(hit_cycles, fetch_cycles, request_count * path.missed_row_cycles)
    turn_for_all_lines = lines.turn_cycles * aligned.lines / lines.in_flight
    turn_for_one_line = lines.turns.write_cycles if operand.writes else lines.turns.read_cycles
    speed = chip.speed(shape.pipe)
    return TransferCost(
        size_bytes=operand.total_bytes,
        fetched_bytes=touched.size_bytes,
        missed_bytes=missed_bytes,
        hit_cycles=hit_cycles / speed,
        miss_cycles=miss_cycles / speed,
        least_hbm_cycles=least_hbm_cycles,
        turn_cycles=max(turn_for_all_lines, turn_for_one_line),
        sector_runs=sector_runs,
    )


def _has_unaligned_rows(operand: Operand, in_line: int) -> bool:
    """Whether the copy has several rows, and some start within a block of 32 B."""
    starts = in_line + operand.offset, operand.stride
    return operand.repeats > 1 and any(start % BLOCK_BYTES for start in starts)


class _Geometry(NamedTuple):
    touched: TouchedLines
    aligned: TouchedLines  # if it started with a line
    request_count: int
    sector_runs: Ints


@functools.lru_cache(_MOST_KNOWN)  # each what-if and each trial asks again
def _geometry(lines: LineFigures, operand: Operand, in_line: int) -> _Geometry:
    return _Geometry(
        fetched(lines, operand, in_line),
        fetched(lines, operand, 0),
        row_requests(lines, operand, in_line),
        _sector_runs(lines.size_bytes, operand, in_line),
    )


def _sector_runs(sector_bytes: int, operand: Operand, in_line: int) -> Ints:
    """The sectors of a copy: for each row, those that start within it, or else the one that holds it.

    So a tile finds nothing of the line that its neighbour fetched in part, as on the chip.
    """
    starts, row_bytes = global_rows(operand, in_line)
    starts = np.sort(starts)
    after = (starts + row_bytes - 1) // sector_bytes + 1
    first_to_start_within = -(-starts // sector_bytes)
    first = np.minimum(first_to_start_within, after - 1)
    gap_follows = first[1:] > after[:-1]
    run_first, run_after = first[np.append(True, gap_follows)], after[np.append(gap_follows, True)]
    return np.column_stack([run_first, run_after - run_first]).astype(np.int64)
