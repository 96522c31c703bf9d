"""The Vector calls that read or leave the mask register in a way of their own."""

from typing import Any

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import REPEAT_BLOCKS, HardEvent
from aicprof.profiler.ops.flags import synchronise
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector import (
    comparisons,
    gathers,
    mask_register,
    moves,
    reductions,
    shifts,
    shuffles,
)
from aicprof.profiler.ops.vector.mask_register import Count, Shape
from aicprof.profiler.ops.vector.operation import WithScalar
from aicprof.profiler.ops.vector.repeats import UnaryRepeatParams
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import per_block
from aicprof.profiler.recording.issuing import parts_of
from aicprof.profiler.recording.tensors import LocalTensor, expect_between

_LONGEST_COPY_STRIDE = 4095
_ROUNDED_SHIFT = WithScalar("ShiftRight", shifts.right_rounded, is_arithmetic=False)
_PART_REDUCTIONS = {
    ("Pair", "SUM"): reductions.pair_reduce_sum,
    ("Whole", "SUM"): reductions.whole_reduce_sum,
    ("Whole", "MAX"): reductions.whole_reduce_max,
    ("Whole", "MIN"): reductions.whole_reduce_min,
    ("Block", "SUM"): reductions.block_reduce_sum,
    ("Block", "MAX"): reductions.block_reduce_max,
    ("Block", "MIN"): reductions.block_reduce_min,
}
FULL_REDUCTIONS = {
    "ReduceSum": reductions.reduce_sum,
    "ReduceMax": reductions.reduce_max,
    "ReduceMin": reductions.reduce_min,
}


def copy(dst: LocalTensor, src: LocalTensor, shape: Shape) -> None:
    """For Copy alone, the mask's counter applies to each repeat, whose blocks go on at their stride."""
    if isinstance(shape, Count):
        moves.copy(dst, src, **shape._replace(sets_mask=True).keywords(()))
        return
    keywords, given = shape.keywords((dst, src)), shape.strides
    assert isinstance(given, UnaryRepeatParams)
    expect_between(
        0, _LONGEST_COPY_STRIDE, dst_repeat_size=given.dst_rep_stride, src_repeat_size=given.src_rep_stride
    )
    if "mask" in keywords:
        moves.copy(dst, src, **keywords)
        return
    dst_stride, src_stride = given.dst_blk_stride, given.src_blk_stride
    strides = UnaryRepeatParams(
        dst_stride, src_stride, dst_stride * REPEAT_BLOCKS, src_stride * REPEAT_BLOCKS
    )
    block_elements = per_block(dst.dtype)
    for repeat in range(shape.repeat):
        dst_start = repeat * given.dst_rep_stride * block_elements
        src_start = repeat * given.src_rep_stride * block_elements
        moves.copy(dst[dst_start:], src[src_start:], keywords["count"], params=strides)


def select(
    dst: LocalTensor, bits: LocalTensor, src0: LocalTensor, src1: Any, mode: str, shape: Shape
) -> None:
    """`mode` names a `SELMODE`. Select's `isSetMask` is only reserved, so it always sets the mask."""
    is_tensor = isinstance(src1, LocalTensor)
    if is_tensor == (mode == "VSEL_TENSOR_SCALAR_MODE"):
        _report_select_mode(mode, is_tensor)
    keywords = shape._replace(sets_mask=True).keywords((dst, src0))
    same_bits = is_tensor and mode == "VSEL_CMPMASK_SPR"
    comparisons.select(dst, bits, src0, src1, same_bits=same_bits, **keywords)


def _report_select_mode(mode: str, is_tensor: bool) -> None:
    if is_tensor:
        message = Message("Select has a tensor as src1, which {mode} does not take.", mode=mode)
        advice = Message("Use VSEL_TENSOR_TENSOR_MODE.")
    else:
        message = Message("Select has a scalar as src1, which {mode} does not take.", mode=mode)
        advice = Message("Use VSEL_TENSOR_SCALAR_MODE.")
    current_core().report("invalid-argument", message, advice, "Select")


def compare_to_register(
    src0: LocalTensor, src1: LocalTensor, mode: comparisons.CmpMode, shape: Shape
) -> None:
    """It sets the mask, but compares one whole repeat."""
    comparisons.compare_to_register(src0, src1, mode, params=shape.keywords((src0, src1))["params"])


def shift_right_rounded(dst: LocalTensor, src: LocalTensor, shift: Any, shape: Shape) -> None:
    keywords = shape.keywords((dst, src))
    require_call("ShiftRight with roundEn")
    _ROUNDED_SHIFT(dst, src, shift, **keywords)


def reduce_parts(
    dst: LocalTensor, src: LocalTensor, part: str, how: str, order: reductions.ReduceOrder, shape: Shape
) -> None:
    keywords = shape.keywords((dst, src))
    if (part, how) not in _PART_REDUCTIONS:
        raise KernelError(
            Message(
                "the chip has no {reduction} of pairs, only their SUM: use ReduceDataBlock", reduction=how
            )
        )
    _PART_REDUCTIONS[part, how](dst, src, order=order, **keywords)


def reduce_fully(
    call: str, dst: LocalTensor, src: LocalTensor, work: LocalTensor, index: bool, shape: Shape
) -> None:
    """Only the count form of ReduceSum is one instruction. The others set the mask for their later steps."""
    reduction, keywords = FULL_REDUCTIONS[call], shape.keywords((dst, src, work))
    is_sum, strides = reduction is reductions.reduce_sum, keywords.pop("params", None)
    if strides and "mask" in keywords:
        keywords["src_rep_stride"] = strides.src_rep_stride
    reduction(dst, src, work, index=index and not is_sum, **keywords)
    if strides or not is_sum:
        mask_register.mark_unknown(call)
    # A sum by count and a search for the index have waited already. A long sum ends on the Vector unit.
    is_short_sum = "mask" in keywords and keywords["repeat"] <= mask_register.lanes_of((src,))
    if (is_short_sum if is_sum else not index) and current_core().architecture.scalar_unit_stores_reduction:
        with parts_of(call):
            for event in (HardEvent.V_S, HardEvent.S_V, HardEvent.S_MTE3):
                synchronise(event)


def brcb(*arguments: Any) -> None:
    shuffles.brcb(*arguments)
    mask_register.fill_mask()


def gather(dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, base: int, shape: Shape) -> None:
    """The count form is the mask form twice, for the whole repeats and for the rest."""
    gathers.gather(dst, src, offsets, base, **shape.keywords((dst,)))
    if isinstance(shape, Count) and current_core().architecture.count_form_uses_mask:
        lanes = mask_register.lanes_of((dst,))
        mask_register.set_leading_mask(shape.elements % lanes or lanes)


def gather_blocks(*arguments: Any) -> None:
    gathers.gather_blocks(*arguments)
    mask_register.fill_mask()


def gather_mask(
    dst: LocalTensor,
    src: LocalTensor,
    pattern: Any,
    params: gathers.GatherMaskParams,
    is_counter_mode: bool,
    count: int,
) -> Any:
    """Returns how many elements it kept. It leaves `count` in the register, and the mode normal."""
    mask_register.set_mask_mode(False)
    mask_register.set_mask(count)
    return gathers.gather_mask(dst, src, pattern, params, count if is_counter_mode else None)
