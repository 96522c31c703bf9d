"""`DataCopy` and `DataCopyPad`: rows of bytes between global and local memory, and within UB."""

from collections.abc import Callable
from operator import index as as_int

import numpy as np
from msgspec import Struct

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, counted, listed
from aicprof.profiler.base.spelling import call_name, field_name
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    REPEAT_BLOCKS,
    REPEAT_BYTES,
    Memory,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.ops.atomics import atomically
from aicprof.profiler.ops.overlaps import Elements, check_overlap, forbid_rewriting, may_meet
from aicprof.profiler.ops.support import require_type
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import (
    NAMES,
    Array,
    DType,
    Number,
    float32,
    half,
    int32,
    per_block,
    uint64,
)
from aicprof.profiler.recording.flows import Flow, moved
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.tensors import (
    GlobalArray,
    GlobalTensor,
    LocalTensor,
    Tensor,
    expect_between,
    expect_in,
    expect_one_type,
)

MAX_ROWS, _MOST_ROW_BYTES = 4095, 2**21 - 1
U16, U32 = 2**16 - 1, 2**32 - 1

End = LocalTensor | GlobalArray  # the source or the destination of a copy
Paths = dict[tuple[Memory, Memory], Pipe]  # the pipe that copies from one memory to another

_MOST_NZ = 16384  # rows, and blocks in a stride, of a copy from ND to NZ
_ND_TO_NZ = Message("DataCopy from ND to NZ")


class DataCopyParams(Struct, frozen=True):
    """`block_count` rows of `block_len`, with gaps between them. Lengths and gaps are in 32 B blocks."""

    block_count: int
    block_len: int
    src_gap: int = 0
    dst_gap: int = 0


class DataCopyExtParams(Struct, frozen=True):
    """`block_len` is in bytes. A gap is in bytes in global memory, and in 32 B blocks in UB."""

    block_count: int
    block_len: int
    src_gap: int = 0
    dst_gap: int = 0


class DataCopyPadExtParams(Struct, frozen=True):
    """Elements to put before and after each row. They hold `padding_value` if `is_pad`."""

    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: Number = 0


class Nd2NzParams(Struct, frozen=True):
    """A row-major matrix, `n_value` by `d_value`, cut into columns of 32 B.

    Source rows are `src_d_value` elements apart. In L1, columns are `dst_nz_c0_stride` blocks apart
    and rows `dst_nz_n_stride`. Each of `nd_num` matrices is an instruction; their strides are in elements.
    """

    n_value: int
    d_value: int
    src_d_value: int
    dst_nz_c0_stride: int
    dst_nz_n_stride: int = 1
    nd_num: int = 1
    src_nd_matrix_stride: int = 0
    dst_nz_matrix_stride: int = 0


def issue_copy(planner: Callable[..., Plan | None], dst: Tensor, src: Tensor, *args: object) -> None:
    """Issues `planner(dst, dst type, src, src type, *args)`. A global tensor is passed as its array."""
    if isinstance(dst, LocalTensor) and isinstance(src, LocalTensor):
        issue(planner, dst, dst.dtype, src, src.dtype, *args)
    elif isinstance(src, GlobalTensor) and isinstance(dst, LocalTensor):
        issue(planner, dst, dst.dtype, src.array, src.dtype, *args, gm=src)
    elif isinstance(dst, GlobalTensor) and isinstance(src, LocalTensor):
        if (atomic := current_core().mode("atomic", src.memory.core_kind)) is None:
            issue(planner, dst.array, dst.dtype, src, src.dtype, *args, gm=dst)
        else:
            issue(atomically, atomic, planner, dst.array, dst.dtype, src, src.dtype, *args, gm=dst)
    else:
        raise KernelError(
            Message(
                "cannot copy from a {src_type} to a {dst_type}: one end must be a local tensor, "
                "and the other a local tensor or an argument of the kernel",
                src_type=type(src).__name__,
                dst_type=type(dst).__name__,
            )
        )


