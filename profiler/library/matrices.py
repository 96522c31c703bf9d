"""The steps of high-level calls that work on each row of a matrix. They compute in floats."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE, nearest_rounding
from aicprof.profiler.library.constraints import expect_padded_rows
from aicprof.profiler.library.folding import MOST_ROWS, fold_columns, reduce_repeats
from aicprof.profiler.library.short_scratch import note_parts
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    MAX_REPEATS,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    HardEvent,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.queues import spare_bytes, spare_ub
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves, reductions
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.operation import Binary
from aicprof.profiler.ops.vector.repeats import BinaryRepeatParams, UnaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import DType, float32, uint8
from aicprof.profiler.recording.tensors import LocalTensor

LANES, PER_BLOCK = REPEAT_BYTES // 4, BLOCK_BYTES // 4  # of floats
_LONGEST_STRIDED_ROW = MAX_REPEATS * PER_BLOCK  # in floats, as a repeat stride has 8 bits
_BLOCK_BY_BLOCK = UnaryRepeatParams(dst_rep_stride=1, src_rep_stride=1)  # each repeat goes one block on
_ONE_BLOCK = UnaryRepeatParams(src_blk_stride=0, src_rep_stride=0)


def usable_scratch(work: LocalTensor | None, least_bytes: int) -> tuple[LocalTensor | None, int]:
    """`work` and its size in bytes. If it is missing or too small: None, and the size of the spare UB."""
    if work is not None and work.size_bytes >= least_bytes:
        return work, work.size_bytes
    return None, spare_bytes().size_bytes


def scratch_of(work: LocalTensor | None, size: int, dtype: DType = float32) -> LocalTensor:
    """A scratch buffer of at least `size` elements.

    That is `work`, or else spare UB, as aicprof's sequences may need more room than the vendor's.
    """
    current_core().recorder.note(OWN_SEQUENCES_NOTE)
    work, _ = usable_scratch(work, size * dtype.itemsize)
    return spare_ub(size, dtype) if work is None else work.reinterpret_cast(dtype)


def float_copies(dtype: DType) -> int:
    """How many copies it takes to compute on a tensor of this type in floats."""
    return 0 if dtype == float32 else 1


def row_groups(
    rows: int, columns: int, used: int, dtype: DType, work: LocalTensor | None, copies: int, blocks: int = 0
) -> Iterator["RowGroup"]:
    """The rows, in groups as large as the scratch buffer allows.

    A group's `scratch` has `copies` tensors with room for its rows as floats, and then `blocks` tensors with
    a block for each row. If `work` has no room for even one row, spare UB is used.
    """
    core = current_core()
    if rows == 1:  # which has no next row to align
        columns = round_up(columns, BLOCK_BYTES // dtype.itemsize)
    expect_padded_rows(rows, columns, used, dtype)
    core.recorder.note(OWN_SEQUENCES_NOTE)
    # Each row takes a repeat of partial results, a block of its result and that result.
    row_floats = LANES + PER_BLOCK * (1 + blocks) + 1 + columns * copies
    fixed_floats = REPEAT_BLOCKS * (PER_BLOCK + 1)
    least_bytes = float32.itemsize * (fixed_floats + row_floats)
    work, room_bytes = usable_scratch(work, least_bytes)
    most = MOST_ROWS if columns <= _LONGEST_STRIDED_ROW else 1
    at_once = min(rows, most, (room_bytes // float32.itemsize - fixed_floats) // row_floats)
    if at_once < 1:
        raise KernelError(
            Message(
                "{call} needs about {size_bytes} B of UB for a row: give it a larger buffer",
                call=core.parent,
                size_bytes=least_bytes,
            )
        )
    note_parts(ceil_div(min(rows, most), at_once), room_bytes, is_given=work is not None)
    if REPEAT_BLOCKS < at_once < rows:  # so that each group's results start a block
        at_once -= at_once % REPEAT_BLOCKS
    padded = round_up(at_once, REPEAT_BLOCKS)
    sizes = [at_once * LANES, padded * PER_BLOCK, padded]
    sizes += [at_once * columns] * copies + [at_once * PER_BLOCK] * blocks
    *starts, total = itertools.accumulate(sizes, initial=0)
    pool = (spare_ub(float32.itemsize * total, uint8) if work is None else work).reinterpret_cast(float32)
    scratch = [pool[start:] for start in starts]
    for first in range(0, rows, at_once):
        yield RowGroup(first, min(at_once, rows - first), columns, used, scratch)


class _Strip(NamedTuple):
    """The columns from `start` on that one instruction works on."""

    start: int
    mask: int
    repeat: int


class RowGroup:
    """Rows from `first` on, worked on 64 columns at a time with a repeat for each row; or one long row.

    After `reduce`, `spread` has each row's result in a block of its own.
    """

    def __init__(self, first: int, rows: int, columns: int, used: int, scratch: list[LocalTensor]) -> None:
        self.first, self.rows, self.size = first, rows, rows * columns
        self._columns, self._used = columns, used
        self._partial, self.spread, self._results, *self.scratch = scratch
        self._is_long = columns > _LONGEST_STRIDED_ROW
        whole = used // LANES * LANES  # the columns that fill whole repeats
        if self._is_long:
            self._pitch, step = REPEAT_BLOCKS, MAX_REPEATS * LANES
            self._strips = [
                _Strip(start, LANES, min(step, whole - start) // LANES) for start in range(0, whole, step)
            ]
        else:
            self._pitch = columns // PER_BLOCK
            self._strips = [_Strip(start, LANES, rows) for start in range(0, whole, LANES)]
        if used > whole:
            self._strips.append(_Strip(whole, used - whole, rows))

    def of(self, tensor: LocalTensor) -> LocalTensor:
        """These rows of `tensor`."""
        return tensor[self.first * self._columns :]

    def floats(self, tensor: LocalTensor, copy: int = 0) -> LocalTensor:
        """These rows of `tensor` as floats. If they must be converted, they go to `scratch[copy]`."""
        if tensor.dtype == float32:
            return self.of(tensor)
        cast(self.scratch[copy], self.of(tensor), RoundMode.CAST_NONE, self.size)
        pipe_barrier(Pipe.V)
        return self.scratch[copy]

    def target(self, tensor: LocalTensor) -> LocalTensor:
        """Where to compute these rows of `tensor`, as floats. `finish` brings them into it."""
        return self.of(tensor) if tensor.dtype == float32 else self.scratch[0]

    def finish(self, tensor: LocalTensor) -> None:
        if tensor.dtype != float32:
            cast(self.of(tensor), self.scratch[0], nearest_rounding(tensor.dtype), self.size)
            pipe_barrier(Pipe.V)

    def reduce(self, combine: Binary, x: LocalTensor) -> None:
        """Reduces each row of `x` into `spread`."""
        shape = self.rows, self._columns, self._used
        if self._used > LANES:
            fold_columns(combine, self._partial, x, shape)
            x, shape = self._partial, (self.rows, LANES, LANES)
        reduce_repeats(combine, self._results, x, shape)
        brcb(self.spread, self._results, ceil_div(self.rows, REPEAT_BLOCKS))
        pipe_barrier(Pipe.V)

    def apply(
        self, operation: Binary, y: LocalTensor, x: LocalTensor, row: LocalTensor | None = None
    ) -> None:
        """Puts `operation` of `x` and each row's block of `spread` into `y`; or of `x` and one `row`."""
        if row is None:
            block_stride, repeat_stride = 0, (0 if self._is_long else 1)
        else:
            block_stride, repeat_stride = 1, (REPEAT_BLOCKS if self._is_long else 0)
        strides = BinaryRepeatParams(
            src1_blk_stride=block_stride,
            dst_rep_stride=self._pitch,
            src0_rep_stride=self._pitch,
            src1_rep_stride=repeat_stride,
        )
        for start, mask, repeat in self._strips:
            second = self.spread if row is None else row[start:]
            operation(y[start:], x[start:], second, mask=mask, repeat=repeat, params=strides)
        pipe_barrier(Pipe.V)

    def scale_rows(self, y: LocalTensor, x: LocalTensor) -> None:
        """Multiplies each row by its value in `spread`, which the scalar unit reads."""
        synchronise(HardEvent.V_S)
        for row in range(self.rows):
            start = row * self._columns
            vector.muls(y[start:], x[start:], self.spread.get_value(row * PER_BLOCK), self._used)
        pipe_barrier(Pipe.V)

    def fill_rows(self, y: LocalTensor) -> None:
        """Fills each row with its value in `spread`, one row after the other."""
        for row in range(self.rows):
            moves.copy(self._partial, self.spread[row * PER_BLOCK :], PER_BLOCK)
            pipe_barrier(Pipe.V)
            moves.copy(y[row * self._columns :], self._partial, self._columns, params=_ONE_BLOCK)
            pipe_barrier(Pipe.V)

    def sum_row_by_row(self, x: LocalTensor) -> None:
        """Puts the sum of each row first in its block of `spread`. It overwrites `x`."""
        for row in range(self.rows):
            terms, count = x[row * self._columns :], self._used
            while count > LANES:
                reductions.whole_reduce_sum(terms, terms, count)
                pipe_barrier(Pipe.V)
                count = ceil_div(count, LANES)
            reductions.whole_reduce_sum(self.spread[row * PER_BLOCK :], terms, count)
            pipe_barrier(Pipe.V)

    def take_values(self, values: LocalTensor) -> None:
        """Fills `spread` from a tensor that has one value for each row."""
        source = values[self.first :]
        if source.dtype == float32 and source.address % BLOCK_BYTES == 0:
            brcb(self.spread, source, ceil_div(self.rows, REPEAT_BLOCKS))
        else:
            synchronise(HardEvent.V_S)
            for row in range(self.rows):
                moves.duplicate(self.spread[row * PER_BLOCK :], source.get_value(row), PER_BLOCK)
        pipe_barrier(Pipe.V)

    def give_values(self, values: LocalTensor | None) -> None:
        """Writes `spread` to a tensor that has one value for each row. Halves pass through `scratch[-1]`.

        Only a reduction can write where no block starts, so each value goes as the sum of itself.
        """
        if values is None:
            return
        blocks = self.spread
        if values.dtype != float32:
            blocks = self.scratch[-1].reinterpret_cast(values.dtype)
            cast(blocks, self.spread, RoundMode.CAST_NONE, mask=1, repeat=self.rows, params=_BLOCK_BY_BLOCK)
            pipe_barrier(Pipe.V)
        reductions.whole_reduce_sum(
            values[self.first :], blocks, mask=1, repeat=self.rows, params=_BLOCK_BY_BLOCK
        )
        pipe_barrier(Pipe.V)
