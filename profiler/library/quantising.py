"""High-level calls between whole numbers and floats. Scales and offsets are numbers, or by column."""

import math
from typing import NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.library.chains import OperationChain, nearest_rounding
from aicprof.profiler.library.constraints import ScratchNeed, check_bound, check_call
from aicprof.profiler.library.folding import with_blocks, with_row
from aicprof.profiler.library.matrices import (
    PER_BLOCK,
    scratch_of,
    usable_scratch,
)
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BYTES, HardEvent, Pipe, ceil_div, round_up
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, KeptElements, gather_mask
from aicprof.profiler.ops.vector.operation import Binary, WithScalar
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.dtypes import DType, Number, bfloat16, float32, half, int4, per_block, uint64
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor


class _Arithmetic(NamedTuple):
    """One operation, in its form for a row of values and in its form for a number."""

    with_tensor: Binary
    with_number: WithScalar

    def apply(self, y: LocalTensor, other: LocalTensor | Number, rows: int, columns: int) -> None:
        if isinstance(other, LocalTensor):
            with_row(self.with_tensor, y, y, other, rows, columns)
        else:
            OperationChain(rows * columns)(self.with_number, y, y, float(other))


_MULTIPLY, _ADD = _Arithmetic(vector.mul, vector.muls), _Arithmetic(vector.add, vector.adds)


