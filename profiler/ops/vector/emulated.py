"""Basic calls for which the chip has no instruction. The vendor's library takes the same steps as these."""

from typing import Any

from msgspec.structs import replace

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    MAX_REPEATS,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    HardEvent,
    Pipe,
)
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.overlaps import forbid_overlap
from aicprof.profiler.ops.queues import check_reserved_ub, spare_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.casts import RoundMode, cast, half_scale
from aicprof.profiler.ops.vector.elementwise import add, adds, maximum, mul, muls
from aicprof.profiler.ops.vector.gathers import gather_blocks
from aicprof.profiler.ops.vector.moves import duplicate
from aicprof.profiler.ops.vector.repeats import (
    MAX_STRIDE,
    BinaryRepeatParams,
    Mask,
    Repeats,
    UnaryRepeatParams,
)
from aicprof.profiler.ops.vector.shuffles import brcb
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, DType, Number, float32, half, int32, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub, expect_between

_SCRATCH_REPEATS = 32  # AddDeqRelu has 8 KiB
_GUARD = 2.0**17  # it divides by this before it scales, so that no product overflows
_HALF_REPEAT_BLOCKS = REPEAT_BLOCKS // 2


def _expect_type(call: str, name: str, dtype: DType, expected: DType) -> None:
    if dtype != expected:
        raise KernelError(
            Message(
                "{call} needs {operand} to be {expected}, and it is {dtype}",
                call=call,
                operand=name,
                expected=NAMES[expected],
                dtype=NAMES[dtype],
            )
        )


@composite("AddDeqRelu")
def add_deq_relu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: BinaryRepeatParams | None = None,
) -> None:
    """Scales the sum of two int32 into a half, and takes its Relu. Both sources are overwritten."""
    call = "AddDeqRelu"
    require_call(call)
    _expect_type(call, "dst", expect_alike_in_ub(call, dst=dst), half)
    _expect_type(call, "src0", expect_alike_in_ub(call, src0=src0, src1=src1), int32)
    repeats = Repeats(int32, count, mask, repeat, params)
    if not repeats.elements:
        return
    current_core().recorder.note(
        Message("AddDeqRelu overwrites both its sources, as it does in the vendor's library.")
    )
    check_reserved_ub(call)
    scale, work = half_scale(call), spare_ub(min(repeats.repeats, _SCRATCH_REPEATS) * repeats.lanes, int32)
    strides = params or BinaryRepeatParams(dst_rep_stride=_HALF_REPEAT_BLOCKS)
    for first in range(0, repeats.repeats, _SCRATCH_REPEATS):
        shape: dict[str, Any] = {"mask": mask, "repeat": min(_SCRATCH_REPEATS, repeats.repeats - first)}
        if count is not None:
            shape = {"count": min(_SCRATCH_REPEATS * repeats.lanes, count - first * repeats.lanes)}
        into = dst[first * strides.dst_rep_stride * per_block(half) :]
        left = src0[first * strides.src0_rep_stride * per_block(int32) :]
        right = src1[first * strides.src1_rep_stride * per_block(int32) :]
        _add_deq_relu_part(into, left, right, work, scale, strides, shape)


def _add_deq_relu_part(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    work: LocalTensor,
    scale: float,
    strides: BinaryRepeatParams,
    shape: dict[str, Any],
) -> None:
    def step(operation: Any, *operands: Any, params: Any = None) -> None:
        operation(*operands, params=params, **shape)
        pipe_barrier(Pipe.V)

    floats, halves, zeros = (
        src0.reinterpret_cast(float32),
        src1.reinterpret_cast(half),
        work.reinterpret_cast(half),
    )
    step(add, work, src0, src1, params=replace(strides, dst_blk_stride=1, dst_rep_stride=REPEAT_BLOCKS))
    step(cast, floats, work, RoundMode.CAST_NONE)
    for factor in (1 / _GUARD, scale, _GUARD):
        step(muls, floats, floats, factor)
    step(cast, halves, floats, RoundMode.CAST_NONE)
    if "count" in shape:  # a repeat of halves then has twice as many elements
        step(duplicate, zeros, 0)
        step(maximum, dst, zeros, halves)
        return
    packed = _HALF_REPEAT_BLOCKS
    step(duplicate, zeros, 0, params=UnaryRepeatParams(dst_rep_stride=packed))
    last = BinaryRepeatParams(strides.dst_blk_stride, 1, 1, strides.dst_rep_stride, packed, packed)
    step(maximum, dst, zeros, halves, params=last)


