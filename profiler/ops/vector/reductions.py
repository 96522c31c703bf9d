"""Sums, maxima and minima: of each block, of each repeat, or of a whole tensor."""

import functools
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    HardEvent,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.overlaps import Elements, check_overlap, may_meet
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.repeats import Mask, Repeats, UnaryRepeatParams, Walk
from aicprof.profiler.ops.vector.saturation import saturated
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, Array
from aicprof.profiler.recording.flows import EXTREME, REDUCED, Flow, ScalarArgument
from aicprof.profiler.recording.issuing import issue, parts_of
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.state.vector_registers import Extreme
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub


class ReduceOrder(StrEnum):
    """What a maximum or minimum writes for each repeat. The index is an unsigned integer's bits."""

    ORDER_VALUE_INDEX = "ORDER_VALUE_INDEX"
    ORDER_INDEX_VALUE = "ORDER_INDEX_VALUE"
    ORDER_ONLY_VALUE = "ORDER_ONLY_VALUE"
    ORDER_ONLY_INDEX = "ORDER_ONLY_INDEX"


ReducedPart = Literal["Pair", "Block", "Whole"]
_ONLY_VALUE = ReduceOrder.ORDER_ONLY_VALUE
_LARGEST_HALF = 65504


class Reduction(NamedTuple):
    name: str
    combine: np.ufunc
    neutral: float

    def tree(self, values: Array) -> Array:
        """Combines neighbours in pairs along the last axis, rounding at each level as the chip does."""
        while values.shape[-1] > 1:
            values = self.combine(values[..., ::2], values[..., 1::2])
            if self.combine is np.add:
                values = saturated(values)
        return saturated(values[..., 0])

    def filled(self, repeats: Repeats, source: Walk) -> Array:
        """A row for each repeat, with the neutral value in the lanes that take no part."""
        return _in_lanes(repeats, source.read(), self.neutral)


def _in_lanes(repeats: Repeats, elements: Array, others: float) -> Array:
    """The elements in their lanes, with a row for each repeat. All other lanes hold `others`."""
    values = np.full((repeats.repeats, repeats.lanes), others, elements.dtype)
    if repeats.active is None:
        values.reshape(-1)[: repeats.elements] = elements
    else:
        values[:, repeats.active] = elements
    return values


def _any_at_all(_: ScalarArgument, unwritten: Array) -> np.bool_:
    return unwritten.any()


_SUM = Reduction("Sum", np.add, 0)
_MAX = Reduction("Max", np.maximum, -np.inf)
_MIN = Reduction("Min", np.minimum, np.inf)


class PartReduce:
    """Reduces each pair, block or whole repeat. `dst_rep_stride` counts in what one repeat writes."""

    def __init__(self, reduction: Reduction, part: ReducedPart) -> None:
        self._reduction, self._part = reduction, part

    @repeatable
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: int | None = None,
        *,
        mask: Mask | None = None,
        repeat: int = 1,
        params: UnaryRepeatParams | None = None,
        order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
    ) -> None:
        if self._part != "Whole" or self._reduction is _SUM:
            order = _ONLY_VALUE
        issue(_reduce_parts, self._reduction, self._part, order, dst, src, count, mask, repeat, params)


WHOLE = [PartReduce(reduction, "Whole") for reduction in (_SUM, _MAX, _MIN)]
BLOCK = [PartReduce(reduction, "Block") for reduction in (_SUM, _MAX, _MIN)]
whole_reduce_sum, whole_reduce_max, whole_reduce_min = WHOLE
block_reduce_sum, block_reduce_max, block_reduce_min = BLOCK
pair_reduce_sum = PartReduce(_SUM, "Pair")