def _rows_that_fit(work: LocalTensor | None, row_bytes: int, fixed_bytes: int) -> int:
    _, room = usable_scratch(work, row_bytes + fixed_bytes)
    return max(1, (room - fixed_bytes) // row_bytes)


@composite("AscendQuant")
def quantise(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | Number,
    offset: LocalTensor | Number,
    count: int,
    columns: int = 0,
    work: LocalTensor | None = None,
) -> None:
    """src × scale + offset, computed in halves and rounded to int8. Tensors of those have `columns`."""
    need = ScratchNeed(work, 2 * REPEAT_BYTES, BLOCK_BYTES)
    sources = {"src": (src, count), "scale": (scale, columns), "offset": (offset, columns)}
    check_call("AscendQuant", {"dst": (dst, count)}, sources, need, scaleCount=columns)
    if columns and count % columns:
        raise KernelError(
            counted(
                "AscendQuant has {count} element in rows of {columns}: make whole rows of whole blocks",
                "AscendQuant has {count} elements in rows of {columns}: make whole rows of whole blocks",
                count,
                columns=columns,
            )
        )
    width = columns or BLOCK_BYTES
    row_bytes = width * half.itemsize
    conversions = sum(isinstance(given, LocalTensor) and given.dtype != half for given in (scale, offset))
    step = min(_rows_that_fit(work, row_bytes, row_bytes * conversions) * width, round_up(count, width))
    y = scratch_of(work, step + width * conversions, half)
    free_rows = (y[step + index * width :] for index in range(conversions))

    def in_halves(given: LocalTensor | Number) -> LocalTensor | Number:
        if not isinstance(given, LocalTensor) or given.dtype == half:
            return given
        converted = next(free_rows)
        OperationChain(width)(cast, converted, given, RoundMode.CAST_NONE)
        return converted

    scale, offset = in_halves(scale), in_halves(offset)
    for first in range(0, count, max(1, step)):
        do = OperationChain(min(step, count - first))
        if src.dtype == half:
            do(vector.adds, y, src[first:], 0)
        else:
            do(cast, y, src[first:], RoundMode.CAST_NONE)
        row_size = columns or do.count
        _MULTIPLY.apply(y, scale, do.count // row_size, row_size)
        _ADD.apply(y, offset, do.count // row_size, row_size)
        do(cast, dst[first:], y, RoundMode.CAST_RINT)


@composite("AscendDequant")
def dequantise(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | Number,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
) -> None:
    """int32 × scale. Each row of `dst` takes whole blocks. A scale of uint64 has a float in its low half."""
    row_bytes = columns * float32.itemsize
    need = ScratchNeed(work, REPEAT_BYTES + 2 * row_bytes, 2 * used * float32.itemsize)
    sources = {"src": (src, rows * columns), "deqScale": (scale, used)}
    check_call("AscendDequant", {"dst": (dst, rows * columns)}, sources, need, n=columns, calCount=used)
    check_bound(SizeRule("calCount", most=columns), used)
    if (dst.dtype == half) != (isinstance(scale, LocalTensor) and scale.dtype == uint64):
        raise KernelError(
            Message(
                "AscendDequant gives halves for scales of uint64, and only for those: "
                "for other scales, make dst float or bfloat16"
            )
        )
    at_once = min(rows, _rows_that_fit(work, row_bytes, fixed_bytes=row_bytes))
    pitch = round_up(columns, per_block(dst.dtype))
    factors = scratch_of(work, (at_once + 1) * columns)
    y = factors[columns:]
    if isinstance(scale, LocalTensor):
        if scale.dtype.itemsize == 8:
            words = scale.reinterpret_cast(float32)
            gather_mask(factors, words, KeptElements.FIRST_OF_TWO, GatherMaskParams(1, 1, 0), 2 * used)
            pipe_barrier(Pipe.V)
        elif scale.dtype == float32:
            OperationChain(used)(vector.adds, factors, scale, 0)
        else:
            OperationChain(used)(cast, factors, scale, RoundMode.CAST_NONE)
        scale = factors
    for first in range(0, rows, at_once):
        count = min(at_once, rows - first)
        do = OperationChain(count * columns)
        do(cast, y, src[first * columns :], RoundMode.CAST_NONE)
        _MULTIPLY.apply(y, scale, count, columns)
        if dst.dtype == float32:
            do(vector.adds, dst[first * pitch :], y, 0)
        elif pitch == columns:
            do(cast, dst[first * pitch :], y, nearest_rounding(dst.dtype))
        else:
            for row in range(count):
                cast(dst[(first + row) * pitch :], y[row * columns :], nearest_rounding(dst.dtype), columns)
            pipe_barrier(Pipe.V)


@composite("AscendAntiQuant")
def antiquantise(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | Number,
    offset: LocalTensor | Number | None,
    rows: int,
    columns: int,
    groups: int = 1,
    transposed: bool = False,
    work: LocalTensor | None = None,
) -> None:
    """scale × (src + offset), from int8 or int4 to half or bfloat16.

    Each of `groups` of rows has a scale for each column. If the call is `transposed`, each of `groups` of
    columns has one for each row.
    """
    if dst.dtype not in (half, bfloat16):
        raise KernelError(Message("AscendAntiQuant gives only half or bfloat16: give dst one of those types"))
    size, widens = rows * columns, dst.dtype == bfloat16
    sources = {"src": (src, size // 2 if src.dtype == int4 else size)}
    need = ScratchNeed(work, 4 * REPEAT_BYTES if widens else 0, REPEAT_BYTES)
    check_call("AscendAntiQuant", {"dst": (dst, size)}, sources, need, k=columns if transposed else rows)
    if not isinstance(scale, LocalTensor):  # the shape then does not matter
        columns = math.gcd(size, per_block(half))
        rows, groups, transposed = size // columns, 1, False
    else:
        check_bound(SizeRule("k" if transposed else "n", multiple_of=per_block(half)), columns)
    if groups < 1 or (columns if transposed else rows) % groups:
        raise KernelError(
            Message(
                "AscendAntiQuant cannot split a k of {k} into {groups} equal groups: "
                "check the shape of scale",
                k=columns if transposed else rows,
                groups=groups,
            )
        )
    halves = dst.reinterpret_cast(half)
    OperationChain(size)(cast, halves, src, RoundMode.CAST_NONE)
    steps = [
        (arithmetic, given) for arithmetic, given in ((_ADD, offset), (_MULTIPLY, scale)) if given is not None
    ]
    tables = _ScaleTables(steps, rows, columns, groups, transposed, float32 if widens else half)
    group_rows = rows if transposed else rows // groups
    at_once, pool = group_rows, halves
    if widens:
        at_once = min(
            at_once, _rows_that_fit(work, columns * float32.itemsize, tables.size * float32.itemsize)
        )
        pool = scratch_of(work, tables.size + at_once * columns)
    elif tables.size:
        pool = scratch_of(work, tables.size, half)
    for group, group_start in enumerate(range(0, rows, group_rows)):
        tables.load(pool, group)
        for first in range(group_start, group_start + group_rows, at_once):
            count = min(at_once, group_start + group_rows - first)
            do, y = (
                OperationChain(count * columns),
                pool[tables.size :] if widens else halves[first * columns :],
            )
            if widens:
                do(cast, y, halves[first * columns :], RoundMode.CAST_NONE)
            tables.apply(y, first, count)
            if widens:
                do(cast, dst[first * columns :], y, RoundMode.CAST_RINT)


class _ScaleTables:
    """The offsets and scales of `antiquantise`, in the type of its steps. They take `size` elements."""

    def __init__(
        self,
        steps: list[tuple[_Arithmetic, LocalTensor | Number]],
        rows: int,
        columns: int,
        groups: int,
        transposed: bool,
        dtype: DType,
    ) -> None:
        self._steps, self._loaded = steps, steps
        self._rows, self._columns, self._groups, self._transposed = rows, columns, groups, transposed
        if transposed and groups == 1:  # a block for each row, after the values that it is spread from
            self._table_size = round_up(rows, per_block(half)) * (1 + per_block(dtype))
        else:
            self._table_size = columns if dtype == float32 and not transposed else 0
        self.size = self._table_size * sum(isinstance(given, LocalTensor) for _, given in steps)

    def load(self, pool: LocalTensor, group: int) -> None:
        """Prepares those of one group of rows."""
        self._loaded, start = [], 0
        for arithmetic, given in self._steps:
            if isinstance(given, LocalTensor):
                given = given[group * self._columns :]
                if self._table_size:
                    given = self._converted(pool[start:], given)
                    start += self._table_size
            self._loaded.append((arithmetic, given))

    def _converted(self, table: LocalTensor, values: LocalTensor) -> LocalTensor:
        if values.dtype != table.dtype:
            OperationChain(self._rows if self._transposed else self._columns)(
                cast, table, values, RoundMode.CAST_NONE
            )
            values = table
        if not self._transposed:
            return values
        blocks = table[round_up(self._rows, per_block(half)) :]
        OperationChain(ceil_div(self._rows, PER_BLOCK))(brcb, blocks, values)
        return blocks

    def apply(self, y: LocalTensor, first: int, rows: int) -> None:
        """Adds and multiplies `y`, which holds so many rows from `first` on."""
        columns, groups = self._columns, self._groups
        for arithmetic, given in self._loaded:
            if not (self._transposed and isinstance(given, LocalTensor)):
                arithmetic.apply(y, given, rows, columns)
            elif groups == 1:
                with_blocks(arithmetic.with_tensor, y, y, given[first * per_block(y.dtype) :], rows, columns)
            else:
                synchronise(HardEvent.V_S)
                width = columns // groups
                for index in range(rows * groups):
                    part = y[index * width :]
                    arithmetic.with_number(part, part, given.get_value(first * groups + index), width)
                pipe_barrier(Pipe.V)
