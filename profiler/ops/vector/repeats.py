"""How a Vector instruction walks its operands.

A repeat takes up to 8 blocks of 32 B from each operand. In the count form they simply follow each
other. In the mask form each operand has a stride between the blocks of a repeat and another between
repeats, both in blocks, and the mask picks the same elements from every repeat. A count may come with
strides too, as in Ascend C's counter mode.
"""

from collections.abc import Callable, Sequence
from operator import index as as_int
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.base.spelling import call_name
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    MAX_REPEATS,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    Pipe,
    ceil_div,
)
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import Ints
from aicprof.profiler.ops.overlaps import Elements, check_overlap, may_meet
from aicprof.profiler.ops.vector.unwritten_bits import BitRule
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType
from aicprof.profiler.recording.flows import Flow, Rule, ScalarArgument, by_lane
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.shadows.shadow import Cells
from aicprof.profiler.recording.tensors import LocalTensor, expect_between

MAX_STRIDE = 2**16 - 1
MAX_COUNTED = 2**22  # far more than UB holds

Mask = int | tuple[int, int]


class UnaryRepeatParams(Struct, frozen=True):
    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = REPEAT_BLOCKS
    src_rep_stride: int = REPEAT_BLOCKS


class BinaryRepeatParams(Struct, frozen=True):
    dst_blk_stride: int = 1
    src0_blk_stride: int = 1
    src1_blk_stride: int = 1
    dst_rep_stride: int = REPEAT_BLOCKS
    src0_rep_stride: int = REPEAT_BLOCKS
    src1_rep_stride: int = REPEAT_BLOCKS


RepeatParams = UnaryRepeatParams | BinaryRepeatParams


def widest(*dtypes: DType) -> DType:
    """The type with the largest elements, which sets how many a repeat holds."""
    return max(dtypes, key=lambda dtype: dtype.itemsize)


