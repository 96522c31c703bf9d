"""Vector operations that pick elements or blocks out of a tensor, by offsets or by bits."""

from enum import IntEnum
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import call_name
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    MAX_REPEATS,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    Memory,
    ceil_div,
    round_up,
)
from aicprof.profiler.ops.vector.repeats import (
    Mask,
    Repeats,
    UnaryRepeatParams,
    Walk,
    vector_form,
    widest,
)
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, half, per_block
from aicprof.profiler.recording.flows import COUNTED, Flow, moved
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.shadows.unwritten import ADDRESS
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub, expect_between, expect_in


class KeptElements(IntEnum):
    """The built-in patterns of `GatherMask`, by the elements that they keep."""

    FIRST_OF_TWO, SECOND_OF_TWO = 1, 2
    FIRST_OF_FOUR, SECOND_OF_FOUR, THIRD_OF_FOUR, FOURTH_OF_FOUR = 3, 4, 5, 6
    EVERY_ELEMENT = 7


# Each pattern as a period, and the place within it of the element that is kept.
_PATTERNS = {1: (2, 0), 2: (2, 1), 3: (4, 0), 4: (4, 1), 5: (4, 2), 6: (4, 3), 7: (1, 0)}
_GATHER_BY_BITS = Message("{call} with a tensor of bits", call=call_name("gather_mask"))
_OFFSET_BYTES = 4


class GatherMaskParams(Struct, frozen=True):
    src0_block_stride: int = 1
    repeat_times: int = 1
    src0_repeat_stride: int = REPEAT_BLOCKS
    src1_repeat_stride: int = 0


def gather(
    dst: LocalTensor,
    src: LocalTensor,
    offsets: LocalTensor,
    base: int = 0,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: UnaryRepeatParams | None = None,
) -> None:
    """Each element of `dst` is the one that lies `base` plus its offset, in bytes, into `src`."""
    issue(_gather, dst, src, offsets, base, count, mask, repeat, params)


def gather_blocks(
    dst: LocalTensor,
    src: LocalTensor,
    offsets: LocalTensor,
    repeat: int,
    params: UnaryRepeatParams | None = None,
) -> None:
    """As `gather`, with an offset for each block of `dst`."""
    if params and not params.dst_blk_stride:  # its page allows that
        params = replace(params, dst_blk_stride=1)
    issue(_gather_blocks, dst, src, offsets, repeat, params)


def gather_mask(
    dst: LocalTensor,
    src: LocalTensor,
    pattern: int | LocalTensor,
    params: GatherMaskParams,
    count: int | None = None,
) -> Any:
    """Packs the elements whose bit is 1, and gives their number. A repeat takes `count`, or 256 B."""
    core = current_core()
    if isinstance(pattern, LocalTensor):
        core.registers.results.gathered = 0
        core.shadows.carry(Flow(COUNTED), "GatherMask")
        if issue(_gather_mask, dst, src, pattern, params, count) is not None:
            width = _elements_per_repeat(src, count)
            packed = _packed_rows(pattern, params, width)
            core.require_data(_GATHER_BY_BITS, pattern.cells(packed))
            core.registers.results.gathered = int(np.count_nonzero(_unpacked(packed, width)))
        return core.shadows.number(core.registers.results.gathered, COUNTED)
    expect_between(1, len(_PATTERNS), pattern=pattern)
    issue(_gather_mask, dst, src, pattern, params, count)
    kept = _kept_by_pattern(pattern, _elements_per_repeat(src, count))
    core.registers.results.gathered = params.repeat_times * int(kept.sum())
    core.shadows.store(COUNTED.buffer, COUNTED.start, 1, None)
    return core.registers.results.gathered


def _variant(tensor: LocalTensor) -> str:
    return f"uint{8 * tensor.dtype.itemsize}"


