"""`Mmad`: L0A times L0B into L0C, which holds fractals of 16 × 16 elements, column by column."""

from typing import Any

import numpy as np
from msgspec import Struct

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import call_name
from aicprof.profiler.model.hardware import (
    FRACTAL_BYTES,
    FRACTAL_ROWS,
    CoreKind,
    Memory,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.ops.cube import sparse, unit_flags
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import (
    NAMES,
    Array,
    DType,
    float32,
    int4,
    int8,
    int32,
    per_block,
    unpack_int4,
)
from aicprof.profiler.recording.flows import Flow, ScalarArgument, by_lane
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.tensors import LocalTensor, expect_between, expect_in, expect_one_type

MAX_SIDE = 4095


class MmadParams(Struct, frozen=True):
    """C starts from 0 if `cmatrix_init_val`; otherwise from the bias, or else from what it holds.

    With `k_direction_align`, the rows of a float A are padded to 16 elements, as a transposing load leaves
    them.
    """

    m: int
    n: int
    k: int
    cmatrix_init_val: bool = True
    unit_flag: int = 0
    k_direction_align: bool = False


@repeatable
def mmad(
    dst: LocalTensor, a: LocalTensor, b: LocalTensor, params: MmadParams, bias: LocalTensor | None = None
) -> None:
    """C = A × B, or C += A × B. With `m` of 1 the chip reads A as a plain row, not as fractals."""
    _issue(dst, a, b, params, bias, is_sparse=False)


def mmad_with_sparse(
    dst: LocalTensor, a: LocalTensor, b: LocalTensor, params: MmadParams, bias: LocalTensor | None = None
) -> None:
    """As `mmad`, with a B that `load_data_with_sparse` has loaded. `k` is the width of A."""
    _issue(dst, a, b, params, bias, is_sparse=True)


def _issue(
    dst: LocalTensor,
    a: LocalTensor,
    b: LocalTensor,
    params: MmadParams,
    bias: LocalTensor | None,
    is_sparse: bool,
) -> None:
    core = current_core()
    hf32 = a.dtype == float32 and core.mode("hf32", CoreKind.CUBE)
    arguments = dst, a, b, params, bias, hf32, core.registers.hf32_ties_to_zero, is_sparse
    if not params.unit_flag or not params.k:
        issue(_mmad, *arguments)
        return
    fractals = unit_flags.fractals_of(dst.address, params.m, params.n, round_up(params.m, FRACTAL_ROWS))
    with unit_flags.holding(Pipe.M, fractals, params.unit_flag):
        issue(_mmad, *arguments)


def set_hf32_mode(enabled: bool) -> None:
    """Floats are rounded to 11 bits of fraction before they are multiplied, which doubles the speed."""
    current_core().set_mode("hf32", enabled)


def set_hf32_trans_mode(ties_to_zero: bool) -> None:
    current_core().registers.hf32_ties_to_zero = ties_to_zero


def _as_hf32(values: Array, ties_to_zero: bool) -> Array:
    """The floats, rounded to 11 bits of fraction. A tie goes to the even one, unless `ties_to_zero`."""
    bits = values.view(np.uint32)
    tie_goes_up = 0 if ties_to_zero else bits >> 12 & 1
    rounded: Array = (bits + 0x7FF + tie_goes_up) >> 12 << 12
    return np.where(np.isfinite(values), rounded.view(float32), values)


def _types(op: str, dst: LocalTensor, a: LocalTensor, b: LocalTensor) -> tuple[DType, DType]:
    """The type of A and B, and that of the result, once the operands are checked."""
    expect_in(Memory.L0C, op, dst=dst)
    expect_in(Memory.L0A, op, a=a)
    expect_in(Memory.L0B, op, b=b)
    dtype, chip = expect_one_type(op, a=a.dtype, b=b.dtype), current_core().chip
    if NAMES[dtype] not in chip.cube.fractal_cycles:
        raise KernelError(
            Message(
                "{chip} has no Mmad for {dtype}: use half, bfloat16, float or int8",
                chip=chip.name,
                dtype=NAMES[dtype],
            )
        )
    result_type = int32 if dtype in (int8, int4) else float32
    if dst.dtype != result_type:
        raise KernelError(
            Message(
                "Mmad of {dtype} gives {result_type}: make dst that type, and convert in {fixpipe}",
                dtype=dtype,
                result_type=result_type,
                fixpipe=call_name("fixpipe"),
            )
        )
    return dtype, result_type


def _check_special_forms(params: MmadParams, dtype: DType, has_bias: bool, is_sparse: bool) -> None:
    report = current_core().report
    if is_sparse and params.m == 1:
        message = Message("MmadWithSparse cannot take an A of one row.")
        report("invalid-argument", message, Message("Give an m of 16."), "MmadWithSparse")
    if dtype == int4 and params.k % 2:
        message = Message("Mmad of int4b_t needs an even k.")
        report("invalid-argument", message, Message("Pad A and B with a 0 along K."), "Mmad")
    if dtype == int4 and has_bias:
        message = Message("The reference does not list a bias for an Mmad of int4b_t.")
        report("discouraged", message, Message("Add the bias afterwards."), "Mmad")


def _mmad(
    dst: LocalTensor,
    a: LocalTensor,
    b: LocalTensor,
    params: MmadParams,
    bias: LocalTensor | None,
    hf32: bool,
    ties_to_zero: bool,
    is_sparse: bool,
) -> Plan | None:
    op, chip = "MmadWithSparse" if is_sparse else "Mmad", current_core().chip
    dtype, result_type = _types(op, dst, a, b)
    m, n, k = params.m, params.n, params.k
    expect_between(0, MAX_SIDE, m=m, n=n, k=k)
    if not m * n * k:
        return None
    _check_special_forms(params, dtype, bias is not None, is_sparse)
    side, depth = FRACTAL_ROWS, per_block(dtype)
    m1, n1, k1 = ceil_div(m, side), ceil_div(n, side), ceil_div(k, depth)  # in fractals
    a_k1 = round_up(k, max(side, depth)) // depth if params.k_direction_align else k1
    a_size_bytes = ceil_div(k * FRACTAL_BYTES, side * depth) if m == 1 else m1 * a_k1 * FRACTAL_BYTES
    b_k1 = ceil_div(k1, 2) if is_sparse else k1
    b_size_bytes = b_k1 * n1 * FRACTAL_BYTES
    c_size = n1 * m1 * side * side
    accumulates = not params.cmatrix_init_val and bias is None
    operands = [
        dst.operand("dst", c_size * result_type.itemsize, accumulates=accumulates),
        a.operand("a", a_size_bytes),
        b.operand("b", b_size_bytes),
    ]
    a_bytes, b_bytes = a.data[:a_size_bytes], b.data[:b_size_bytes]
    indices = sparse.indices_of(b, b_size_bytes) if is_sparse else None
    c_rows = dst.elements[:c_size].reshape(n1, m1 * side, side)[:, :m]
    read = [a.cells(a_bytes), b.cells(b_bytes)]
    start: Array | None = None  # what the product is added to
    if accumulates:
        start = c_rows
        read.append(dst.cells(c_rows))
    elif bias is not None and not params.cmatrix_init_val:
        expect_in(Memory.BT, "Mmad", bias=bias)
        expect_one_type("Mmad", dst=result_type, bias=bias.dtype)
        operands.append(bias.operand("bias", n1 * side * result_type.itemsize))
        start = bias.elements[: n1 * side].reshape(n1, 1, side)
        read.append(bias.cells(start))
    exact_type: DType = np.dtype(np.float64) if result_type == int32 else float32

    def elements(raw: Array, viewed_as: DType | str) -> Array:
        return unpack_int4(raw) if dtype == int4 else raw.view(viewed_as)

    def plain_b(fractals: Array) -> Array:
        return fractals.reshape(b_k1, n1 * side, depth).swapaxes(1, 2).reshape(-1, n1 * side)

    def matrices(left: Array, right: Array) -> tuple[Array, Array]:
        """A and B as plain matrices, from their fractals."""
        if m > 1:
            left = left.reshape(m1, a_k1, side, depth).swapaxes(1, 2)
        right = plain_b(right)
        if indices is not None:
            right = sparse.spread_out(right, plain_b(indices))
        return left.reshape(1 if m == 1 else m1 * side, -1)[:m, :k], right[:k]

    def rule(scalar: ScalarArgument, in_a: Array, in_b: Array, *in_start: Array) -> Any:
        """An element of the result has a whole row of A in it, and a whole column of B."""
        word = f"u{dtype.itemsize}"
        left, right = matrices(elements(in_a, word), elements(in_b, word))
        in_rows = left.any(axis=1, keepdims=True)
        in_columns = right.any(axis=0, keepdims=True).reshape(n1, 1, side)
        return by_lane(scalar, in_rows, in_columns, *in_start)

    def compute(_: None) -> None:
        left = elements(a_bytes, dtype).astype(exact_type)
        right = elements(b_bytes, dtype).astype(exact_type)
        if hf32:
            left, right = _as_hf32(left, ties_to_zero), _as_hf32(right, ties_to_zero)
        product = np.matmul(*matrices(left, right))
        in_fractals = product.reshape(m, n1, side).swapaxes(0, 1)
        if result_type == int32:  # which saturates
            total = in_fractals if start is None else in_fractals + start
            c_rows[...] = total.clip(np.iinfo(int32).min, np.iinfo(int32).max)
        elif start is None:
            c_rows[...] = in_fractals
        else:
            np.add(start, in_fractals, out=c_rows)

    form = Form(
        Kind.CUBE,
        op,
        Pipe.M,
        tuple(operands),
        dtype="hf32" if hf32 and "hf32" in chip.cube.fractal_cycles else NAMES[dtype],
        repeats=m1 * n1 * b_k1,
        lanes=side * side * depth,
        elements=m * n * (ceil_div(k, 2) if is_sparse else k),
    )
    return Plan(form, compute, [Flow(dst.cells(c_rows), tuple(read), rule)])