@composite("BilinearInterpolation")
def bilinear_interpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    offsets: LocalTensor,
    weights: LocalTensor,
    work: LocalTensor,
    weight_count: int,
    terms: int,
    weighs_blocks: bool,
    dst_pitch: int,
    *,
    mask: Mask,
    repeat: int,
    params: UnaryRepeatParams,
) -> None:
    """Each repeat of `dst` is a weighted sum of `terms` repeats, whose blocks `offsets` picks from `src0`.

    A weight is for a whole term, or if it `weighs_blocks` for one block. `dst_pitch` is in elements.
    """
    call, lanes, products = "BilinearInterpolation", REPEAT_BYTES // half.itemsize, terms * repeat
    require_call(call)
    _expect_type(call, "dst", expect_alike_in_ub(call, dst=dst, src0=src0, src1=weights), half)
    expect_between(1, MAX_REPEATS, v_repeat=repeat)
    # The library holds the number of products in 8 bits, and so it does the stride between their sums.
    expect_between(1, MAX_REPEATS // (max(repeat, REPEAT_BLOCKS) if repeat > 1 else 1), h_repeat=terms)
    expect_between(lanes, MAX_STRIDE - 1, v_r_offset=dst_pitch)
    if dst_pitch % per_block(half):
        raise KernelError(Message("vROffset is {value}: make it a multiple of 16", value=dst_pitch))
    needed_weights, spread_repeats = (
        products * (REPEAT_BLOCKS if weighs_blocks else 1),
        weight_count // REPEAT_BLOCKS,
    )
    if spread_repeats * REPEAT_BLOCKS < needed_weights:
        raise KernelError(
            Message(
                "BilinearInterpolation needs {needed} weights, and takes only whole groups of 8 from the "
                "{count} of src1: enlarge src1",
                needed=needed_weights,
                count=weight_count,
            )
        )
    given = weights, weight_count * half.itemsize
    forbid_overlap(call, src0Offset=(offsets, products * BLOCK_BYTES), src1=given)

    picked = work.reinterpret_cast(half)
    spread = picked[products * lanes :]
    gather_blocks(picked, src0, offsets, products)
    brcb(spread, weights, spread_repeats)
    pipe_barrier(Pipe.V)
    by_term = None if weighs_blocks else BinaryRepeatParams(src0_blk_stride=0, src0_rep_stride=1)
    mul(picked, spread, picked, products * lanes, params=by_term)
    pipe_barrier(Pipe.V)
    into_first = BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)
    if terms > 1:
        for start in range(0, products * lanes, terms * lanes):
            total = picked[start:]
            add(total, total[lanes:], total, mask=mask, repeat=terms - 1, params=into_first)
    pipe_barrier(Pipe.V)
    strides = replace(
        params, dst_rep_stride=dst_pitch // per_block(half), src_rep_stride=terms * REPEAT_BLOCKS
    )
    adds(dst, picked, 0, mask=mask, repeat=repeat, params=strides)


@composite("CreateVecIndex")
def index_by_bits(
    dst: LocalTensor, first: Number, *, mask: Mask, repeat: int, params: UnaryRepeatParams
) -> None:
    """The scalar unit writes the lanes of the first repeat. Each later repeat is the last plus a constant."""
    dtype = expect_alike_in_ub("CreateVecIndex", dst=dst)
    repeats, block_elements = Repeats(dtype, None, mask, repeat, params), per_block(dtype)
    if not repeats.elements or repeats.active is None:
        return
    for lane in repeats.active.tolist():
        block, within = divmod(lane, block_elements)
        value = first + dtype.type(lane)
        dst.set_value(block * params.dst_blk_stride * block_elements + within, value)
    synchronise(HardEvent.S_V)
    strides = UnaryRepeatParams(params.dst_blk_stride, params.dst_blk_stride)
    pitch = params.dst_rep_stride * block_elements
    for index in range(1, repeat):
        adds(dst[index * pitch :], dst[(index - 1) * pitch :], repeats.lanes, mask=mask, params=strides)
        pipe_barrier(Pipe.V)
