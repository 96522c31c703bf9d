"""A sparse B, of which at most two in each four elements along K are not 0.

L0B holds only those two. A buffer beside it holds 2 bits for each: the first element's place among the first
three, and the second's among the last three.
"""

from weakref import WeakKeyDictionary

import numpy as np

from aicprof.profiler.model.hardware import FRACTAL_BYTES, MAX_REPEATS, Memory, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.ops.copies import path_of
from aicprof.profiler.recording.core import Core, current_core
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.flows import Flow, ScalarArgument, by_lane
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.tensors import LocalTensor, expect_between, expect_in

_PER_BYTE = 4  # indices
_buffers = WeakKeyDictionary[Core, Array]()  # an index for each byte of the core's L0B


def load_data_with_sparse(
    dst: LocalTensor, src: LocalTensor, indices: LocalTensor, start_index: int, repeat_times: int
) -> None:
    """Loads fractals of B that follow each other, with their indices."""
    start = start_index * FRACTAL_BYTES
    issue(_load, dst, src[start:], indices[start // _PER_BYTE :], repeat_times)


def indices_of(b: LocalTensor, size_bytes: int) -> Array:
    """A view on the indices of some bytes of L0B."""
    core = current_core()
    if core not in _buffers:
        _buffers[core] = np.zeros_like(core.memory(Memory.L0B))
    return _buffers[core][b.address : b.address + size_bytes]


def spread_out(dense: Array, indices: Array) -> Array:
    """B with its zeros put back, and so with twice the rows. `indices` has the shape of `dense`."""
    whole = np.zeros((len(dense) // 2, 4, dense.shape[1]), dense.dtype)
    places = np.arange(4)[:, None]
    for second in (0, 1):
        whole += np.where(indices[second::2, None] + second == places, dense[second::2, None], 0)
    return whole.reshape(-1, dense.shape[1])


def _load(dst: LocalTensor, src: LocalTensor, indices: LocalTensor, count: int) -> Plan | None:
    op = "LoadDataWithSparse"
    path, pipe = path_of(op, dst, src, {(Memory.L1, Memory.L0B): Pipe.MTE1})
    expect_in(Memory.L1, op, idx=indices)
    expect_between(0, MAX_REPEATS, repeat_times=count)
    if not count:
        return None
    size_bytes = count * FRACTAL_BYTES
    operands = (
        dst.operand("dst", size_bytes),
        src.operand("src", size_bytes),
        indices.operand("idx", size_bytes // _PER_BYTE),
    )
    into, weights = (tensor.data[:size_bytes].reshape(-1, _PER_BYTE) for tensor in (dst, src))
    packed = indices.data[: size_bytes // _PER_BYTE, None]
    unpacked, shifts = indices_of(dst, size_bytes).reshape(into.shape), np.arange(0, 8, 2, dtype=np.uint8)

    def compute(_: None) -> None:
        into[...], unpacked[...] = weights, packed >> shifts & 3

    def rule(scalar: ScalarArgument, in_weights: Array, in_indices: Array) -> Array:
        return np.asarray(by_lane(scalar, in_weights, in_indices >> shifts & 3))

    form = Form(Kind.COPY, op, pipe, operands, repeats=count, path=path)
    return Plan(form, compute, [Flow(dst.cells(into), (src.cells(weights), indices.cells(packed)), rule)])
