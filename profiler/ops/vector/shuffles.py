"""Vector operations that move elements between lanes: broadcast and transposition."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    FRACTAL_ROWS,
    MAX_REPEATS,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    Memory,
)
from aicprof.profiler.model.program import Operand
from aicprof.profiler.ops.overlaps import Elements, check_overlap, forbid_overlap, may_meet
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.repeats import (
    MAX_STRIDE,
    Repeats,
    UnaryRepeatParams,
    vector_form,
)
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, Array
from aicprof.profiler.recording.flows import Flow, moved
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.shadows.unwritten import ADDRESS
from aicprof.profiler.recording.tensors import (
    LocalTensor,
    expect_alike_in_ub,
    expect_between,
    expect_in,
    expect_one_type,
)


@repeatable
def brcb(
    dst: LocalTensor,
    src: LocalTensor,
    repeat: int,
    dst_blk_stride: int = 1,
    dst_rep_stride: int = REPEAT_BLOCKS,
) -> None:
    """Each repeat takes 8 elements of `src`, and fills a block of `dst` with each."""
    params = UnaryRepeatParams(dst_blk_stride=dst_blk_stride, dst_rep_stride=dst_rep_stride)
    issue(_brcb, dst, src, repeat, params)


@repeatable
def transpose(dst: LocalTensor, src: LocalTensor) -> None:
    """Transposes one 16 × 16 matrix of 16-bit elements."""
    expect_in(Memory.UB, "Transpose", dst=dst, src=src)
    row_starts = range(0, FRACTAL_ROWS * FRACTAL_ROWS, FRACTAL_ROWS)
    dst_rows = tuple(dst[start:] for start in row_starts)
    src_rows = tuple(src[start:] for start in row_starts)
    issue(_transpose, "Transpose", dst_rows, src_rows, 1, 0, 0)


def trans_data_to_5hd(
    dst: Sequence[LocalTensor],
    src: Sequence[LocalTensor],
    repeat: int = 1,
    dst_rep_stride: int = 0,
    src_rep_stride: int = 0,
    dst_high_half: bool = False,
    src_high_half: bool = False,
) -> None:
    """Each repeat reads 16 blocks as the rows of a matrix, and writes its transpose to 16 blocks.

    Each list gives the blocks of the first repeat, within one buffer; strides are in blocks. As on
    the chip, a lone repeat starts one stride on, so give it strides of 0. Of 8-bit elements, it takes
    one half of each block.
    """
    issue(
        _transpose,
        "TransDataTo5HD",
        tuple(dst),
        tuple(src),
        repeat,
        dst_rep_stride,
        src_rep_stride,
        dst_high_half,
        src_high_half,
    )


def load_addresses(table: LocalTensor) -> tuple[int, ...]:
    """The 16 addresses of a list for `trans_data_to_5hd`, which the Vector unit reads from a tensor."""
    issue(_loaded_addresses, table)
    words = table.reinterpret_cast(np.uint64).elements[:FRACTAL_ROWS]
    current_core().shadows.require(table.cells(words), "TransDataTo5HD", ADDRESS)
    return tuple(words.tolist())


def _loaded_addresses(table: LocalTensor) -> Plan:
    expect_in(Memory.UB, "TransDataTo5HD", addresses=table)
    size = FRACTAL_ROWS * np.uint64().itemsize
    operands = [table.operand("addresses", size)]
    return Plan(vector_form("LoadAddresses", "uint16", operands, 1, size, size, "Copy", ["uint16"]))


def _brcb(dst: LocalTensor, src: LocalTensor, repeat: int, params: UnaryRepeatParams) -> Plan | None:
    require_call("Brcb")
    dtype = expect_alike_in_ub("Brcb", dst=dst, src=src)
    repeats = Repeats(dtype, None, REPEAT_BYTES // dtype.itemsize, repeat, params)
    if not repeats.elements:
        return None
    into, taken_bytes = repeats.walk("dst", dst), REPEAT_BLOCKS * dtype.itemsize
    source = src.operand("src", taken_bytes, repeats.repeats, taken_bytes)
    if not current_core().parent:
        is_read_first = repeats.repeats == 1  # the vendor's own kernels spread one repeat in place
        forbid_overlap("Brcb", in_place=is_read_first, dst=(dst, into.operand.span), src=(src, source.span))
    values = src.elements[: repeat * REPEAT_BLOCKS].reshape(repeat, REPEAT_BLOCKS)

    def spread(elements: Array) -> Array:
        return elements.repeat(BLOCK_BYTES // dtype.itemsize, axis=1)

    form = repeats.form("Brcb", NAMES[dtype], into.operand, source)
    flow = Flow(into.cells, (src.cells(values),), moved(spread))
    return Plan(form, lambda _: into.write(spread(values)), [flow])


def _transpose(
    op: str,
    dst: tuple[LocalTensor, ...],
    src: tuple[LocalTensor, ...],
    repeat: int,
    dst_rep_stride: int,
    src_rep_stride: int,
    dst_high_half: bool = False,
    src_high_half: bool = False,
) -> Plan | None:
    expect_between(0, MAX_REPEATS, repeat=repeat)
    expect_between(0, MAX_STRIDE, dst_rep_stride=dst_rep_stride, src_rep_stride=src_rep_stride)
    if not repeat:
        return None
    target = _listed_blocks(op, "dst", dst, repeat, dst_rep_stride, dst_high_half)
    source = _listed_blocks(op, "src", src, repeat, src_rep_stride, src_high_half)
    dtype = expect_one_type(op, dst=target.tensor.dtype, src=source.tensor.dtype)
    lanes = FRACTAL_ROWS * BLOCK_BYTES // dtype.itemsize
    if may_meet(target.tensor.address, target.operand.span, source.tensor.address, source.operand.span):
        check_overlap(op, "src", target.blocks(), source.blocks(), by_lane=False)

    dst_elements, dst_places = target.tensor.elements, target.places
    src_elements, src_places = source.tensor.elements, source.places.swapaxes(1, 2).reshape(dst_places.shape)

    def compute(_: None) -> None:
        dst_elements[dst_places] = src_elements[src_places]

    form = vector_form(op, NAMES[dtype], (target.operand, source.operand), repeat, lanes, repeat * lanes)
    written = target.tensor.cells(dst_elements, dst_places)
    read = source.tensor.cells(src_elements, src_places)
    return Plan(form, compute, [Flow(written, (read,), moved())])


class _ListedBlocks(NamedTuple):
    """An operand that is given as 16 blocks."""

    operand: Operand
    tensor: LocalTensor  # it starts where the operand does
    places: Array  # in `tensor`, of each element of each block of each repeat

    def blocks(self) -> Elements:
        addresses = self.tensor.address + self.operand.runs().ravel()
        return Elements(addresses, BLOCK_BYTES, np.arange(self.operand.repeats).repeat(FRACTAL_ROWS))


def _listed_blocks(
    op: str, name: str, rows: tuple[LocalTensor, ...], repeat: int, stride: int, high_half: bool
) -> _ListedBlocks:
    for row in rows:
        expect_in(Memory.UB, op, **{name: row})
        row.operand(name, BLOCK_BYTES)  # only to check its alignment and its size
    if len(rows) != FRACTAL_ROWS or any(row.slot is not rows[0].slot for row in rows):
        raise KernelError(
            Message(
                "{op} needs {name} to list {rows} slices of one buffer", op=op, name=name, rows=FRACTAL_ROWS
            )
        )
    lowest, per_block = min(rows, key=lambda row: row.offset), BLOCK_BYTES // rows[0].dtype.itemsize
    first = lowest[stride * per_block :] if repeat == 1 else lowest
    starts = tuple(row.offset - lowest.offset for row in rows)
    operand = first.operand(name, BLOCK_BYTES, repeat, stride * BLOCK_BYTES, starts)
    within = np.arange(per_block)
    if first.dtype.itemsize == 1:
        within = within[FRACTAL_ROWS:] if high_half else within[:FRACTAL_ROWS]
    places = np.add.outer(operand.runs() // first.dtype.itemsize, within).astype(np.int32)
    return _ListedBlocks(operand, first, places)
