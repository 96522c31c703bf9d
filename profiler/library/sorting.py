"""`Sort`, `Extract` and `TopK`. A sorted pair is 8 B: a score, and then a 32-bit index."""

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE, OperationChain
from aicprof.profiler.library.constraints import ScratchNeed, check_call
from aicprof.profiler.library.matrices import scratch_of
from aicprof.profiler.library.rows import arange
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    MAX_REPEATS,
    REPEAT_BLOCKS,
    HardEvent,
    Pipe,
    round_up,
)
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import pipe_barrier, synchronise
from aicprof.profiler.ops.vector import elementwise as vector
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.gathers import GatherMaskParams, KeptElements, gather_mask
from aicprof.profiler.ops.vector.repeats import UnaryRepeatParams
from aicprof.profiler.ops.vector.sorting import merge_sort, sort32
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import int32, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor

_RUN, _PAIR_BYTES = 32, 8
_SAME_RUN = UnaryRepeatParams(dst_rep_stride=REPEAT_BLOCKS // 2, src_rep_stride=0)
_WAYS = 4  # the runs that MrgSort merges at once


@composite("Sort")
def sort(
    dst: LocalTensor,
    scores: LocalTensor,
    indices: LocalTensor,
    work: LocalTensor,
    repeat: int,
    whole: bool = True,
) -> None:
    """Sorts `repeat` runs of 32, the highest score first. If `whole`, it then merges them, four at a time."""
    check_call("Sort", {}, {"concat": (scores, repeat * _RUN)}, repeatTime=repeat)
    current_core().recorder.note(OWN_SEQUENCES_NOTE)
    sort32(dst, scores, indices, repeat)
    total, length = repeat * _RUN, _RUN
    source, target = dst, work.reinterpret_cast(dst.dtype)
    while whole and length < total:
        pipe_barrier(Pipe.V)
        _merge_runs(target, source, total, length)
        source, target = target, source
        length *= _WAYS
    if source is not dst:
        pipe_barrier(Pipe.V)
        _copy_pairs(dst, source, total)


def _merge_runs(dst: LocalTensor, src: LocalTensor, total: int, length: int) -> None:
    """Merges `total` pairs, which are in sorted runs of `length`, into runs four times as long."""
    per_pair = _PAIR_BYTES // dst.dtype.itemsize
    groups, rest = divmod(total, _WAYS * length)
    if groups:
        runs = [src[way * length * per_pair :] for way in range(_WAYS)]
        merge_sort(dst, runs, [length] * _WAYS, groups)
    if rest:
        starts = range(total - rest, total, length)
        runs, into = [src[start * per_pair :] for start in starts], dst[starts.start * per_pair :]
        if len(runs) == 1:
            _copy_pairs(into, runs[0], rest)
        else:
            merge_sort(into, runs, [min(length, total - start) for start in starts])


def _copy_pairs(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    data_copy(dst, src, DataCopyParams(1, count * _PAIR_BYTES // BLOCK_BYTES))


@composite("Extract")
def extract(scores: LocalTensor, indices: LocalTensor, pairs: LocalTensor, repeat: int) -> None:
    """Each repeat takes 32 pairs apart."""
    check_call("Extract", {"dstValue": (scores, repeat * _RUN)}, {}, repeatTime=repeat)
    strides = GatherMaskParams(1, repeat, REPEAT_BLOCKS)
    pattern = KeptElements.FIRST_OF_TWO if scores.dtype.itemsize == 4 else KeptElements.FIRST_OF_FOUR
    gather_mask(scores, pairs, pattern, strides)
    pipe_barrier(Pipe.V)
    gather_mask(
        indices.reinterpret_cast(np.uint32),
        pairs.reinterpret_cast(np.uint32),
        KeptElements.SECOND_OF_TWO,
        strides,
    )


@composite("TopK")
def top_k(
    values: LocalTensor,
    indices: LocalTensor | None,
    src: LocalTensor,
    k: int,
    shape: tuple[int, int, int],
    largest: bool = True,
    src_indices: LocalTensor | None = None,
    finished: LocalTensor | None = None,
    work: LocalTensor | None = None,
    small: bool = False,
) -> None:
    """`shape` is the rows, their length, and how many of that are used. A row of a result takes whole blocks.

    As on the chip, the padding is sorted too, so it must hold values that come last.
    The indices of a row that is `finished` are all that last number. In the `small` mode, rows are 32 long,
    each has its own `src_indices`, and the rows of a result are packed, with `k` elements each.
    """
    rows, columns, used = shape
    if not 0 < k <= used <= columns:
        raise KernelError(
            Message(
                "TopK takes {k} of {used} in rows of {columns}: make rows of whole 32s, and k no larger",
                k=k,
                used=used,
                columns=columns,
            )
        )
    if small and (columns != _RUN or finished is not None):
        raise KernelError(Message("TopK in its small mode takes only rows of 32, and no finishLocal"))
    if indices is None:
        message = Message(
            "TopK gets a dstIndexLocal that has no memory. On the chip it still writes the indices, to an "
            "address that nothing has set. Here they are dropped."
        )
        current_core().report("discouraged", message, Message("Give it a buffer."), "TopK")
    value_pitch, index_pitch = (
        (k, k) if small else (round_up(k, per_block(src.dtype)), round_up(k, per_block(int32)))
    )
    at_once = rows if small else 1
    count = at_once * columns
    # In words for each element: the pairs, then more pairs or the negated scores, and last the indices.
    words = 4 if not small else 2 if largest else 3
    size = (words + (src_indices is None)) * count
    results = {"dstValue": (values, rows * value_pitch), "dstIndex": (indices, rows * index_pitch)}
    check_call(
        "TopK",
        results,
        {"src": (src, rows * columns)},
        ScratchNeed(work, size * int32.itemsize),
        inner=columns,
    )
    pool = scratch_of(work, size, int32)
    pairs, spare = pool.reinterpret_cast(src.dtype), pool[2 * count :].reinterpret_cast(src.dtype)
    if src_indices is None:
        src_indices = pool[words * count :]
        arange(src_indices, 0, 1, columns)
        for first in range(1, at_once, MAX_REPEATS):
            repeat = min(MAX_REPEATS, at_once - first)
            moves.copy(src_indices[first * _RUN :], src_indices, mask=_RUN, repeat=repeat, params=_SAME_RUN)
        pipe_barrier(Pipe.V)
    for row in range(0, rows, at_once):
        scores = src[row * columns :]
        if not largest:
            OperationChain(count)(vector.muls, spare, scores, -1)
            scores = spare
        sort32(pairs, scores, src_indices.reinterpret_cast(np.uint32), count // _RUN)
        pipe_barrier(Pipe.V)
        if not small:
            _merge_in_place(pairs, spare, count)
        own_values = values[row * value_pitch :]
        own_indices = None if indices is None else indices[row * index_pitch :]
        _take_first(own_values, own_indices, pairs, k, at_once)
        if not largest:
            OperationChain(at_once * k)(vector.muls, own_values, own_values, -1)
        if finished is not None and own_indices is not None:
            synchronise(HardEvent.V_S)
            if finished.get_value(row):
                OperationChain(k)(moves.duplicate, own_indices, used)


def _merge_in_place(pairs: LocalTensor, spare: LocalTensor, total: int) -> None:
    """Merges runs of 32 into one. Like the vendor's `TopK`, it copies the pairs a block at a time."""
    length = _RUN
    while True:
        data_copy(spare, pairs, DataCopyParams(total * _PAIR_BYTES // BLOCK_BYTES, 1))
        pipe_barrier(Pipe.V)
        if length >= total:
            return
        _merge_runs(pairs, spare, total, length)
        pipe_barrier(Pipe.V)
        length *= _WAYS


def _take_first(
    values: LocalTensor, indices: LocalTensor | None, pairs: LocalTensor, k: int, runs: int
) -> None:
    """Takes the first `k` pairs of each run apart, and packs the results."""
    strides, per_pair = GatherMaskParams(1, runs, REPEAT_BLOCKS), _PAIR_BYTES // values.dtype.itemsize
    pattern = KeptElements.FIRST_OF_TWO if per_pair == 2 else KeptElements.FIRST_OF_FOUR
    gather_mask(values, pairs, pattern, strides, per_pair * k)
    if indices is not None:
        words = pairs.reinterpret_cast(indices.dtype)
        gather_mask(indices, words, KeptElements.SECOND_OF_TWO, strides, 2 * k)
    pipe_barrier(Pipe.V)