@repeatable
def data_copy(dst: Tensor, src: Tensor, size: int | DataCopyParams | Nd2NzParams) -> None:
    """Copies `size` elements, or the rows that it describes. The chip moves only whole 32 B blocks."""
    if not isinstance(size, Nd2NzParams):
        issue_copy(_plain, dst, src, size)
    elif size.nd_num == 1:
        issue_copy(_nd_to_nz, dst, src, size)
    else:
        expect_between(0, MAX_ROWS, nd_num=size.nd_num)
        for matrix in range(size.nd_num):
            dst_start, src_start = matrix * size.dst_nz_matrix_stride, matrix * size.src_nd_matrix_stride
            issue_copy(_nd_to_nz, dst[dst_start:], src[src_start:], size)


@repeatable
def data_copy_pad(
    dst: Tensor, src: Tensor, size: int | DataCopyExtParams, pad: DataCopyPadExtParams | None = None
) -> None:
    """Copies rows of any length between global memory and UB, where each takes whole blocks."""
    issue_copy(_padded, dst, src, size, pad)


def path_of(op: str, dst: End, src: End, allowed: Paths, suffix: str = "") -> tuple[str, Pipe]:
    """The name of a copy's path in the chip file, and its pipe. `suffix` ends that name."""
    source, target = _memory_of(src), _memory_of(dst)
    if (source, target) not in allowed:
        paths = listed(Message("{source} to {target}", source=start, target=end) for start, end in allowed)
        raise KernelError(
            Message(
                "{op} cannot go from {source} to {target}: its paths are {paths}",
                op=op,
                source=source,
                target=target,
                paths=paths,
            )
        )
    chip = current_core().chip
    path, pipe = f"{source}_to_{target}".lower() + suffix, allowed[source, target]
    has_figures = pipe is Pipe.V or path in chip.paths
    if path not in chip.architecture.copy_paths or not has_figures:
        raise KernelError(
            Message(
                "{chip} has no path from {source} to {target}", chip=chip.name, source=source, target=target
            )
        )
    return path, pipe


def _memory_of(end: End) -> Memory:
    return end.memory if isinstance(end, LocalTensor) else Memory.GM


def rows_of(end: End, operand: Operand) -> Callable[[int | None], Array]:
    """A function from the global offset to the operand's bytes, with a row for each repeat."""
    shape, strides, data = (operand.repeats, operand.size_bytes), (operand.stride, 1), end.data
    if isinstance(end, GlobalArray):
        return lambda offset: np.ndarray(shape, np.uint8, data, offset or 0, strides)
    rows: Array = np.ndarray(shape, np.uint8, data, 0, strides)
    return lambda _: rows


_PADDED_PATHS: Paths = {(Memory.GM, Memory.UB): Pipe.MTE2, (Memory.UB, Memory.GM): Pipe.MTE3}
_PATHS: Paths = _PADDED_PATHS | {
    (Memory.UB, Memory.UB): Pipe.V,
    (Memory.GM, Memory.L1): Pipe.MTE2,
    (Memory.L1, Memory.GM): Pipe.MTE3,
    (Memory.L1, Memory.BT): Pipe.MTE1,
    (Memory.L1, Memory.FB): Pipe.FIX,
}
_NZ_PATHS: Paths = {(Memory.GM, Memory.L1): Pipe.MTE2}
_TABLES = {Memory.BT: (int32, float32), Memory.FB: (uint64,)}  # of biases and of scales, with their types


