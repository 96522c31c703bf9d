"""`Sort` and `Extract`. A sorted pair is 8 B: a score, and then a 32-bit index."""

import numpy as np

from aicprof.profiler.library.chains import NOTE, T
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BLOCKS, Pipe
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, gather_mask
from aicprof.profiler.ops.vector.sorting import merge_sort, sort32
from aicprof.profiler.recording.core import composite, current_core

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