class FullReduce:
    """Reduces a whole tensor into `dst[0]`, in the steps that the vendor's library takes.

    Each step leaves one value for each repeat in `work`, until one repeat is left. The count form
    of a sum instead accumulates in a register, which the scalar unit must wait for and store. So it
    must for the `index` of a maximum or minimum, whose bits go to `dst[1]`.
    """

    def __init__(self, reduction: Reduction) -> None:
        self._reduction = reduction

    @repeatable
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        work: LocalTensor,
        count: int | None = None,
        *,
        mask: Mask | None = None,
        repeat: int = 1,
        src_rep_stride: int = REPEAT_BLOCKS,
        index: bool = False,
    ) -> None:
        with parts_of(f"Reduce{self._reduction.name}"):
            is_sum_by_count = self._reduction is _SUM and mask is None
            if not is_sum_by_count or current_core().architecture.sum_by_count_needs_scratch:
                repeats = repeat if count is None else count * src.dtype.itemsize // REPEAT_BYTES
                self._check_scratch(work, repeats, index)
            if is_sum_by_count:
                issue(_accumulated_sum, dst, src, count, None, 1, None)
                for event in (HardEvent.V_S, HardEvent.S_V, HardEvent.S_MTE3):
                    synchronise(event)
                return
            params = None if mask is None else UnaryRepeatParams(1, 1, 1, src_rep_stride)
            planner = _reduce_and_locate if index else _reduce_parts
            while (left := Repeats(src.dtype, count, mask, repeat, params).repeats) > 1:
                issue(planner, self._reduction, "Whole", _ONLY_VALUE, work, src, count, mask, repeat, params)
                pipe_barrier(Pipe.V)
                # The next step reduces the results of this one, by count.
                planner, src, count = _reduce_parts, work, left
                mask, repeat, params = None, 1, None
            issue(planner, self._reduction, "Whole", _ONLY_VALUE, dst, src, count, mask, repeat, params)
            if index and left:
                synchronise(HardEvent.V_S)
                issue(_stored_index, dst)
                synchronise(HardEvent.S_V)
                synchronise(HardEvent.S_MTE3)

    def _check_scratch(self, work: LocalTensor, repeats: int, index: bool) -> None:
        """Reports a scratch buffer that is too small.

        The chip always writes an index beside each maximum. To find the index, it keeps every round.
        """
        is_sum = self._reduction is _SUM
        result_bytes = work.dtype.itemsize if is_sum else 2 * work.dtype.itemsize
        round_bytes = max(repeats, 1) * result_bytes
        needed_bytes = round_up(round_bytes, BLOCK_BYTES)
        while index and not is_sum and round_bytes > result_bytes:
            round_bytes = ceil_div(round_bytes, REPEAT_BYTES) * result_bytes
            needed_bytes += round_up(round_bytes, BLOCK_BYTES)
        if needed_bytes > round_up(work.size_bytes, BLOCK_BYTES):
            core = current_core()
            message = Message(
                "{call} needs {needed_bytes} B of scratch buffer, and has {size_bytes}. "
                "On the chip it writes past its end.",
                call=core.parent,
                needed_bytes=needed_bytes,
                size_bytes=work.size_bytes,
            )
            advice = Message("Give it {needed_bytes} B, or use src itself.", needed_bytes=needed_bytes)
            core.report("scratch-too-small", message, advice, core.parent)


reduce_sum, reduce_max, reduce_min = (FullReduce(reduction) for reduction in (_SUM, _MAX, _MIN))