def _plain(dst: End, dst_type: DType, src: End, src_type: DType, size: int | DataCopyParams) -> Plan | None:
    path, pipe = path_of("DataCopy", dst, src, _PATHS)
    if isinstance(dst, LocalTensor) and isinstance(src, LocalTensor) and dst.memory in _TABLES:
        return _into_table(dst, src, size, path, pipe)
    dtype = expect_one_type("DataCopy", dst=dst_type, src=src_type)
    if not isinstance(size, DataCopyParams):
        size = DataCopyParams(1, _whole_blocks(size, dtype))
    _check_rows(size)
    rows, row_bytes = size.block_count, size.block_len * BLOCK_BYTES
    if not rows * row_bytes:
        return None
    target = dst.operand("dst", row_bytes, rows, row_bytes + size.dst_gap * BLOCK_BYTES)
    source = src.operand("src", row_bytes, rows, row_bytes + size.src_gap * BLOCK_BYTES)
    dst_rows, src_rows = rows_of(dst, target), rows_of(src, source)
    if (
        isinstance(dst, LocalTensor)
        and isinstance(src, LocalTensor)
        and may_meet(dst.address, target.span, src.address, source.span)
    ):
        check_overlap("DataCopy", "src", _blocks(dst, target), _blocks(src, source), by_lane=True)

    def compute(offset: int | None) -> None:
        dst_rows(offset)[...] = src_rows(offset)

    if pipe is Pipe.V:
        kind, repeats = Kind.VECTOR, rows * ceil_div(row_bytes, REPEAT_BYTES)
    else:
        kind, repeats = Kind.COPY, rows
    form = Form(kind, "DataCopy", pipe, (target, source), repeats=repeats, path=path)
    return Plan(form, compute, [Flow(dst.rows(target), (src.rows(source),), moved())], only_moves=True)


def _check_rows(size: DataCopyParams) -> None:
    expect_between(0, MAX_ROWS, block_count=size.block_count)
    expect_between(0, U16, block_len=size.block_len, src_gap=size.src_gap, dst_gap=size.dst_gap)


