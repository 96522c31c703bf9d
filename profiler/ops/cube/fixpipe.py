"""`Fixpipe`: a matrix out of L0C, converted or quantised on the way, as rows or as columns of fractals."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import field_name
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe, ceil_div, round_up
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.ops.copies import U16, U32, End, Paths, issue_copy, path_of, rows_of
from aicprof.profiler.ops.cube import quantisation, unit_flags
from aicprof.profiler.ops.cube.mmad import MAX_SIDE
from aicprof.profiler.ops.cube.quantisation import QuantMode as QuantMode
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.overlaps import forbid_rewriting
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, float32
from aicprof.profiler.recording.flows import Flow, ScalarArgument, by_lane
from aicprof.profiler.recording.issuing import parts_of
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.state.cube_registers import FixpipeMatrices
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, Tensor, expect_between

_PATHS: Paths = {(Memory.L0C, Memory.GM): Pipe.FIX, (Memory.L0C, Memory.L1): Pipe.FIX}
_SCALE_BYTES = 8
_MOST_ND_ROWS, _MOST_MATRIX_STRIDE = 8192, 512


class FixpipeParams(Struct, frozen=True):
    """`src_stride` is the rows of a column of fractals in L0C; `dst_stride` the elements of a row in GM.

    With `nz` the columns of fractals are kept, and `dst_stride` is the blocks from one to the next.
    L1 always gets those. With no `quant_pre` it converts to the type of `dst`.
    """

    n_size: int
    m_size: int
    src_stride: int
    dst_stride: int
    relu_en: bool = False
    quant_pre: QuantMode | None = None
    deq_scalar: int = 0
    nd_num: int = 1
    src_nd_stride: int = 0
    dst_nd_stride: int = 0
    unit_flag: int = 0
    channel_split: bool = False
    nz: bool = False


@repeatable
def fixpipe(dst: Tensor, src: LocalTensor, params: FixpipeParams, scales: LocalTensor | None = None) -> None:
    """Sets the registers, and copies. As in the vendor's library, a copy to GM first waits for its pipe."""
    registers = current_core().registers.cube
    if params.quant_pre in quantisation.BY_ONE_SCALE:
        registers.fixpipe_scale = params.deq_scalar
    if isinstance(dst, GlobalTensor):
        if not params.nz:
            registers.fixpipe_matrices = FixpipeMatrices(
                params.nd_num, params.src_nd_stride, params.dst_nd_stride
            )
        with parts_of("Fixpipe"):
            pipe_barrier(Pipe.FIX)
    copy_out(dst, src, params, registers.fixpipe_scales if scales is None else scales)


def copy_out(dst: Tensor, src: LocalTensor, params: FixpipeParams, scales: LocalTensor | None) -> None:
    """Each of `nd_num` matrices is an instruction."""
    if isinstance(dst, LocalTensor):
        _to_nz(dst, src, replace(params, nz=True), scales)
    elif params.nz:
        if dst.offset % BLOCK_BYTES:
            message = Message("Fixpipe writes NZ to an address that is not aligned to 32 B.")
            advice = Message("Make the offset of dst a multiple of 32 B.")
            current_core().report("invalid-argument", message, advice, "Fixpipe")
        _to_nz(dst, src, params, scales)
    else:
        for matrix in range(params.nd_num):
            src_start, dst_start = (
                matrix * params.src_nd_stride * FRACTAL_ROWS**2,
                matrix * params.dst_nd_stride,
            )
            _issue(dst[dst_start:], src[src_start:], params, scales)


def _to_nz(dst: Tensor, src: LocalTensor, params: FixpipeParams, scales: LocalTensor | None) -> None:
    """Columns of 8-bit fractals are merged in pairs. One that is left over is an instruction of its own."""
    pairs, left_over = divmod(ceil_div(params.n_size, FRACTAL_ROWS), 2)
    if dst.dtype.itemsize > 1 or not (pairs and left_over):
        _issue(dst, src, params, scales)
        return
    merged = pairs * 2 * FRACTAL_ROWS
    _issue(dst, src, replace(params, n_size=merged), scales)
    _issue(
        dst[pairs * params.dst_stride * BLOCK_BYTES :],
        src[merged * params.src_stride :],
        replace(params, n_size=params.n_size - merged),
        scales[merged:] if scales is not None and params.quant_pre in quantisation.BY_COLUMN else None,
    )


def _issue(dst: Tensor, src: LocalTensor, params: FixpipeParams, scales: LocalTensor | None) -> None:
    if not params.unit_flag:
        issue_copy(_fixpipe, dst, src, params, scales)
        return
    fractals = unit_flags.fractals_of(src.address, params.m_size, params.n_size, params.src_stride)
    with unit_flags.holding(Pipe.FIX, fractals, params.unit_flag):
        issue_copy(_fixpipe, dst, src, params, scales)