class Walk(NamedTuple):
    """`view[..., pick]` are an operand's elements: flat in the count form, else a row for each repeat."""

    operand: Operand
    view: Array
    pick: slice | Ints
    address: int
    lanes: int
    rewrites: bool = False  # whether two repeats share a block

    def read(self) -> Array:
        return self.view[..., self.pick]

    def write(self, values: Array) -> None:
        if self.rewrites:  # the last repeat must win, and numpy promises no order
            for row, new in zip(self.view, np.broadcast_to(values, self.read().shape), strict=True):
                row[self.pick] = new
        else:
            self.view[..., self.pick] = values

    def one_repeat(self, index: int) -> "Walk":
        if self.view.ndim == 2:
            address = self.address + index * self.operand.stride
            return self._replace(view=self.view[index], address=address, rewrites=False)
        lanes = slice(index * self.lanes, (index + 1) * self.lanes)
        return self._replace(pick=lanes if isinstance(self.pick, slice) else self.pick[lanes])

    @property
    def cells(self) -> Cells:
        view = self.view
        return Cells(self.operand.buffer, self.address, view.shape, view.strides, view.itemsize, self.pick)

    def elements(self) -> Elements:
        size_bytes = self.view.dtype.itemsize
        places = np.arange(self.view.shape[-1])[self.pick] * size_bytes + self.address
        if self.view.ndim == 1:
            return Elements(places, size_bytes, np.arange(len(places)) // self.lanes)
        repeats = np.arange(len(self.view))
        return Elements(
            np.add.outer(repeats * self.operand.stride, places).ravel(),
            size_bytes,
            repeats.repeat(len(places)),
        )

    def check_against(self, op: str, *sources: "Walk", chains: bool = False) -> None:
        """Checks this result of a lane-by-lane call for overlaps. `chains` is as in `Operation`."""
        for source in sources:
            written, read = self.operand, source.operand
            if not may_meet(self.address, written.span, source.address, read.span):
                continue
            in_place = self.address == source.address and self.view.itemsize == source.view.itemsize
            if not in_place or self.strided or source.strided:
                may_chain = chains and read.name == "src1" and 0 in (written.stride, read.stride)
                check_overlap(
                    op, read.name, self.elements(), source.elements(), by_lane=True, may_chain=may_chain
                )

    @property
    def strided(self) -> bool:
        return self.view.ndim == 2 or not isinstance(self.pick, slice)


class Repeats:
    """The elements that one instruction works on. `dtype` is the widest type among its operands."""

    def __init__(
        self, dtype: DType, count: int | None, mask: Mask | None, repeat: int, params: RepeatParams | None
    ) -> None:
        self.lanes = REPEAT_BYTES // dtype.itemsize
        self.strides = {} if params is None else asdict(params)
        self.active: Ints | None = None
        expect_between(0, MAX_STRIDE, **self.strides)
        if count is not None and mask is None and repeat == 1:
            expect_between(0, 2**31, count=count)
            self.elements = as_int(count)
            self.repeats = ceil_div(self.elements, self.lanes)
        elif count is None and mask is not None:
            # A call of several instructions, such as ReduceSum, takes more repeats than one of them.
            expect_between(0, MAX_STRIDE if current_core().parent else MAX_REPEATS, repeat=repeat)
            self.active, self.repeats = self._active_lanes(mask), as_int(repeat)
            self.elements = self.repeats * len(self.active)
        else:
            raise KernelError(Message("give either a count, or a mask with its repeat and strides"))

    @property
    def mask_writes(self) -> int | None:
        """How often the vendor's call writes the mask or its mode, or None if that is not known."""
        core = current_core()
        by_count = core.architecture.mask_writes_by_count
        if by_count is None:
            return None
        if core.registers.mask_is_kept and not core.parent:
            return 0
        return by_count if self.active is None else 1

    def _active_lanes(self, mask: Mask) -> Ints:
        """The lanes that a mask picks. It is a number of leading lanes, or two words of bits."""
        if not isinstance(mask, tuple):
            expect_between(0, self.lanes, mask=mask)
            return np.arange(mask)
        low, high = mask
        bits = as_int(low) | as_int(high) << 64
        if not 0 <= low < 2**64 or bits >> self.lanes:
            raise KernelError(
                Message(
                    "the mask has bits beyond the {lanes} elements of a repeat: clear them", lanes=self.lanes
                )
            )
        return np.flatnonzero([bits >> lane & 1 for lane in range(self.lanes)])

    def walk(self, name: str, tensor: LocalTensor, accumulates: bool = False) -> Walk:
        """How the instruction goes through `tensor`, which is its operand `name`."""
        itemsize = tensor.dtype.itemsize
        packed_bytes = self.lanes * itemsize
        if self.strides and f"{name}_blk_stride" not in self.strides:
            raise KernelError(
                Message("give BinaryRepeatParams where there are two sources, else UnaryRepeatParams")
            )
        block_stride = self.strides.get(f"{name}_blk_stride", 1) * BLOCK_BYTES
        if name == "dst" and not block_stride:
            block_stride = BLOCK_BYTES
            self._check_dst_without_stride(itemsize)
        stride = self.strides.get(f"{name}_rep_stride", packed_bytes // BLOCK_BYTES) * BLOCK_BYTES
        if self.active is None and (block_stride, stride) == (BLOCK_BYTES, packed_bytes):
            starts, span = tuple(range(0, packed_bytes, BLOCK_BYTES)), self.elements * itemsize
            operand = tensor.operand(
                name, BLOCK_BYTES, self.repeats, stride, starts, span=span, accumulates=accumulates
            )
            return Walk(operand, tensor.elements[: self.elements], slice(None), tensor.address, self.lanes)

        lanes = np.arange(min(self.lanes, self.elements)) if self.active is None else self.active
        block, within = np.divmod(lanes * itemsize, BLOCK_BYTES)
        pick = (block * block_stride + within) // itemsize
        width = int(pick.max()) + 1
        starts = tuple((np.unique(block) * block_stride).tolist())
        span = (self.repeats - 1) * stride + width * itemsize
        if self.active is None:
            if self.elements > MAX_COUNTED:
                raise tensor.out_of_bounds(name, self.elements * itemsize)
            pick = np.add.outer(np.arange(self.repeats) * stride // itemsize, pick).ravel()[: self.elements]
            span = (int(pick.max()) + 1) * itemsize
        operand = tensor.operand(
            name, BLOCK_BYTES, self.repeats, stride, starts, span=span, accumulates=accumulates
        )
        if self.active is None:
            return Walk(operand, tensor.elements, pick, tensor.address, self.lanes)
        byte_mask = sum((2**itemsize - 1) << place for place in set(within.tolist()))
        if byte_mask.bit_count() < BLOCK_BYTES:
            operand = replace(operand, byte_mask=byte_mask)
        view: Array = np.ndarray((self.repeats, width), tensor.dtype, tensor.data, 0, (stride, itemsize))
        is_contiguous = np.array_equal(pick, range(width))
        runs = operand.runs()
        rewrites = len(np.unique(runs)) < runs.size
        return Walk(
            operand, view, slice(None) if is_contiguous else pick, tensor.address, self.lanes, rewrites
        )

    def _check_dst_without_stride(self, itemsize: int) -> None:
        """The pages of Brcb and Gatherb say that the chip takes a block stride of 0 as 1."""
        last_lane = self.elements - 1 if self.active is None else self.active[-1]
        if last_lane * itemsize >= BLOCK_BYTES:
            message = Message(
                "This call has a dstBlkStride of 0, which the reference leaves undefined. "
                "Here it is taken as 1."
            )
            current_core().report("discouraged", message, Message("Give it 1."), "dataBlockStride")

    def masked(self, form: Form) -> Form:
        """The form, with the writes to the mask that most calls make."""
        return replace(form, mask_writes=self.mask_writes)

    def form(self, op: str, dtype: str, *operands: Operand) -> Form:
        return vector_form(op, dtype, operands, self.repeats, self.lanes, self.elements)


def vector_form(
    op: str,
    dtype: str,
    operands: Sequence[Operand],
    repeats: int,
    lanes: int,
    elements: int,
    cost_class: str = "",
    more_types: Sequence[str] = (),
) -> Form:
    """The form of a Vector instruction. It raises `KernelError` for a type that the chip lacks.

    `more_types` take the cycles of `cost_class`, where the chip file does not list them for `op`.
    """
    chip = current_core().chip
    form = Form(
        Kind.VECTOR, op, Pipe.V, tuple(operands), dtype, repeats, lanes, elements, cost_class=cost_class
    )
    types = dict.fromkeys([*chip.vector.repeat_cycles.get(op, {}), *more_types])
    missing = chip.architecture.missing_types.get(op, ())
    supported = [name for name in types if name not in missing]
    if dtype not in supported:
        raise KernelError(
            Message(
                "{chip} has no {op} for {dtype}, only for {types}: convert to one of those with {cast}",
                chip=chip.name,
                op=op,
                dtype=dtype,
                types=listed(supported) or Message("nothing"),
                cast=call_name("cast"),
            )
        )
    if not chip.has(form):
        chip.lacks(f"vector.repeat_cycles.{op}.{dtype}")
    return form


def lane_by_lane(
    form: Form, function: Callable[..., Any], dst: Walk, *sources: Walk, bits: BitRule | None = None
) -> Plan:
    """Computes `dst = function(*sources, scalar)`, without the scalar where the call has none.

    Where a later repeat may read what an earlier one wrote, as when a repeat stride of 0
    accumulates, the repeats are computed one at a time. Without `bits`, an element of the result is unwritten
    if any bit of its sources is.
    """
    passes = [(dst, sources)]
    if any(walk.strided for walk in (dst, *sources)) and any(_feeds(dst, source) for source in sources):
        passes = [
            (dst.one_repeat(index), tuple(source.one_repeat(index) for source in sources))
            for index in range(dst.operand.repeats)
        ]

    def compute(scalar: Any) -> None:
        for target, walks in passes:
            values = [walk.read() for walk in walks]
            target.write(function(*values) if scalar is None else function(*values, scalar))

    flows = [
        Flow(
            target.cells, tuple(walk.cells for walk in walks), _with_values(bits, walks) if bits else by_lane
        )
        for target, walks in passes
    ]
    return Plan(form, compute, flows)


def _with_values(bits: BitRule, sources: Sequence[Walk]) -> Rule:
    """The flow's rule for `bits`, which needs the values of the sources too."""

    def rule(scalar: ScalarArgument, *unwritten: Array) -> Any:
        values = [source.read() for source in sources]
        if scalar.value is None:
            return bits(values, unwritten)
        in_scalar = np.array(-1 if scalar.is_unwritten else 0).astype(unwritten[0].dtype)
        return bits([*values, np.asarray(scalar.value)], [*unwritten, in_scalar])

    return rule


def _feeds(dst: Walk, source: Walk) -> bool:
    """Whether a repeat reads a block that an earlier repeat has written."""
    written, read = dst.operand.runs() + dst.address, source.operand.runs() + source.address
    writing_repeat = np.indices(written.shape)[0]
    # In reverse, so that the first repeat to write a block is the one that stays.
    first_writer = dict(zip(written[::-1].flat, writing_repeat[::-1].flat, strict=True))
    return any(
        first_writer.get(block, repeat) < repeat for repeat, blocks in enumerate(read) for block in blocks
    )