def _reduce_parts(
    reduction: Reduction,
    part: ReducedPart,
    order: ReduceOrder,
    dst: LocalTensor,
    src: LocalTensor,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: UnaryRepeatParams | None,
) -> Plan | None:
    op = f"{part}Reduce{reduction.name}"
    dtype = expect_alike_in_ub(op, dst=dst, src=src)
    repeats = Repeats(dtype, count, mask, repeat, params)
    if not repeats.elements:
        return None
    source, used = repeats.walk("src", src), _used_lanes(repeats)
    order = ReduceOrder(order)
    require_call(f"ReduceOrder {order}")

    itemsize = dtype.itemsize
    layout = _result_layout(order, itemsize)
    results = {"Pair": repeats.lanes // 2, "Block": REPEAT_BLOCKS, "Whole": 1}[part]  # of one repeat
    is_used = used.reshape(repeats.repeats, results, -1).any(axis=2)
    writes_all = repeats.active is not None and current_core().architecture.reduction_writes_masked_parts
    rows, parts = np.nonzero(is_used | writes_all)
    stride = layout.size * results * (params.dst_rep_stride if params else 1)
    places = rows * stride + parts  # of the results, in elements of dst
    row_bytes = layout.size * results * itemsize
    span = (int(places.max()) + layout.size) * itemsize
    target = dst.operand(
        "dst",
        row_bytes,
        repeats.repeats,
        stride * itemsize,
        span=span,
        align_bytes=min(row_bytes, BLOCK_BYTES),
    )
    form = repeats.masked(repeats.form(op, NAMES[dtype], target, source.operand))
    if may_meet(dst.address, span, source.address, source.operand.span):
        written = Elements(dst.address + places * itemsize, layout.size * itemsize, rows)
        check_overlap(op, "src", written, source.elements(), by_lane=False)
    empty = np.clip(reduction.neutral, -_LARGEST_HALF, _LARGEST_HALF) if itemsize == 2 else reduction.neutral

    core, keeps_extreme = current_core(), part == "Whole" and reduction is not _SUM
    is_contiguous = params is None or (params.src_blk_stride, params.src_rep_stride) == (1, REPEAT_BLOCKS)
    is_promised = is_contiguous and (mask is not None or bool(core.parent))

    def compute(_: None) -> None:
        values = reduction.filled(repeats, source)
        if keeps_extreme:
            word = functools.partial(_extreme_word, reduction, values, used)
            core.registers.results.extreme = Extreme(dtype, is_promised, word)
        reduced = reduction.tree(values.reshape(repeats.repeats, results, -1))
        reduced[~is_used] = empty
        if layout.value_at is None:
            dst.elements[places + layout.size - 1] = 0  # the high half of a 32-bit index among halves
        else:
            dst.elements[places + layout.value_at] = reduced[rows, parts]
        if layout.index_at is not None:
            found = np.argmax((values == reduced) & used, axis=1)
            dst.elements.view(f"u{itemsize}")[places + layout.index_at] = found

    def rule(_: ScalarArgument, unwritten: Array) -> Any:
        in_parts = _in_lanes(repeats, unwritten, 0).reshape(repeats.repeats, results, -1)
        return in_parts[rows, parts].any(axis=1, keepdims=True)

    into = dst.cells(dst.elements, np.add.outer(places, np.arange(layout.size)))
    flows = [Flow(EXTREME, (source.cells,), _any_at_all)] if keeps_extreme else []
    return Plan(form, compute, [*flows, Flow(into, (source.cells,), rule)])


def _first_extreme(reduction: Reduction, values: Array, used: Array) -> int:
    """The place of the first extreme element among the lanes of all repeats."""
    is_extreme = (values == reduction.combine.reduce(values, None)) | np.isnan(values)
    return int(np.argmax(is_extreme & used))


def _extreme_word(reduction: Reduction, values: Array, used: Array) -> int:
    """The bits of the extreme element, and from bit 32 on its index."""
    index = _first_extreme(reduction, values, used)
    return index << 32 | int(values.view(f"u{values.itemsize}").flat[index])


class _ResultLayout(NamedTuple):
    """How many elements of `dst` one result takes, and which of them hold its value and its index."""

    size: int
    value_at: int | None
    index_at: int | None


def _result_layout(order: ReduceOrder, itemsize: int) -> _ResultLayout:
    match order:
        case ReduceOrder.ORDER_VALUE_INDEX:
            return _ResultLayout(2, value_at=0, index_at=1)
        case ReduceOrder.ORDER_INDEX_VALUE:
            return _ResultLayout(2, value_at=1, index_at=0)
        case ReduceOrder.ORDER_ONLY_VALUE:
            return _ResultLayout(1, value_at=0, index_at=None)
        case ReduceOrder.ORDER_ONLY_INDEX:  # an index that stands alone has 32 bits
            return _ResultLayout(4 // itemsize, value_at=None, index_at=0)


def _used_lanes(repeats: Repeats) -> Array:
    """Whether each lane takes part, with a row for each repeat."""
    lanes = np.arange(repeats.repeats * repeats.lanes).reshape(-1, repeats.lanes)
    if repeats.active is None:
        return lanes < repeats.elements
    return np.isin(lanes % repeats.lanes, repeats.active)


def _reduce_and_locate(
    reduction: Reduction,
    part: ReducedPart,
    order: ReduceOrder,
    dst: LocalTensor,
    src: LocalTensor,
    *shape: Any,
) -> Plan | None:
    """As `_reduce_parts`, and keeps the index of the first extreme element of all in a register."""
    plan = _reduce_parts(reduction, part, order, dst, src, *shape)
    if plan is None or plan.compute is None:
        return plan
    step = plan.compute
    repeats, core = Repeats(src.dtype, *shape), current_core()
    source, used = repeats.walk("src", src), _used_lanes(repeats)

    pitch = source.operand.stride // src.dtype.itemsize  # the index counts the elements between repeats too
    if source.operand.span // src.dtype.itemsize > 2 ** (8 * src.dtype.itemsize):
        message = Message(
            "{call} of half gives an index of 16 bits, and src has more elements.", call=core.parent
        )
        core.report("invalid-argument", message, Message("Reduce at most 65,536 at a time."), core.parent)

    def compute(_: None) -> None:
        repeat, lane = divmod(
            _first_extreme(reduction, reduction.filled(repeats, source), used), repeats.lanes
        )
        core.registers.results.reduced = np.int64(repeat * pitch + lane)
        step(None)

    return Plan(plan.form, compute, [Flow(REDUCED, (source.cells,), _any_at_all), *plan.flows])


def _stored_index(dst: LocalTensor) -> Plan:
    """Plans the store of that register to `dst[1]`, by the scalar unit."""
    size, core = dst.dtype.itemsize, current_core()
    target = dst.operand("dst", size, starts=(size,), align_bytes=size)

    def compute(_: None) -> None:
        dst.elements.view(f"u{size}")[1] = core.registers.results.reduced.astype(f"u{size}")

    flow = Flow(dst.cells(dst.elements[:2], slice(1, 2)), (REDUCED,))
    return Plan(Form.of(Kind.SCALAR, Pipe.S, operands=(target,), elements=1), compute, [flow])


def accumulate_sum(
    src: LocalTensor,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: UnaryRepeatParams | None = None,
) -> None:
    """Sums all the repeats into the register that `GetAccVal` reads."""
    issue(_accumulated_sum, None, src, count, mask, repeat, params)


def _accumulated_sum(dst: LocalTensor | None, src: LocalTensor, *shape: Any) -> Plan | None:
    dtype = expect_alike_in_ub("ReduceSum", **({} if dst is None else {"dst": dst}), src=src)
    repeats = Repeats(dtype, *shape)
    if not repeats.elements:
        return None
    source, core = repeats.walk("src", src), current_core()
    operands, written = [source.operand], [REDUCED]
    if dst is not None:
        operands.insert(0, dst.operand("dst", dtype.itemsize, align_bytes=dtype.itemsize))
        written.append(dst.cells(dst.elements[:1]))

    def compute(_: None) -> None:
        sums_of_repeats = _SUM.tree(_SUM.filled(repeats, source))
        running = np.cumsum(sums_of_repeats, dtype=np.float32)  # in order, as np.sum is not
        core.registers.results.reduced = saturated(running[-1:].astype(dtype))[0]
        if dst is not None:
            dst.elements[0] = core.registers.results.reduced

    flows = [Flow(into, (source.cells,), _any_at_all) for into in written]
    return Plan(repeats.form("ReduceSum", NAMES[dtype], *operands), compute, flows)