def _fixpipe(
    dst: End,
    dst_type: DType,
    src: LocalTensor,
    src_type: DType,
    params: FixpipeParams,
    scales: LocalTensor | None,
) -> Plan | None:
    path, pipe = path_of("Fixpipe", dst, src, _PATHS)
    mode = params.quant_pre
    quantisation.check_types(src_type, dst_type, mode)
    if isinstance(dst, LocalTensor) and dst_type == src_type:
        raise KernelError(
            Message("Fixpipe cannot write {dtype} to L1: convert to a type of 16 or 8 bits", dtype=dst_type)
        )
    m, n, itemsize = params.m_size, params.n_size, dst_type.itemsize
    _check_ranges(params)
    if not m * n:
        return None
    width = _column_width(params, dst_type)
    if params.nz:
        n = round_up(n, width)
        target = dst.operand("dst", m * width * itemsize, n // width, params.dst_stride * BLOCK_BYTES)
    else:
        target = dst.operand("dst", n * itemsize, m, params.dst_stride * itemsize)
    forbid_rewriting("Fixpipe", target)
    row_bytes, columns = FRACTAL_ROWS * src_type.itemsize, ceil_div(n, FRACTAL_ROWS)
    source = src.operand("src", m * row_bytes, columns, params.src_stride * row_bytes, align_bytes=row_bytes)
    fractals: Array = np.ndarray(
        (m, columns, FRACTAL_ROWS), src_type, src.data, 0, (row_bytes, source.stride, src_type.itemsize)
    )
    operands, read = [target, source], [src.cells(fractals)]
    words = np.array([params.deq_scalar % 2**64], np.uint64)
    if mode in quantisation.BY_COLUMN:
        if scales is None or scales.memory not in (Memory.L1, Memory.FB):
            raise KernelError(
                Message("{mode} takes a scale for each column: give those as a tensor in L1", mode=mode)
            )
        operands.append(scales.operand("scales", _SCALE_BYTES * n))
        words = scales.data[: _SCALE_BYTES * n].view(np.uint64)
        read.append(scales.cells(words))
    elif mode in quantisation.BY_ONE_SCALE:
        quantisation.check_scales(words)
    dst_rows = rows_of(dst, target)

    def laid_out(matrix: Array) -> Array:
        return matrix.reshape(m, -1, width).swapaxes(0, 1).reshape(-1, m * width) if params.nz else matrix

    def rule(scalar: ScalarArgument, in_fractals: Array, *in_scales: Array) -> Array:
        return laid_out(by_lane(scalar, in_fractals.reshape(m, -1)[:, :n], *in_scales))

    def compute(offset: int) -> None:
        matrix = fractals.reshape(m, -1)[:, :n]
        if params.relu_en:
            matrix = np.maximum(matrix, 0)
        if (src_type, dst_type) not in quantisation.CASTS:
            matrix = quantisation.quantised(matrix, words, dst_type)
        dst_rows(offset).view(dst_type)[...] = laid_out(matrix)

    form = Form(Kind.COPY, "Fixpipe", pipe, tuple(operands), repeats=m, path=path)
    return Plan(form, compute, [Flow(dst.rows(target, itemsize), tuple(read), rule)])


def _check_ranges(params: FixpipeParams) -> None:
    expect_between(0, MAX_SIDE, n_size=params.n_size)
    expect_between(0, U16 if params.nz else _MOST_ND_ROWS, m_size=params.m_size)
    expect_between(0, U16, src_stride=params.src_stride)
    expect_between(0, U32, dst_stride=params.dst_stride)
    if not params.nz and params.nd_num > 1:
        expect_between(0, _MOST_MATRIX_STRIDE, src_nd_stride=params.src_nd_stride)
        expect_between(0, U16, dst_nd_stride=params.dst_nd_stride)


def _column_width(params: FixpipeParams, dst_type: DType) -> int:
    """The elements across one column of fractals in an NZ result. It reports what breaks the rules for it."""
    report = current_core().report
    splits = params.channel_split and params.nz and dst_type == float32
    if params.channel_split and not splits:
        message = Message("The channel split has no effect here: it is only for floats that go to GM as NZ.")
        report("discouraged", message, Message("Turn it off."), "F32 Channel Split")
    elif splits and params.unit_flag:
        message = Message("Fixpipe cannot split channels while it has a unit flag.")
        report("invalid-argument", message, Message("Turn one of them off."), "F32 Channel Split")
    unit = FRACTAL_ROWS // 2 if splits else FRACTAL_ROWS
    if params.nz and params.n_size % unit:
        message = Message(
            "Fixpipe to NZ writes whole columns of fractals, and so more than its {field} of {value}.",
            field=field_name("n_size"),
            value=params.n_size,
        )
        report("discouraged", message, Message("Make it a multiple of {unit}.", unit=unit), "Fixpipe")
    return 2 * unit if dst_type.itemsize == 1 and params.n_size > unit else unit
