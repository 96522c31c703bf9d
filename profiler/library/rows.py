"""High-level calls that fill a tensor: with a count, or with copies of a row or a column."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE, OperationChain
from aicprof.profiler.library.constraints import ScratchNeed, check_bound, check_call
from aicprof.profiler.library.matrices import scratch_of, usable_scratch
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    HardEvent,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.queues import spare_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.casts import RoundMode, cast
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, KeptElements, gather_mask
from aicprof.profiler.ops.vector.repeats import UnaryRepeatParams
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number, half
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

Shape = tuple[int, int]  # rows and columns
_MOST_ROWS = 248  # whole blocks of results, within the 255 repeats of an instruction


def _count_up(
    dst: LocalTensor, first: Number, count: int, blk_stride: int, rep_stride: int, lanes: int, step: Number
) -> None:
    """The scalar unit writes one block, and each later block or repeat is the last plus a constant."""
    per_block = BLOCK_BYTES // dst.dtype.itemsize
    per_repeat = per_block * REPEAT_BLOCKS
    if lanes:
        widths = [lanes] * count
    else:
        widths = [min(per_repeat, count - start) for start in range(0, count, per_repeat)]
    if not widths:
        return
    for index in range(min(per_block, widths[0])):
        dst.set_value(index, dst.dtype.type(first) + dst.dtype.type(index * float(step)))
    synchronise(HardEvent.S_V)
    block_pitch, repeat_pitch = blk_stride * per_block, rep_stride * per_block  # in elements
    for block in range(1, ceil_div(widths[0], per_block)):
        into, previous = dst[block * block_pitch :], dst[(block - 1) * block_pitch :]
        vector.adds(into, previous, per_block * float(step), min(per_block, widths[0] - block * per_block))
        pipe_barrier(Pipe.V)
    strides = UnaryRepeatParams(dst_blk_stride=blk_stride, src_blk_stride=blk_stride)
    for repeat, width in enumerate(widths[1:], 1):
        into, previous = dst[repeat * repeat_pitch :], dst[(repeat - 1) * repeat_pitch :]
        vector.adds(into, previous, per_repeat * float(step), mask=width, params=strides)
        pipe_barrier(Pipe.V)


@composite("CreateVecIndex")
def create_vec_index(
    dst: LocalTensor,
    first: Number,
    count: int,
    blk_stride: int = 1,
    rep_stride: int = REPEAT_BLOCKS,
    lanes: int = 0,
) -> None:
    """`first`, `first + 1` and so on: `count` elements, or `lanes` of each of `count` repeats."""
    _count_up(dst, first, count, blk_stride, rep_stride, lanes, 1)


@composite("ArithProgression")
def arange(dst: LocalTensor, first: Number, step: Number, count: int) -> None:
    check_call("Arange", {"dst": (dst, count)}, {})
    _count_up(dst, first, count, 1, REPEAT_BLOCKS, 0, step)


@composite("Broadcast")
def broadcast(
    dst: LocalTensor,
    src: LocalTensor,
    shape: Shape,
    src_shape: Shape,
    axis: int,
    work: LocalTensor | None = None,
) -> None:
    """Fills a matrix with copies of one row (axis 0) or of one column (axis 1)."""
    itemsize = expect_alike_in_ub("Broadcast", dst=dst, src=src).itemsize
    (rows, columns), (src_rows, src_columns) = shape, src_shape
    size, src_size = rows * columns, src_rows * src_columns
    require_call("Broadcast")
    is_column = 1 < src_size < size and axis == 1
    need = ScratchNeed(work, BLOCK_BYTES * BLOCK_BYTES // max(2, itemsize) if is_column else 0, REPEAT_BYTES)
    # Only rows can be repeated in place, as src is then the first of them.
    check_call(
        "Broadcast",
        {"dst": (dst, size)},
        {"src" if src_columns == columns else "column": (src, src_size)},
        need,
    )
    if 1 < src_size < size and axis == 0:
        check_bound(
            SizeRule("srcShape[1]", multiple_of=BLOCK_BYTES // itemsize, kind="invalid-argument"), columns
        )
    if itemsize > 1:
        _broadcast(dst, src, shape, src_shape, axis, work)
        return
    # No instruction copies single bytes, so they pass through halves.
    src_room, dst_room = round_up(src_size, BLOCK_BYTES // 2), round_up(size, BLOCK_BYTES // 2)
    halves = scratch_of(work, src_room + dst_room + BLOCK_BYTES // 2 * (2 * BLOCK_BYTES + columns), half)
    OperationChain(src_size)(cast, halves, src, RoundMode.CAST_NONE)
    _broadcast(halves[src_room:], halves, shape, src_shape, axis, halves[src_room + dst_room :])
    OperationChain(size)(cast, dst, halves[src_room:], RoundMode.CAST_NONE)


def _broadcast(
    dst: LocalTensor, src: LocalTensor, shape: Shape, src_shape: Shape, axis: int, work: LocalTensor | None
) -> None:
    (rows, columns), (src_rows, src_columns) = shape, src_shape
    size, src_size = rows * columns, src_rows * src_columns
    if src_size == size:
        moves.copy(dst, src, size)
        pipe_barrier(Pipe.V)
    elif src_size == 1:
        synchronise(HardEvent.V_S)
        value = src.get_value(0)
        synchronise(HardEvent.S_V)
        moves.duplicate(dst, value, size)
        pipe_barrier(Pipe.V)
    elif (axis, src_shape) in ((0, (1, columns)), (1, (rows, 1))):
        _repeat_row_or_column(dst, src, shape, work, of_column=axis == 1)
    else:
        raise KernelError(
            Message(
                "Broadcast cannot make {shape} from {src_shape} along axis {axis}: "
                "src must be 1 long on that axis, and as long as dst on the other",
                shape=[*shape],
                src_shape=[*src_shape],
                axis=axis,
            )
        )


def _repeat_row_or_column(
    dst: LocalTensor, src: LocalTensor, shape: Shape, work: LocalTensor | None, of_column: bool
) -> None:
    """A column's values are first spread over a block each. Rows that end within a block are packed last."""
    current_core().recorder.note(OWN_SEQUENCES_NOTE)
    (rows, columns), itemsize = shape, src.dtype.itemsize
    per_block = BLOCK_BYTES // itemsize
    padded = round_up(columns, per_block)
    packs = padded != columns
    # The elements of scratch that a row takes, for its spread value and for its copy before packing.
    spread_size, unpacked_size = (per_block if of_column else 0), (padded if packs else 0)
    row_size = spread_size + unpacked_size

    first_row, at_once, spread, unpacked = 0, _MOST_ROWS, dst, dst
    if row_size:
        work, room_bytes = usable_scratch(
            work, min(per_block, round_up(rows, REPEAT_BLOCKS)) * row_size * itemsize
        )
        rows_that_fit = min(_MOST_ROWS, room_bytes // (row_size * itemsize))
        at_once = max(rows_that_fit // per_block, 1) * per_block
        held = min(at_once, round_up(rows, REPEAT_BLOCKS))
        spread = spare_ub(held * row_size, src.dtype) if work is None else work.reinterpret_cast(src.dtype)
        if packs:
            unpacked = spread[held * spread_size :]
    elif dst.address == src.address:
        first_row = 1

    pitch, lanes = padded // per_block, per_block * REPEAT_BLOCKS
    if of_column:
        strides = UnaryRepeatParams(src_blk_stride=0, dst_rep_stride=pitch, src_rep_stride=1)
    else:
        strides = UnaryRepeatParams(dst_rep_stride=pitch, src_rep_stride=0)
    for first in range(first_row, rows, at_once):
        count, target = min(at_once, rows - first), dst[first * columns :]
        if of_column:
            brcb(spread, src[first:], ceil_div(count, REPEAT_BLOCKS))
            pipe_barrier(Pipe.V)
        into = unpacked if packs else target
        for column in range(0, padded, lanes):
            source = spread if of_column else src[column:]
            moves.copy(into[column:], source, mask=min(lanes, columns - column), repeat=count, params=strides)
        pipe_barrier(Pipe.V)
        if packs:
            gather_mask(target, into, KeptElements.EVERY_ELEMENT, GatherMaskParams(1, count, pitch), columns)
            pipe_barrier(Pipe.V)