def _indices(op: str, offsets: Array, unit_bytes: int, src: LocalTensor) -> Array:
    """The offsets in units of `unit_bytes`. Each must be that of a whole unit within `src`.

    A lenient launch reads on to the end of UB, as the chip does.
    """
    readable_bytes = len(src.data) if current_core().launch.lenient else src.size_bytes
    is_bad = (offsets % unit_bytes != 0) | (offsets > readable_bytes - unit_bytes)
    if is_bad.any():
        raise KernelError(
            Message(
                "{op} has an offset of {offset} B: keep each a multiple of {unit_bytes}, and within the "
                "{size_bytes} B of src",
                op=op,
                offset=offsets[is_bad][0],
                unit_bytes=unit_bytes,
                size_bytes=src.size_bytes,
            )
        )
    if (reach_bytes := int(offsets.max()) + unit_bytes) > src.size_bytes:
        src.overrun("src", reach_bytes, writes=False)
    return offsets // unit_bytes


def _forbid_gathering_dst(op: str, into: Walk, addresses: Array) -> None:
    near = addresses[(into.address <= addresses) & (addresses < into.address + into.operand.span)]
    if len(near) and np.isin(near, into.elements().address).any():
        message = Message(
            "{op} takes elements from where its dst lies, which the reference does not allow.", op=op
        )
        current_core().report("overlap", message, Message("Give {name} a buffer of its own.", name="dst"), op)


def _gather(
    dst: LocalTensor,
    src: LocalTensor,
    offsets: LocalTensor,
    base: int,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: UnaryRepeatParams | None,
) -> Plan | None:
    dtype = expect_alike_in_ub("Gather", dst=dst, src=src)
    expect_in(Memory.UB, "Gather", offsets=offsets)
    repeats = Repeats(widest(dtype, half), count, mask, repeat, params)
    if not repeats.elements:
        return None
    if repeats.elements // repeats.lanes > MAX_REPEATS and current_core().architecture.gather_count_wraps:
        message = Message(
            "Gather takes at most {most} whole repeats. On the chip, a larger count wraps round.",
            most=MAX_REPEATS,
        )
        current_core().report("invalid-argument", message, Message("Gather it in several calls."), "Gather")
    into, words = repeats.walk("dst", dst), offsets.reinterpret_cast(np.uint32)
    places = np.arange(repeats.elements)
    if repeats.active is not None:
        places = np.add.outer(np.arange(repeats.repeats) * repeats.lanes, repeats.active)
    operands = (
        into.operand,
        src.operand("src", src.size_bytes),
        words.operand("offsets", _OFFSET_BYTES * (int(places.max()) + 1)),
    )
    shadows, call = current_core().shadows, current_core().parent or "Gather"

    def compute(_: None) -> None:
        shadows.require(words.cells(words.elements, places), call, ADDRESS)
        wanted = words.elements[places].astype(np.int64) + base
        indices = _indices("Gather", wanted, dtype.itemsize, src)
        _forbid_gathering_dst("Gather", into, src.address + wanted)
        shadows.carry(Flow(into.cells, (src.cells(src.elements, indices),), moved()), call)
        into.write(src.elements[indices])

    return Plan(repeats.form("Gather", _variant(dst), *operands), compute)


