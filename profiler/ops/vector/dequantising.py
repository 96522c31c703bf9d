"""`CastDequant`: a conversion that multiplies by a scale from a register, and for 8 bits adds an offset.

From int16, each block of 16 elements gives 16 bytes. They go to one half of a block of `dst`, and the other
half stays as it was. All elements take the register's word, or each place in a block has its own in a table.
"""

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory
from aicprof.profiler.ops.overlaps import Elements, check_overlap, may_meet
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.casts import RoundMode, cast, deq_word
from aicprof.profiler.ops.vector.repeats import Mask, Repeats, UnaryRepeatParams, vector_form
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, Array, half, int16, int32, uint64
from aicprof.profiler.recording.flows import Flow, ScalarArgument
from aicprof.profiler.recording.issuing import issue, parts_of
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.tensors import LocalTensor, expect_in

_CALL = "CastDequant"
_TYPES = ("int16_to_int8", "int16_to_uint8", "int32_to_half")
_HALF_BLOCK_BYTES = BLOCK_BYTES // 2
_TABLE_WORDS = 16
# The fields of a word, from the reference's page on SetDeqScale. The scale keeps 10 bits of its fraction.
_SCALE_MASK, _OFFSET_AT, _OFFSET_BITS, _SIGNED_AT = 0xFFFFE000, 37, 9, 46


def cast_dequant(
    dst: LocalTensor,
    src: LocalTensor,
    table: LocalTensor | None,
    high_half: bool,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: UnaryRepeatParams | None = None,
) -> None:
    """`table` and `high_half` apply only to a source of int16."""
    require_call(_CALL)
    if (src.dtype, dst.dtype) == (int32, half):
        with parts_of(_CALL):
            cast(dst, src, RoundMode.CAST_RINT, count, mask=mask, repeat=repeat, params=params)
        return
    word = deq_word(_CALL, "word") if table is None else None
    issue(_plan, dst, src, table, word, high_half, count, mask, repeat, params)


def _plan(
    dst: LocalTensor,
    src: LocalTensor,
    table: LocalTensor | None,
    word: int | None,
    high_half: bool,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: UnaryRepeatParams | None,
) -> Plan | None:
    expect_in(Memory.UB, _CALL, dst=dst, src=src)
    repeats = Repeats(src.dtype, count, mask, repeat, params)
    if not repeats.elements:
        return None
    source, blocks = repeats.walk("src", src), repeats.walk("dst", dst.reinterpret_cast(int16))
    first_byte = _HALF_BLOCK_BYTES if high_half else 0
    block, within = np.divmod(blocks.elements().address - dst.address, BLOCK_BYTES)
    lanes = within // int16.itemsize
    places = block * BLOCK_BYTES + first_byte + lanes
    starts = tuple(start + first_byte for start in blocks.operand.starts)
    target = dst.operand(
        "dst", _HALF_BLOCK_BYTES, repeats.repeats, blocks.operand.stride, starts, span=int(places.max()) + 1
    )
    operands, read = [target, source.operand], [source.cells]
    if table is None:
        words = np.full(_TABLE_WORDS, word or 0, uint64)
    else:
        words = table.reinterpret_cast(uint64).elements[:_TABLE_WORDS]
        operands.append(table.operand("vdeq", _TABLE_WORDS * uint64.itemsize))
        read.append(table.cells(words, lanes))
    variant = f"{NAMES[src.dtype]}_to_{NAMES[dst.dtype]}"
    # The guide rates it as it does the operations that take a cycle for each repeat.
    form = vector_form(
        _CALL, variant, operands, repeats.repeats, repeats.lanes, repeats.elements, "Muls", _TYPES
    )
    if may_meet(dst.address, target.span, src.address, source.operand.span):
        elements = source.elements()
        written = Elements(dst.address + places, 1, elements.repeat)
        check_overlap(_CALL, "src", written, elements, by_lane=False)

    def compute(_: None) -> None:
        _check_sign(words[lanes], dst)
        dst.data[places] = _quantised(source.read().ravel(), words[lanes])

    def rule(_: ScalarArgument, in_source: Array, in_words: Array | int = 0) -> Array:
        unwritten: Array = (in_source.ravel() != 0) | (in_words != 0)
        return unwritten

    return Plan(repeats.masked(form), compute, [Flow(dst.cells(dst.data, places), tuple(read), rule)])


def _is_signed(words: Array) -> Array:
    is_signed: Array = (words >> _SIGNED_AT & 1).astype(bool)
    return is_signed


def _quantised(values: Array, words: Array) -> Array:
    """The bytes of the results. Each saturates as a signed or an unsigned one, as its word says."""
    scales = (words & _SCALE_MASK).astype(np.uint32).view(np.float32)
    offsets = (words << 64 - _OFFSET_AT - _OFFSET_BITS).view(np.int64) >> 64 - _OFFSET_BITS
    whole = np.nan_to_num(np.rint(values * scales.astype(np.float64) + offsets))
    lowest = np.where(_is_signed(words), -128, 0)
    results: Array = whole.clip(lowest, lowest + 255).astype(np.int16).astype(np.uint8)
    return results


def _check_sign(words: Array, dst: LocalTensor) -> None:
    if (_is_signed(words) != (dst.dtype.kind == "i")).any():
        message = Message(
            "CastDequant writes {dtype}, but the signMode of SetDeqScale is for the other kind of byte.",
            dtype=NAMES[dst.dtype],
        )
        advice = Message("Give signMode true for int8_t, and false for uint8_t.")
        current_core().report("invalid-argument", message, advice, _CALL)
