"""`Sort32` and `MrgSort`. Both work on pairs of 8 B, a score and then a 32-bit index, the highest score
first.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import MAX_REPEATS, Memory, ceil_div
from aicprof.profiler.ops.overlaps import forbid_overlap
from aicprof.profiler.ops.vector.repeats import vector_form
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import NAMES, Array, DType
from aicprof.profiler.recording.flows import COUNTED, Flow
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.shadows.shadow import Cells
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub, expect_between, expect_in

_PAIR_BYTES, _INDEX_BYTES = 8, 4
_RUN = 32  # the scores that one repeat of Sort32 sorts
_LONGEST_RUN = 4095  # that MrgSort takes
_MERGE_UNTIL_EXHAUSTED = Message("MrgSort with ifExhaustedSuspension")


def sort32(dst: LocalTensor, scores: LocalTensor, indices: LocalTensor, repeat: int) -> None:
    """Each repeat sorts 32 scores with their indices."""
    issue(_sort32, dst, scores, indices, repeat)


def merge_sort(
    dst: LocalTensor, runs: Sequence[LocalTensor], lengths: Sequence[int], repeat: int = 1
) -> None:
    """Merges two to four sorted runs of so many pairs. Each repeat starts their total length on."""
    issue(_merge, dst, tuple(runs), tuple(lengths), repeat)


def merge_until_exhausted(dst: LocalTensor, runs: Sequence[LocalTensor], lengths: Sequence[int]) -> None:
    """Stops after the last pair of any run. How many it took of each stays in a register."""
    core = current_core()
    step = _PAIR_BYTES // dst.dtype.itemsize
    run_scores = [run.elements[: length * step : step] for run, length in zip(runs, lengths, strict=True)]
    core.shadows.store(COUNTED.buffer, COUNTED.start, 1, None)
    for run, scores in zip(runs, run_scores, strict=True):
        core.require_data(_MERGE_UNTIL_EXHAUSTED, run.cells(scores))
        if origin := core.shadows.origin_in(run.cells(scores), "MrgSort"):
            core.shadows.store(COUNTED.buffer, COUNTED.start, 1, origin)
    order, ends = _order(np.concatenate(run_scores)), np.cumsum(lengths)
    is_last_of_run = np.isin(order, ends - 1)
    taken_count = is_last_of_run.argmax() + 1 if all(lengths) else 0
    run_of_taken = np.searchsorted(ends, order[:taken_count], "right")
    core.registers.results.merged = np.bincount(run_of_taken, minlength=4).tolist()
    merge_sort(dst, runs, core.registers.results.merged[: len(runs)])


def _scores(pairs: Array, dtype: DType) -> Array:
    """The scores in rows of pairs, which are given as 64-bit words."""
    return pairs.view(dtype)[:, :: _PAIR_BYTES // dtype.itemsize]


def _order(scores: Array) -> Array:
    """The positions along the last axis, from the highest score down.

    NaN is first, as TopK's page says. With its sign bit set it is last: PTO pads its rows with that.
    """
    nan_rank = np.where(np.isnan(scores), np.where(np.signbit(scores), 1, -1), 0)
    order: Array = np.lexsort((-scores, nan_rank))
    return order


def _ordered(pairs: Array, scores: Array) -> Array:
    """Sorts each row. Of equal scores the earlier stays first."""
    return np.take_along_axis(pairs, _order(scores), axis=1).ravel()


def _ordered_bits(unwritten: Array, scores: Array) -> Array:
    """An unwritten index goes where its score does. An unwritten score could change all of its row."""
    spoilt = _scores(unwritten, np.dtype(f"u{scores.itemsize}")).any(axis=1, keepdims=True)
    return _ordered(np.where(spoilt, ~np.uint64(0), unwritten), scores)


def _sort32(dst: LocalTensor, scores: LocalTensor, indices: LocalTensor, repeat: int) -> Plan | None:
    dtype = expect_alike_in_ub("Sort32", dst=dst, src0=scores)
    expect_in(Memory.UB, "Sort32", src1=indices)
    expect_between(0, MAX_REPEATS, repeat=repeat)
    if not (count := repeat * _RUN):
        return None
    operands = (
        dst.operand("dst", count * _PAIR_BYTES),
        scores.operand("src0", count * dtype.itemsize),
        indices.operand("src1", count * _INDEX_BYTES),
    )
    into = dst.reinterpret_cast(np.uint64).elements
    rows = scores.elements[:count].reshape(repeat, _RUN)
    numbers = indices.reinterpret_cast(np.uint32).elements[:count].reshape(repeat, _RUN)

    def paired(first: Array, second: Array) -> Array:
        pairs: Array = first.view(f"u{dtype.itemsize}") | second.astype(np.uint64) << 32
        return pairs

    def compute(_: None) -> None:
        into[:count] = _ordered(paired(rows, numbers), rows)

    flow = Flow(
        dst.cells(into[:count]),
        (scores.cells(rows), indices.cells(numbers)),
        lambda _, *unwritten: _ordered_bits(paired(*unwritten), rows),
    )
    return Plan(vector_form("Sort32", NAMES[dtype], operands, repeat, _RUN, count), compute, [flow])


def _check_repeats_apply(runs: Sequence[LocalTensor], lengths: Sequence[int]) -> None:
    gaps = {later.address - earlier.address for earlier, later in itertools.pairwise(runs)}
    if len(runs) < 4 or len(set(lengths)) > 1 or gaps != {lengths[0] * _PAIR_BYTES}:
        message = Message(
            "MrgSort repeats only over four lists of one length that follow each other, by the reference. "
            "Here it repeats over these too."
        )
        current_core().report("discouraged", message, Message("Merge them in several calls."), "MrgSort")


def _merge(
    dst: LocalTensor, runs: tuple[LocalTensor, ...], lengths: tuple[int, ...], repeat: int
) -> Plan | None:
    if not 2 <= len(runs) == len(lengths) <= 4:
        raise KernelError(Message("MrgSort merges two to four runs: give each with its length"))
    sources = {f"src{number}": run for number, run in enumerate(runs, 1)}
    dtype = expect_alike_in_ub("MrgSort", dst=dst, **sources)
    expect_between(0, MAX_REPEATS, repeat=repeat)
    expect_between(0, _LONGEST_RUN, length=max(lengths))
    if not (count := repeat * sum(lengths)):
        return None
    if repeat > 1 and not current_core().parent:
        _check_repeats_apply(runs, lengths)
    stride = sum(lengths) * _PAIR_BYTES
    target = dst.operand("dst", count * _PAIR_BYTES)
    operands, parts, cells = [target], list[Array](), list[Cells]()
    for (name, run), length in zip(sources.items(), lengths, strict=True):
        if length:
            source = run.operand(name, length * _PAIR_BYTES, repeat, stride, align_bytes=_PAIR_BYTES)
            forbid_overlap("MrgSort", dst=(dst, target.span), src=(run, source.span))
            part: Array = np.ndarray((repeat, length), np.uint64, run.data, 0, (stride, _PAIR_BYTES))
            operands.append(source)
            parts.append(part)
            cells.append(run.cells(part))
    into = dst.reinterpret_cast(np.uint64).elements

    def compute(_: None) -> None:
        pairs = np.hstack(parts)
        into[:count] = _ordered(pairs, _scores(pairs, dtype))

    flow = Flow(
        dst.cells(into[:count]),
        tuple(cells),
        lambda _, *unwritten: _ordered_bits(np.hstack(unwritten), _scores(np.hstack(parts), dtype)),
    )
    form = vector_form("MrgSort", NAMES[dtype], operands, ceil_div(count, _RUN), _RUN, count)
    return Plan(form, compute, [flow])