def _gather_blocks(
    dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, repeat: int, params: UnaryRepeatParams | None
) -> Plan | None:
    dtype = expect_alike_in_ub("Gatherb", dst=dst, src=src)
    expect_in(Memory.UB, "Gatherb", offsets=offsets)
    repeats = Repeats(dtype, None, REPEAT_BYTES // dtype.itemsize, repeat, params)
    if not repeats.elements:
        return None
    into, words = repeats.walk("dst", dst), offsets.reinterpret_cast(np.uint32)
    operands = (
        into.operand,
        src.operand("src", src.size_bytes),
        words.operand("offsets", BLOCK_BYTES, repeat, BLOCK_BYTES),
    )
    blocks = src.data[: len(src.data) // BLOCK_BYTES * BLOCK_BYTES].reshape(-1, BLOCK_BYTES)
    given, shadows = words.elements[: repeat * REPEAT_BLOCKS], current_core().shadows

    def compute(_: None) -> None:
        shadows.require(words.cells(given), "Gatherb", ADDRESS)
        wanted = _indices("Gatherb", given, BLOCK_BYTES, src)
        _forbid_gathering_dst("Gatherb", into, src.address + wanted.astype(np.int64) * BLOCK_BYTES)
        taken = np.add.outer(wanted * per_block(dtype), np.arange(per_block(dtype))).reshape(repeat, -1)
        shadows.carry(Flow(into.cells, (src.cells(src.elements, taken),), moved()), "Gatherb")
        into.write(blocks[wanted].view(dtype).reshape(repeat, -1))

    return Plan(repeats.form("Gatherb", _variant(dst), *operands), compute)


def _elements_per_repeat(src: LocalTensor, count: int | None) -> int:
    return REPEAT_BYTES // src.dtype.itemsize if count is None else count


def _packed_rows(pattern: LocalTensor, params: GatherMaskParams, width: int) -> Array:
    """A view on the bytes that hold the `width` bits of each repeat."""
    shape, stride = (params.repeat_times, ceil_div(width, 8)), params.src1_repeat_stride * BLOCK_BYTES
    return np.ndarray(shape, np.uint8, pattern.data, 0, (stride, 1))


def _unpacked(packed: Array, width: int) -> Array:
    return np.unpackbits(packed, axis=1, count=width, bitorder="little").view(bool)


def _kept_by_pattern(pattern: int, count: int) -> Array:
    """Whether a built-in pattern keeps each of `count` elements."""
    period, first = _PATTERNS[pattern]
    keeps: Array = np.arange(count) % period == first
    return keeps


def _gather_mask(
    dst: LocalTensor,
    src: LocalTensor,
    pattern: int | LocalTensor,
    params: GatherMaskParams,
    count: int | None,
) -> Plan | None:
    itemsize = expect_alike_in_ub("GatherMask", dst=dst, src=src).itemsize
    rows, width, core = params.repeat_times, _elements_per_repeat(src, count), current_core()
    if not rows * width:
        return None
    call = core.parent or "GatherMask"
    block, within = np.divmod(np.arange(width) * itemsize, BLOCK_BYTES)
    in_row = block * params.src0_block_stride * BLOCK_BYTES + within
    stride = params.src0_repeat_stride * BLOCK_BYTES
    places = np.add.outer(np.arange(rows) * stride, in_row)
    starts = tuple(in_row[within == 0].tolist())
    operands = [src.operand("src", BLOCK_BYTES, rows, stride, starts, span=int(places.max()) + itemsize)]
    if isinstance(pattern, LocalTensor):
        expect_in(Memory.UB, "GatherMask", pattern=pattern)
        bits = pattern.operand("pattern", ceil_div(width, 8), rows, params.src1_repeat_stride * BLOCK_BYTES)
        packed = _packed_rows(pattern, params, width)
        most = min(rows * width * itemsize, dst.size_bytes)  # how much it writes depends on the bits
        operands = [dst.operand("dst", most), *operands, bits]
    else:
        keeps = np.tile(_kept_by_pattern(pattern, width), (rows, 1))
        operands.insert(0, dst.operand("dst", max(1, int(keeps.sum())) * itemsize))

    def compute(_: None) -> None:
        chosen = _unpacked(packed, width) if isinstance(pattern, LocalTensor) else keeps
        taken = places[chosen] // itemsize
        kept = src.elements[taken]
        if len(kept) > dst.size and isinstance(pattern, LocalTensor):  # any other was checked in advance
            dst.overrun("dst", kept.nbytes, writes=True)
        into = dst.cells(dst.elements[: len(kept)])
        origin = None
        if isinstance(pattern, LocalTensor):
            origin, first = core.shadows.first_unwritten_bit(pattern.cells(packed), width, call)
        core.shadows.carry(Flow(into, (src.cells(src.elements, taken),), moved()), call)
        if origin is not None:
            # From that bit on, it is unknown which elements are kept, and how many.
            known_bytes = int(chosen.ravel()[:first].sum()) * itemsize
            core.shadows.store(
                into.buffer, into.start + known_bytes, max(kept.nbytes - known_bytes, 0), origin
            )
            core.shadows.store(COUNTED.buffer, COUNTED.start, 1, origin)
        dst.elements[: len(kept)] = kept

    lanes = REPEAT_BYTES // itemsize
    repeats = rows * round_up(width, lanes) // lanes
    return Plan(vector_form("GatherMask", _variant(dst), operands, repeats, lanes, rows * width), compute)
