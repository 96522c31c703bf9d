"""High-level calls that change how the rows of a matrix lie in UB."""

import itertools

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.library.chains import NOTE, OperationChain, T
from aicprof.profiler.library.matrices import scratch_of
from aicprof.profiler.library.rows import EVERY_ELEMENT, arange
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_ROWS, Pipe, round_up
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, gather, gather_mask
from aicprof.profiler.recording.core import composite, current_core
from aicprof.profiler.recording.dtypes import Number, int32, per_block
from aicprof.profiler.recording.tensors import expect_alike_in_ub


@composite("Pad")
def pad(
    dst: T, src: T, shape: tuple[int, int, int], left: int, right: int, value: Number, work: T | None = None
) -> None:
    """Makes each row whole blocks. `shape` is the rows of `src`, their length, and the part used."""
    (rows, columns, used), dtype = shape, expect_alike_in_ub("Pad", dst=dst, src=src)
    step = per_block(dtype)
    if left + used + right > (pitch := round_up(columns, step)):
        raise KernelError(f"Pad puts {left} and {right} beside {used} elements, and a row holds only {pitch}")
    offsets = scratch_of(work, pitch, int32)
    if left or pitch != columns:
        arange(offsets, -left * dtype.itemsize, dtype.itemsize, pitch)
        OperationChain(pitch)(v.maxs, offsets, offsets, 0)
        for row in range(rows):
            base = row * columns * dtype.itemsize
            gather(dst[row * pitch :], src, offsets.reinterpret_cast(np.uint32), base, left + used)
    else:
        moves.copy(dst, src, rows * columns)
    pipe_barrier(Pipe.V)
    for row, (start, count) in itertools.product(range(rows), ((0, left), (left + used, right))):
        if count:
            bits = (1 << count) - 1 << start % step
            moves.duplicate(dst[row * pitch + start - start % step :], value, mask=(bits, 0))
    pipe_barrier(Pipe.V)


@composite("UnPad")
def unpad(dst: T, src: T, rows: int, columns: int, right: int) -> None:
    """Drops the last `right` of each row, and packs the rest."""
    step = per_block(expect_alike_in_ub("UnPad", dst=dst, src=src))
    if columns % step:
        raise KernelError(f"UnPad has rows of {columns}: make them whole blocks")
    current_core().recorder.note(NOTE)
    gather_mask(dst, src, EVERY_ELEMENT, GatherMaskParams(1, rows, columns // step), columns - right)
    pipe_barrier(Pipe.V)


@composite("Transpose")
def heads_to_rows(dst: T, src: T, batches: int, heads: int, rows: int, columns: int) -> None:
    """From a matrix in NZ for each head, to rows that hold all heads: TRANSPOSE_NZ2ND_0213."""
    blocks = FRACTAL_ROWS * expect_alike_in_ub("Transpose", dst=dst, src=src).itemsize // BLOCK_BYTES
    if rows % FRACTAL_ROWS or columns % FRACTAL_ROWS:
        raise KernelError(f"Transpose has matrices of {rows} × {columns}: make them whole fractals")
    strips = heads * columns // FRACTAL_ROWS
    shape = DataCopyParams(rows, blocks, 0, (strips - 1) * blocks)
    for batch, strip in itertools.product(range(batches), range(strips)):
        start = batch * heads * rows * columns
        data_copy(dst[start + strip * FRACTAL_ROWS :], src[start + strip * FRACTAL_ROWS * rows :], shape)
    pipe_barrier(Pipe.V)
