"""`Compare` writes a bit for each element, lowest bit first; `Select` picks by such bits."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, counted
from aicprof.profiler.model.hardware import Memory, ceil_div, round_up
from aicprof.profiler.model.program import Operand
from aicprof.profiler.ops.overlaps import Elements, check_overlap, may_meet
from aicprof.profiler.ops.queues import check_reserved_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.operation import SOURCE_NAMES, as_element
from aicprof.profiler.ops.vector.repeats import (
    BinaryRepeatParams,
    Mask,
    RepeatParams,
    Repeats,
    UnaryRepeatParams,
    vector_form,
)
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, Array, Number, int32, per_block
from aicprof.profiler.recording.flows import COMPARED, Flow, ScalarArgument, by_lane, moved
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.shadows.unwritten import ADDRESS
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub, expect_in


class CmpMode(StrEnum):
    LT, GT, EQ, LE, GE, NE = "LT", "GT", "EQ", "LE", "GE", "NE"


_TESTS: dict[CmpMode, Callable[[Array, Any], Array]] = {
    CmpMode.LT: np.less,
    CmpMode.GT: np.greater,
    CmpMode.EQ: np.equal,
    CmpMode.LE: np.less_equal,
    CmpMode.GE: np.greater_equal,
    CmpMode.NE: np.not_equal,
}


def _is_less_or_greater(left: Array, right: Any) -> Array:
    differs: Array = (left < right) | (left > right)
    return differs


@repeatable
def compare(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    mode: CmpMode,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: BinaryRepeatParams | None = None,
) -> None:
    """Works on whole repeats, whatever the mask, as the chip does."""
    issue(_compare, "Compare", mode, count, mask, repeat, params, True, dst, src0, src1)


@repeatable
def compare_scalar(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Number,
    mode: CmpMode,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: UnaryRepeatParams | None = None,
) -> None:
    value = as_element("CompareScalar", scalar, src.dtype)
    issue(_compare, "CompareScalar", mode, count, mask, repeat, params, True, dst, src, value=value)


@repeatable
def compare_blocks(
    dst: LocalTensor, src0: LocalTensor, src1: LocalTensor | Number, mode: CmpMode, count: int
) -> None:
    """For code that is known to use only `count` of the bits. It touches only the blocks of those."""
    count = round_up(count, per_block(src0.dtype))
    if isinstance(src1, LocalTensor):
        issue(_compare, "Compare", mode, count, None, 1, None, False, dst, src0, src1)
    else:
        value = as_element("CompareScalar", src1, src0.dtype)
        issue(_compare, "CompareScalar", mode, count, None, 1, None, False, dst, src0, value=value)


def compare_to_register(
    src0: LocalTensor,
    src1: LocalTensor,
    mode: CmpMode,
    *,
    params: BinaryRepeatParams | None = None,
) -> None:
    """Compares one repeat, for `get_cmp_mask`."""
    require_call("Compare into the register")
    issue(_compare, "Compare", mode, None, 0, 1, params, True, None, src0, src1)
    current_core().registers.vector.compared_by = "Compare"


def get_cmp_mask(dst: LocalTensor) -> None:
    issue(_stored_bits, dst)
    _check_register("GetCmpMask")


def set_cmp_mask(src: LocalTensor) -> None:
    """Loads the register with bits, a scalar or an address, as the next `select_by_register` needs."""
    issue(_loaded_bits, src)
    current_core().registers.vector.compared_by = "SetCmpMask"


def _check_register(call: str) -> None:
    core = current_core()
    if core.registers.vector.compared_by == "Select":
        message = Message(
            "{call} reads the register of comparisons, which an earlier Select has changed for itself.",
            call=call,
        )
    elif not core.registers.vector.compared_by:
        message = Message(
            "{call} reads the register of comparisons, which this block has not set.", call=call
        )
    else:
        return
    advice = Message("Call SetCmpMask, or Compare with no dst, just before it.")
    core.report("unknown-mask", message, advice, "SetCmpMask")


def _loaded_bits(src: LocalTensor) -> Plan:
    require_call("SetCmpMask")
    expect_in(Memory.UB, "SetCmpMask", src=src)
    core = current_core()
    size = len(core.registers.results.compared)
    source = src.operand("src", size, align_bytes=size)

    def compute(_: None) -> None:
        core.registers.results.compared[:] = src.data[:size]

    form = vector_form("SetCmpMask", "uint8", [source], 1, size, size, "GetCmpMask", ["uint8"])
    return Plan(form, compute, [Flow(COMPARED, (src.leading_bytes(size),), moved())])


def _stored_bits(dst: LocalTensor) -> Plan:
    require_call("GetCmpMask")
    expect_in(Memory.UB, "GetCmpMask", dst=dst)
    core = current_core()
    size = len(core.registers.results.compared)
    target = dst.operand("dst", size, align_bytes=size)

    def compute(_: None) -> None:
        dst.data[:size] = core.registers.results.compared

    return Plan(
        vector_form("GetCmpMask", "uint8", [target], 1, size, size),
        compute,
        [Flow(dst.leading_bytes(size), (COMPARED,), moved())],
    )


@repeatable
def select(
    dst: LocalTensor,
    bits: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor | Number,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: BinaryRepeatParams | None = None,
    same_bits: bool = False,
) -> None:
    """Takes `src0` where a bit is 1, else `src1`. Each repeat uses the next bits, or with `same_bits` the
    first.
    """
    current_core().registers.vector.compared_by = "Select"
    reserves = not same_bits  # the library passes the scalar, or the address of the bits, through UB
    if isinstance(src1, LocalTensor):
        issue(_select, same_bits, reserves, count, mask, repeat, params, dst, bits, src0, src1)
    else:
        value = as_element("Select", src1, dst.dtype)
        issue(_select, same_bits, reserves, count, mask, repeat, params, dst, bits, src0, value=value)


def select_by_register(
    dst: LocalTensor,
    bits: LocalTensor | None,
    src0: LocalTensor,
    src1: LocalTensor | None,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: BinaryRepeatParams | None = None,
) -> None:
    """The instruction itself. The register holds what is None: the bits of every repeat, or a scalar."""
    _check_register("Select")
    if src1 is not None:
        issue(_select, bits is None, False, count, mask, repeat, params, dst, bits, src0, src1)
        return
    core, size = current_core(), dst.dtype.itemsize
    scalar = core.registers.results.compared[:size].view(dst.dtype)[0]
    value = core.shadows.number(scalar, COMPARED._replace(shape=(size,)))
    issue(_select, False, False, count, mask, repeat, params, dst, bits, src0, value=value)


def address_in_register() -> int:
    """The low 32 bits of the register, where Select between two tensors finds the address of its bits."""
    core, cells = current_core(), COMPARED._replace(shape=(4,))
    core.require_data(Message("Select with the address of its bits in the register"), cells)
    core.shadows.require(cells, "Select", ADDRESS)
    return int(core.registers.results.compared.view(np.uint32)[0])


def _bit_operand(name: str, tensor: LocalTensor, repeats: Repeats) -> Operand:
    """The operand that has one bit for each element of `repeats`."""
    per_repeat = repeats.lanes // 8
    span = ceil_div(repeats.elements, 8) if repeats.active is None else None
    return tensor.operand(name, per_repeat, repeats.repeats, per_repeat, span=span)


def _compare(
    op: str,
    mode: CmpMode,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: RepeatParams | None,
    in_whole_repeats: bool,
    dst: LocalTensor | None,
    *sources: LocalTensor,
) -> Plan | None:
    tensors = dict(zip(SOURCE_NAMES[len(sources)], sources, strict=True))
    dtype = expect_alike_in_ub(op, **tensors)
    if dtype == int32 and mode != CmpMode.EQ and not current_core().architecture.compare_orders_int32:
        raise KernelError(Message("{op} of int32 has only EQ: cast to float for {mode}", op=op, mode=mode))
    repeats = Repeats(dtype, count, mask, repeat, params)
    if mask is not None:
        repeats = Repeats(dtype, None, repeats.lanes, repeat, params)
    if in_whole_repeats and repeats.elements % repeats.lanes:
        repeats = Repeats(dtype, _count_in_whole_repeats(op, repeats), None, repeat, params)
    if not repeats.elements:
        return None
    walks = [repeats.walk(name, tensor) for name, tensor in tensors.items()]
    operands = [walk.operand for walk in walks]
    test, core = _TESTS[CmpMode(mode)], current_core()
    if mode == CmpMode.NE and not core.architecture.nan_is_unequal:
        test = _is_less_or_greater
    if dst is not None:
        expect_in(Memory.UB, op, dst=dst)
        target = _bit_operand("dst", dst, repeats)
        operands.insert(0, target)
        places = np.arange(target.span)
        written = Elements(dst.address + places, 1, places // target.stride)
        for walk in walks:
            if may_meet(dst.address, target.span, walk.address, walk.operand.span):
                check_overlap(op, walk.operand.name, written, walk.elements(), by_lane=False)

    def compute(scalar: Number | None) -> None:
        outcomes = test(walks[0].read(), walks[1].read() if scalar is None else scalar)
        bits = np.packbits(outcomes, bitorder="little")
        result = core.registers.results.compared if dst is None else dst.data
        result[: len(bits)] = bits

    size_bytes = repeats.elements // 8
    into = COMPARED._replace(shape=(size_bytes,)) if dst is None else dst.leading_bytes(size_bytes)
    flow = Flow(into, tuple(walk.cells for walk in walks), _a_bit_for_each_lane)
    return Plan(repeats.form(op, NAMES[dtype], *operands), compute, [flow])


def _count_in_whole_repeats(op: str, repeats: Repeats) -> int:
    """How many elements the chip compares, for a count that ends within a repeat."""
    core = current_core()
    tail = repeats.elements % repeats.lanes
    if core.architecture.compare_takes_partial_repeat:
        return repeats.elements - tail + repeats.lanes
    problem = Message(
        "{op} works on whole repeats: round the count {count} up to a multiple of {lanes}",
        op=op,
        count=repeats.elements,
        lanes=repeats.lanes,
    )
    if not core.launch.lenient:
        raise KernelError(problem)
    core.recorder.warn(
        counted(
            "{problem}. The last element is not compared, as on the chip",
            "{problem}. The last {count} elements are not compared, as on the chip",
            tail,
            problem=problem,
        )
    )
    return repeats.elements - tail


def _a_bit_for_each_lane(scalar: ScalarArgument, *unwritten: Array) -> Array:
    return np.packbits(by_lane(scalar, *unwritten), bitorder="little")


def _select(
    same_bits: bool,
    reserves: bool,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: BinaryRepeatParams | None,
    dst: LocalTensor,
    bits: LocalTensor | None,
    *sources: LocalTensor,
) -> Plan | None:
    tensors = dict(zip(("dst", "src0", "src1"), (dst, *sources), strict=False))
    dtype = expect_alike_in_ub("Select", **tensors)
    repeats = Repeats(dtype, count, mask, repeat, params)
    if not repeats.elements:
        return None
    into, *walks = (repeats.walk(name, tensor) for name, tensor in tensors.items())
    core, repeat_bytes = current_core(), repeats.lanes // 8
    if bits is None:
        choosers, bit_cells = [], COMPARED._replace(shape=(repeat_bytes,))
    else:
        expect_in(Memory.UB, "Select", bits=bits)
        chooser = bits.operand("bits", repeat_bytes) if same_bits else _bit_operand("bits", bits, repeats)
        choosers, bit_cells = [chooser], bits.leading_bytes(chooser.span)
    into.check_against("Select", *walks)
    if reserves and core.parent in ("", "Sign"):
        check_reserved_ub(core.parent or "Select")

    def packed() -> Array:
        return (core.registers.results.compared if bits is None else bits.data)[: bit_cells.shape[0]]

    def for_each_lane(bits: Array) -> Array:
        unpacked = np.unpackbits(np.tile(bits, repeats.repeats) if same_bits else bits, bitorder="little")
        if repeats.active is None:
            return unpacked[: repeats.elements]
        return unpacked.reshape(-1, repeats.lanes)[:, repeats.active]

    def compute(scalar: Number | None) -> None:
        other = walks[1].read() if scalar is None else scalar
        into.write(np.where(for_each_lane(packed()), walks[0].read(), other))

    def rule(scalar: ScalarArgument, in_bits: Array, in_first: Array, in_other: Array | None = None) -> Array:
        no_bits = in_first.dtype.type(0)
        all_bits = ~no_bits
        if in_other is None:
            in_other = all_bits if scalar.is_unwritten else no_bits
        in_chosen = np.where(for_each_lane(packed()), in_first, in_other)
        return np.where(for_each_lane(in_bits), all_bits, in_chosen)

    form = repeats.form("Select", NAMES[dtype], into.operand, *choosers, *(walk.operand for walk in walks))
    read = (bit_cells, *(walk.cells for walk in walks))
    return Plan(form, compute, [Flow(into.cells, read, rule)])
