"""`Sort`, `Extract` and `TopK`. A sorted pair is 8 B: a score, and then a 32-bit index."""

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.library.chains import NOTE, OperationChain, T
from aicprof.profiler.library.matrices import scratch_of
from aicprof.profiler.library.rows import arange
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BLOCKS, Pipe, ceil_div, round_up
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import elementwise as v
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, gather_mask
from aicprof.profiler.ops.vector.sorting import merge_sort, sort32
from aicprof.profiler.recording.core import composite, current_core
from aicprof.profiler.recording.dtypes import int32, per_block

_RUN, _PAIR_BYTES = 32, 8


@composite("Sort")
def sort(dst: T, scores: T, indices: T, work: T, repeat: int, whole: bool = True) -> None:
    """Sorts `repeat` runs of 32, the highest score first. If `whole`, it then merges them, four at a time."""
    current_core().recorder.note(NOTE)
    sort32(dst, scores, indices, repeat)
    total, length, per_pair = repeat * _RUN, _RUN, _PAIR_BYTES // dst.dtype.itemsize
    outof, into = dst, work.reinterpret_cast(dst.dtype)
    while whole and length < total:
        pipe_barrier(Pipe.V)
        groups, rest = divmod(total, 4 * length)
        lengths = [min(length, rest - start) for start in range(0, rest, length)]
        for first, own, count in ((0, [length] * 4, groups), (total - rest, lengths, int(rest > 0))):
            runs = [outof[(first + place * length) * per_pair :] for place in range(len(own) * bool(count))]
            if len(runs) == 1:
                data_copy(
                    into[first * per_pair :], runs[0], DataCopyParams(1, rest * _PAIR_BYTES // BLOCK_BYTES)
                )
            elif runs:
                merge_sort(into[first * per_pair :], runs, own, count)
        outof, into, length = into, outof, 4 * length
    if outof is not dst:
        pipe_barrier(Pipe.V)
        data_copy(dst, outof, DataCopyParams(1, total * _PAIR_BYTES // BLOCK_BYTES))


@composite("Extract")
def extract(scores: T, indices: T, pairs: T, repeat: int) -> None:
    """Each repeat takes 32 pairs apart."""
    strides = GatherMaskParams(1, repeat, REPEAT_BLOCKS)
    gather_mask(scores, pairs, 1 if scores.dtype.itemsize == 4 else 3, strides)
    pipe_barrier(Pipe.V)
    gather_mask(indices.reinterpret_cast(np.uint32), pairs.reinterpret_cast(np.uint32), 2, strides)


@composite("TopK")
def top_k(
    values: T,
    indices: T,
    src: T,
    k: int,
    shape: tuple[int, int, int],
    largest: bool = True,
    src_indices: T | None = None,
    finished: T | None = None,
    work: T | None = None,
) -> None:
    """`shape` is the rows, their length, and how many of that are used. A row of a result takes whole blocks.

    The indices of a row that is `finished` are all that last number.
    """
    (rows, columns, used), sign = shape, 1 if largest else -1
    if columns % _RUN or not 0 < k <= used <= columns:
        raise KernelError(
            f"TopK takes {k} of {used} in rows of {columns}: make rows of whole 32s, and k no larger"
        )
    pool = scratch_of(work, 7 * columns, int32)
    counted, order, scores, pairs, spare = (pool[each * columns :] for each in (0, 1, 2, 3, 5))
    scores, pairs = scores.reinterpret_cast(src.dtype), pairs.reinterpret_cast(src.dtype)
    if src_indices is None:
        arange(counted, 0, 1, columns)
    for row in range(rows):
        if used < columns:
            OperationChain(columns)(moves.duplicate, scores, -np.inf)
        OperationChain(used)(v.muls, scores, src[row * columns :], sign)
        own = counted if src_indices is None else src_indices
        sort(pairs, scores, own.reinterpret_cast(np.uint32), spare, columns // _RUN)
        pipe_barrier(Pipe.V)
        extract(scores, order, pairs, ceil_div(k, _RUN))
        pipe_barrier(Pipe.V)
        do, into = OperationChain(k), indices[row * round_up(k, per_block(int32)) :]
        do(v.muls, values[row * round_up(k, per_block(src.dtype)) :], scores, sign)
        if finished is not None and finished.get_value(row):
            do(moves.duplicate, into, used)
        else:
            do(v.adds, into, order, 0)
