"""High-level calls that reduce the rows or the columns of a matrix."""

from typing import Literal

from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE, OperationChain
from aicprof.profiler.library.constraints import (
    ScratchNeed,
    check_call,
    expect_padded_rows,
    expect_whole_blocks,
    give_up_source,
)
from aicprof.profiler.library.folding import BLOCK_REDUCE, MOST_ROWS, fold_columns, lanes_of, reduce_repeats
from aicprof.profiler.library.formulas.compositions import exclusive_or
from aicprof.profiler.library.matrices import LANES, PER_BLOCK, row_groups, scratch_of, usable_scratch
from aicprof.profiler.model.hardware import REPEAT_BLOCKS, REPEAT_BYTES, Pipe, ceil_div, round_up
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.operation import Binary
from aicprof.profiler.ops.vector.reductions import reduce_sum
from aicprof.profiler.ops.vector.repeats import BinaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import float32, half, int16, per_block, uint8, uint16
from aicprof.profiler.recording.issuing import composite, parts_of
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

Statistic = Literal["Sum", "Mean", "Max", "Min", "Prod", "Any", "All"]
_COMBINE = {
    "Sum": vector.add,
    "Mean": vector.add,
    "Max": vector.maximum,
    "Min": vector.minimum,
    "Prod": vector.mul,
    "Any": vector.maximum,  # of zeros and ones
    "All": vector.minimum,
}
_COMBINE_BYTES = {"Any": vector.bitwise_or, "All": vector.bitwise_and}


def reduce_by_pattern(
    how: Statistic,
    along_rows: bool,
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    used: int,
    is_padded: bool,
    reuses_source: bool,
    work: LocalTensor | None,
) -> None:
    """`ReduceSum` and its kin by the pattern AR, which goes along rows, or RA, with their pages' rules."""
    call, dtype = f"Reduce{how}", src.dtype
    columns = round_up(used, per_block(dtype))
    if not along_rows:
        has_steps, least_bytes = rows > 2, _largest_power_below(rows) * columns * dtype.itemsize
    elif how == "Prod" or dtype == uint8:
        has_steps, least_bytes = used > per_block(dtype), columns * 2
    else:
        has_steps, least_bytes = used > per_block(dtype), rows * REPEAT_BYTES if used > lanes_of(src) else 0
    result = dst, rows if along_rows else used
    with parts_of(call):
        need = ScratchNeed(work, least_bytes if has_steps and not reuses_source else 0)
        check_call(call, {"dst": result}, {"src": (src, rows * columns)}, need)
        if not is_padded:
            message = Message("{call} takes only an srcInnerPad of true on this chip.", call=call)
            advice = Message("Pad each row of src to whole blocks, and pass true.")
            kind = "invalid-argument" if rows > 1 and columns != used else "discouraged"
            current_core().report(kind, message, advice, call)
        reduce = reduce_rows if along_rows else reduce_columns
        reduce(how, dst, src, rows, columns, used, src if reuses_source else work)
        if reuses_source and has_steps:
            give_up_source(src, (rows, columns, used), result)


def _largest_power_below(count: int) -> int:
    """The largest power of 2 below `count`, but at least 1."""
    return 1 << max(0, (count - 1).bit_length() - 1)


def reduce_rows(
    how: Statistic,
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
) -> None:
    """`dst` gets one value for each row. Halves are added as floats. `work` may be `src` itself."""
    with parts_of(f"Reduce{how}"):
        dtype, combine = expect_alike_in_ub(f"Reduce{how}", dst=dst, src=src), _COMBINE[how]
        expect_padded_rows(rows, columns, used, dtype)
        current_core().recorder.note(OWN_SEQUENCES_NOTE)
        shape, own_work = (rows, columns, used), None if work is src else work
        if how == "Prod":
            _multiply_rows(dst, src, shape, own_work)
        elif dtype == uint8:
            _reduce_bytes(combine, dst, src, shape, own_work)
        elif dtype != float32 and (combine is vector.add or dtype != half):
            for group in row_groups(rows, columns, used, dtype, own_work, copies=1, blocks=1):
                group.reduce(combine, group.floats(src))
                if how == "Mean":
                    OperationChain(group.rows * PER_BLOCK)(vector.muls, group.spread, group.spread, 1 / used)
                group.give_values(dst)
        else:
            _fold_rows(combine, dst, src, shape, work)
            if how == "Mean":
                OperationChain(rows)(vector.muls, dst, dst, 1 / used)