def _whole_blocks(count: int, dtype: DType, block_bytes: int = BLOCK_BYTES) -> int:
    """The number of whole blocks in `count` elements. It warns if some elements are left over."""
    expect_between(0, U32, count=count)
    blocks, dropped = divmod(as_int(count), per_block(dtype) * block_bytes // BLOCK_BYTES)
    if dropped:
        current_core().recorder.warn(
            counted(
                "DataCopy moves whole {block_bytes} B blocks, so it drops this one element, "
                "as the chip does: use {padded_copy} for a tail",
                "DataCopy moves whole {block_bytes} B blocks, so it drops the last {dropped} of these "
                "{count} elements, as the chip does: use {padded_copy} for a tail",
                count,
                block_bytes=block_bytes,
                dropped=dropped,
                padded_copy=call_name("data_copy_pad"),
            )
        )
    return blocks


def _blocks(tensor: LocalTensor, rows: Operand) -> Elements:
    """The blocks of a copy within UB, which moves them in repeats as any Vector instruction does."""
    addresses = (tensor.address + rows.runs() + np.arange(0, rows.size_bytes, BLOCK_BYTES)).ravel()
    return Elements(addresses, BLOCK_BYTES, np.arange(len(addresses)) // REPEAT_BLOCKS)


def _into_table(
    dst: LocalTensor, src: LocalTensor, size: int | DataCopyParams, path: str, pipe: Pipe
) -> Plan | None:
    """Lengths, and the gaps in `dst`, count in the table's alignment. A bias may go from half to float."""
    if (src.dtype, dst.dtype, dst.memory) != (half, float32, Memory.BT):
        expect_one_type("DataCopy", dst=dst.dtype, src=src.dtype)
    unit_bytes = current_core().chip.memory(dst.memory).align_bytes
    if not isinstance(size, DataCopyParams):
        size = DataCopyParams(1, _whole_blocks(size, src.dtype, unit_bytes))
    _check_rows(size)
    if dst.dtype not in _TABLES[dst.memory]:
        types = listed(NAMES[dtype] for dtype in _TABLES[dst.memory])
        message = Message("{memory} holds only these types: {types}.", memory=dst.memory, types=types)
        current_core().report("discouraged", message, Message("Give dst such a type."), "DataCopy")
    rows, row_bytes = size.block_count, size.block_len * unit_bytes
    if not rows * row_bytes:
        return None
    dst_row_bytes = row_bytes * (dst.dtype.itemsize // src.dtype.itemsize)
    target = dst.operand("dst", dst_row_bytes, rows, dst_row_bytes + size.dst_gap * unit_bytes)
    source = src.operand("src", row_bytes, rows, row_bytes + size.src_gap * BLOCK_BYTES)
    dst_rows = rows_of(dst, target)(None).view(dst.dtype)
    src_rows = rows_of(src, source)(None).view(src.dtype)
    return Plan(
        Form(Kind.COPY, "DataCopy", pipe, (target, source), repeats=rows, path=path),
        lambda _: np.copyto(dst_rows, src_rows),
        [Flow(dst.cells(dst_rows), (src.cells(src_rows),))],
    )


def _padded(
    dst: End,
    dst_type: DType,
    src: End,
    src_type: DType,
    size: int | DataCopyExtParams,
    pad: DataCopyPadExtParams | None,
) -> Plan | None:
    path, pipe = path_of("DataCopyPad", dst, src, _PADDED_PATHS)
    dtype = expect_one_type("DataCopyPad", dst=dst_type, src=src_type)
    if isinstance(size, DataCopyParams):
        raise KernelError(Message("DataCopyPad counts its rows in bytes: give it DataCopyExtParams"))
    if not isinstance(size, DataCopyExtParams):
        size = DataCopyExtParams(1, as_int(size) * dtype.itemsize)
    if pad and pipe is Pipe.MTE3:
        raise KernelError(Message("a copy to global memory takes no padding: leave that argument out"))
    pad = pad or DataCopyPadExtParams()
    _check_padded_copy(size, pad, dtype)
    rows, row_bytes = size.block_count, size.block_len
    if not rows * row_bytes:
        return None
    left_bytes, right_bytes = pad.left_padding * dtype.itemsize, pad.right_padding * dtype.itemsize
    padded_bytes = round_up(left_bytes + row_bytes + right_bytes, BLOCK_BYTES)
    if pipe is Pipe.MTE2:
        target = dst.operand("dst", padded_bytes, rows, padded_bytes + size.dst_gap * BLOCK_BYTES)
        source = src.operand("src", row_bytes, rows, row_bytes + size.src_gap)
    else:
        target = dst.operand("dst", row_bytes, rows, row_bytes + size.dst_gap)
        source = src.operand("src", row_bytes, rows, padded_bytes + size.src_gap * BLOCK_BYTES)
    dst_rows, src_rows = rows_of(dst, target), rows_of(src, source)
    core, cells = current_core(), dst.rows(target)
    has_padding = bool(left_bytes or right_bytes)
    # With no padding asked for, the chip fills the last block with the row's first element.
    filler = pad.padding_value if pad.is_pad and has_padding else None
    # With padding but no value for it, the chip leaves any values there.
    is_unset = has_padding and filler is None
    padding = np.r_[:left_bytes, left_bytes + row_bytes : target.size_bytes] if is_unset else None

    def put(into: Array, copied: Array, value: Number | None) -> Array:
        if target.size_bytes > row_bytes:
            into.view(dtype)[...] = copied.view(dtype)[:, :1] if value is None else value
        into[:, left_bytes : left_bytes + row_bytes] = copied
        return into

    def compute(offset: int) -> None:
        put(dst_rows(offset), src_rows(offset), filler)
        if is_unset:
            core.shadows.spoil(cells._replace(pick=padding))

    def padded(unwritten: Array) -> Array:
        return put(np.empty(cells.shape, np.uint8), unwritten, None if filler is None else 0)

    form = Form(Kind.COPY, "DataCopyPad", pipe, (target, source), repeats=rows, path=path)
    flow = Flow(cells, (src.rows(source),), moved(padded))
    return Plan(form, compute, [flow], only_moves=target.size_bytes == row_bytes)


def _check_padded_copy(size: DataCopyExtParams, pad: DataCopyPadExtParams, dtype: DType) -> None:
    expect_between(0, MAX_ROWS, block_count=size.block_count)
    expect_between(0, _MOST_ROW_BYTES, block_len=size.block_len)
    expect_between(0, U32, src_gap=size.src_gap, dst_gap=size.dst_gap)
    require_type("DataCopyPad", NAMES.get(dtype, ""))
    if dtype.itemsize == 8 and pad.is_pad and pad.padding_value:
        message = Message("DataCopyPad pads 64-bit elements only with 0.")
        advice = Message("Pad with 0, and fill in the value afterwards.")
        current_core().report("invalid-argument", message, advice, "DataCopyPad")
    most_padding = BLOCK_BYTES // dtype.itemsize
    expect_between(0, most_padding, left_padding=pad.left_padding, right_padding=pad.right_padding)
    if size.block_len % dtype.itemsize:
        raise KernelError(
            Message(
                "{field} is {size_bytes} B: make it a multiple of an element's {element_bytes} B",
                field=field_name("block_len"),
                size_bytes=size.block_len,
                element_bytes=dtype.itemsize,
            )
        )


def check_nd_to_nz(params: Nd2NzParams, dtype: DType) -> None:
    """A stride is checked only where there is a second row or column for it to lead to."""
    if dtype.itemsize == 8:
        raise KernelError(Message("{op} takes no 64-bit elements: copy them as 32-bit ones", op=_ND_TO_NZ))
    expect_between(0, MAX_ROWS, nd_num=params.nd_num)
    expect_between(0, _MOST_NZ, n_value=params.n_value)
    expect_between(0, U16, d_value=params.d_value, src_d_value=params.src_d_value)
    if params.n_value > 1:
        expect_between(1, _MOST_NZ, dst_nz_n_stride=params.dst_nz_n_stride)
    if params.n_value and params.d_value * dtype.itemsize > BLOCK_BYTES:
        expect_between(1, _MOST_NZ, dst_nz_c0_stride=params.dst_nz_c0_stride)


def _nd_to_nz(
    dst: LocalTensor, dst_type: DType, src: End, src_type: DType, params: Nd2NzParams
) -> Plan | None:
    expect_in(Memory.L1, _ND_TO_NZ, dst=dst)
    path, pipe = path_of(_ND_TO_NZ, dst, src, _NZ_PATHS, "_nz")
    itemsize = expect_one_type("DataCopy", dst=dst_type, src=src_type).itemsize
    check_nd_to_nz(params, dst_type)
    rows, row_bytes = params.n_value, params.d_value * itemsize
    if not rows * row_bytes:
        return None
    columns, column_stride = ceil_div(row_bytes, BLOCK_BYTES), params.dst_nz_c0_stride * BLOCK_BYTES
    starts = tuple(column * column_stride for column in range(columns))
    target = dst.operand("dst", BLOCK_BYTES, rows, params.dst_nz_n_stride * BLOCK_BYTES, starts)
    source = src.operand("src", row_bytes, rows, params.src_d_value * itemsize)
    forbid_rewriting("DataCopy", target)
    src_rows = rows_of(src, source)
    into: Array = np.ndarray(
        (rows, columns, BLOCK_BYTES), np.uint8, dst.data, 0, (target.stride, column_stride, 1)
    )

    def in_columns(matrix: Array) -> Array:
        padded = np.zeros((rows, columns * BLOCK_BYTES), np.uint8)
        padded[:, :row_bytes] = matrix
        return padded.reshape(into.shape)

    def compute(offset: int) -> None:
        into[...] = in_columns(src_rows(offset))

    form = Form(Kind.COPY, "DataCopy", pipe, (target, source), repeats=rows, path=path)
    return Plan(form, compute, [Flow(dst.cells(into), (src.rows(source),), moved(in_columns))])
