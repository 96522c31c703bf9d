"""High-level calls that change how the rows of a matrix lie in UB."""

import itertools

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import counted
from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE, OperationChain
from aicprof.profiler.library.constraints import ScratchNeed, check_bound, check_call, expect_whole_blocks
from aicprof.profiler.library.matrices import scratch_of
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.library.rows import arange
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_ROWS, Pipe, round_up
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, KeptElements, gather, gather_mask
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number, int32, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub


@composite("Pad")
def pad(
    dst: LocalTensor,
    src: LocalTensor,
    shape: tuple[int, int, int],
    left: int,
    right: int,
    value: Number,
    work: LocalTensor | None = None,
) -> None:
    """Makes each row whole blocks. `shape` is the rows of `src`, their length, and the part used."""
    rows, columns, used = shape
    dtype = expect_alike_in_ub("Pad", dst=dst, src=src)
    block_size = per_block(dtype)
    pitch = round_up(columns, block_size)
    is_aligned = pitch == columns  # the vendor's then only fills the end of each row
    need = ScratchNeed(work, 0 if is_aligned else 2 * FRACTAL_ROWS * BLOCK_BYTES)
    check_call("Pad", {"dst": (dst, rows * pitch)}, {"src": (src, rows * columns)}, need)
    if is_aligned:
        check_bound(SizeRule("leftPad", most=0, kind="invalid-argument"), left)
    check_bound(SizeRule("srcHeight × srcWidth", multiple_of=block_size, kind="discouraged"), rows * columns)
    if left + used + right > pitch:
        raise KernelError(
            counted(
                "Pad puts {left} and {right} beside {count} element, and a row holds only {pitch}",
                "Pad puts {left} and {right} beside {count} elements, and a row holds only {pitch}",
                used,
                left=left,
                right=right,
                pitch=pitch,
            )
        )
    offsets = scratch_of(work, pitch, int32)
    if left or pitch != columns:
        arange(offsets, -left * dtype.itemsize, dtype.itemsize, pitch)
        OperationChain(pitch)(vector.maxs, offsets, offsets, 0)
        for row in range(rows):
            base = row * columns * dtype.itemsize
            gather(dst[row * pitch :], src, offsets.reinterpret_cast(np.uint32), base, left + used)
    else:
        moves.copy(dst, src, rows * columns)
    pipe_barrier(Pipe.V)
    for row, (start, count) in itertools.product(range(rows), ((0, left), (left + used, right))):
        if count:
            bits = ((1 << count) - 1) << (start % block_size)
            moves.duplicate(dst[row * pitch + start - start % block_size :], value, mask=(bits, 0))
    pipe_barrier(Pipe.V)


@composite("UnPad")
def unpad(dst: LocalTensor, src: LocalTensor, rows: int, columns: int, right: int) -> None:
    """Drops the last `right` of each row, and packs the rest."""
    block_size = per_block(expect_alike_in_ub("UnPad", dst=dst, src=src))
    check_call("UnPad", {"dst": (dst, rows * (columns - right))}, {"src": (src, rows * columns)})
    expect_whole_blocks(columns, src.dtype)
    check_bound(SizeRule("rightPad", most=columns), right)
    check_bound(SizeRule("rightPad", least=1, most=block_size - 1, kind="discouraged"), right)
    current_core().recorder.note(OWN_SEQUENCES_NOTE)
    gather_mask(
        dst,
        src,
        KeptElements.EVERY_ELEMENT,
        GatherMaskParams(1, rows, columns // block_size),
        columns - right,
    )
    pipe_barrier(Pipe.V)