def _fold_rows(
    combine: Binary, dst: LocalTensor, src: LocalTensor, shape: tuple[int, int, int], work: LocalTensor | None
) -> None:
    (rows, columns, used), lanes = shape, lanes_of(src)
    block = per_block(src.dtype)
    longest = block if combine is vector.add or work is src else lanes - block
    if used == columns <= longest and used % block == 0:
        _fold_blocks(combine, dst, src, shape, work)
        return
    at_once, partial = MOST_ROWS, None
    if used > lanes and work is not src:
        work, room_bytes = usable_scratch(work, REPEAT_BYTES)
        at_once = max(1, min(rows, MOST_ROWS, room_bytes // REPEAT_BYTES))
        partial = scratch_of(work, at_once * lanes, src.dtype)
    for first in range(0, rows, at_once):
        x, count, width = src[first * columns :], min(at_once, rows - first), columns
        if used > lanes:
            fold_columns(combine, x if partial is None else partial, x, (count, columns, used))
        if partial is not None:
            x, width = partial, lanes
        reduce_repeats(combine, dst[first:], x, (count, width, min(used, lanes)))


def _fold_blocks(
    combine: Binary, dst: LocalTensor, src: LocalTensor, shape: tuple[int, int, int], work: LocalTensor | None
) -> None:
    """Short rows are combined into a block each, so that a repeat then reduces eight of them."""
    (rows, columns, used), block = shape, per_block(src.dtype)
    pitch, blocks = columns // block, scratch_of(work, rows * block, src.dtype) if used > block else src
    for start in range(block, used, block):
        first, step = (src, pitch) if start == block else (blocks, 1)
        strides = BinaryRepeatParams(
            1, step, pitch, REPEAT_BLOCKS, REPEAT_BLOCKS * step, REPEAT_BLOCKS * pitch
        )
        combine(blocks, first, src[start:], rows * block, params=strides)
        pipe_barrier(Pipe.V)
    OperationChain(rows * block)(BLOCK_REDUCE[combine], dst, blocks)


def _multiply_rows(
    dst: LocalTensor, src: LocalTensor, shape: tuple[int, int, int], work: LocalTensor | None
) -> None:
    """No instruction does this. A row is halved down to a block, which is spread and halved again."""
    rows, columns, used = shape
    length = max(PER_BLOCK, _largest_power_below(used))
    line = scratch_of(work, length + LANES + rows * PER_BLOCK)
    spread, blocks = line[length:], line[length + LANES :]
    for row in range(rows):
        x = src[row * columns :]
        if used < length:
            OperationChain(length)(moves.duplicate, line, 1)
        OperationChain(min(used, length))(moves.copy, line, x)
        if used > length:
            OperationChain(used - length)(vector.mul, line, line, x[length:])
        _halve_to_block(line, line, length)
        OperationChain(1)(brcb, spread, line)
        _halve_to_block(blocks[row * PER_BLOCK :], spread, LANES)
    _fold_rows(vector.add, dst, blocks, (rows, PER_BLOCK, 1), None)


def _halve_to_block(block: LocalTensor, values: LocalTensor, length: int) -> None:
    while length > PER_BLOCK:
        length //= 2
        OperationChain(length)(vector.mul, block if length == PER_BLOCK else values, values, values[length:])


def _reduce_bytes(
    combine: Binary, dst: LocalTensor, src: LocalTensor, shape: tuple[int, int, int], work: LocalTensor | None
) -> None:
    """Each row is converted to halves, which can be reduced."""
    rows, columns, used = shape
    width = round_up(used, per_block(half))
    line = scratch_of(work, width + rows, half)
    results = line[width:]
    for row in range(rows):
        OperationChain(used)(cast, line, src[row * columns :], RoundMode.CAST_NONE)
        _fold_rows(combine, results[row:], line, (1, width, used), line)
    OperationChain(rows)(cast, dst, results, RoundMode.CAST_NONE)


def reduce_columns(
    how: Statistic,
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    used: int,
    work: LocalTensor | None = None,
) -> None:
    """`dst` gets one value for each column. Each step halves the rows. `work` may be `src` itself."""
    with parts_of(f"Reduce{how}"):
        dtype, combine = expect_alike_in_ub(f"Reduce{how}", dst=dst, src=src), _COMBINE[how]
        expect_whole_blocks(columns, dtype)
        current_core().recorder.note(OWN_SEQUENCES_NOTE)
        in_place = work is src
        if dtype == uint8:  # the bitwise instructions take pairs of bytes
            dst, src = dst.reinterpret_cast(uint16), src.reinterpret_cast(uint16)
            combine, columns, used = _COMBINE_BYTES[how], columns // 2, ceil_div(used, 2)
        x, left = src, rows
        folded = src if in_place or rows <= 2 else scratch_of(work, ceil_div(rows, 2) * columns, src.dtype)
        while left > 2:
            kept, pairs = ceil_div(left, 2), left // 2
            if left % 2 and x is not folded:
                moves.copy(folded[pairs * columns :], x[pairs * columns :], columns)
            OperationChain(pairs * columns)(combine, folded, x, x[kept * columns :])
            x, left = folded, kept
        do = OperationChain(used)
        if left == 2:
            do(combine, dst, x, x[columns:])
        else:
            do(moves.copy, dst, x)
        if how == "Mean":
            do(vector.muls, dst, dst, 1 / rows)


@composite("ReduceXorSum")
def sum_of_xor(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: int,
    work: LocalTensor | None = None,
    reuses_sources: bool = False,
) -> None:
    """Σ src0 ^ src1, added as floats. A sum that an int16 cannot hold saturates."""
    dtype = expect_alike_in_ub("ReduceXorSum", dst=dst, src0=src0, src1=src1)
    least_bytes = (2 if reuses_sources else 3) * max(count * dtype.itemsize, REPEAT_BYTES)
    sources = {"src0": (src0, count), "src1": (src1, count)}
    check_call(
        "ReduceXorSum", {"dst": (dst, 1)}, sources, ScratchNeed(work, least_bytes, count * float32.itemsize)
    )
    do, size = OperationChain(count), round_up(count, per_block(int16))
    floats = scratch_of(work, size if reuses_sources else size * 3 // 2)
    different = src0 if reuses_sources else floats[size:].reinterpret_cast(int16)
    exclusive_or(do, different, src0, [floats.reinterpret_cast(int16)], src1)
    do(cast, floats, different, RoundMode.CAST_NONE)
    do(reduce_sum, floats, floats, floats)
    OperationChain(1)(cast, dst, floats, RoundMode.CAST_ROUND)
    if reuses_sources:
        for source in (src0, src1):
            give_up_source(source, (1, count, count), (dst, 1))
