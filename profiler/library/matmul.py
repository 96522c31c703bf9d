"""Matmul for Python kernels, in its plainest form. Ascend C's is in cpp/include/aicprof/matmul/."""

import itertools
from typing import Any, NamedTuple

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.model.hardware import FRACTAL_ROWS, SMALL_MMAD, Pipe, ceil_div, round_up
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.scalar_work import LineWork
from aicprof.profiler.ops.copies import Nd2NzParams, data_copy
from aicprof.profiler.ops.cube.fixpipe import FixpipeParams, fixpipe
from aicprof.profiler.ops.cube.loads import LoadData3DParams, load_data
from aicprof.profiler.ops.cube.mmad import MmadParams, mmad
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.queues import TPipe, TQue
from aicprof.profiler.recording.core import composite, current_core
from aicprof.profiler.recording.dtypes import DType, float32, half, per_block
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, Position

# By kind. Fitted to the scalar times of the vendor's matmul_high_performance (docs/matmul.md).
STEP_CYCLES = {"norm": 420, "mdl": 270, "constant": 140}


def count_step(kind: str) -> None:
    """The scalar work of the vendor's library for one Mmad."""
    core = current_core()
    site = core.site()
    work = (LineWork(site.location, site.callers, library=STEP_CYCLES[kind]),)
    core.work += (len(core.forms), core.recorder.work_id(work))


def count_tile(*fields: Any) -> None:
    core = current_core()
    core.products.append(Product(core.locate(), *fields))


class MatmulTiling(NamedTuple):
    """One copy brings `step_a` tiles along K into L1, which holds `depth_a` tiles of A. B is alike."""

    base_m: int = 128
    base_n: int = 256
    base_k: int = 64
    step_a: int = 4
    step_b: int = 4
    depth_a: int = 8
    depth_b: int = 8


class Matmul:
    """It takes its buffers from `pipe`. `dtype` is that of A and B: half, bfloat16 or float."""

    def __init__(self, pipe: TPipe, tiling: MatmulTiling | None = None, dtype: DType = half) -> None:
        self._tiling = t = tiling or MatmulTiling()
        if dtype.itemsize == 1:
            raise InputError("Matmul of int8 is supported only in Ascend C")
        if min(t) < 1 or any(each % FRACTAL_ROWS for each in t[:3]):
            raise KernelError(f"Matmul cannot use {t}: give positive numbers, and bases of whole 16s")
        a, b = t.base_m * t.base_k, t.base_k * t.base_n
        self._doubles = 2 * max(a, b) * dtype.itemsize <= current_core().chip.memories.l0a.size_bytes
        self._a1 = pipe.queue(Position.A1, max(1, t.depth_a // t.step_a), a * t.step_a, dtype)
        self._b1 = pipe.queue(Position.B1, max(1, t.depth_b // t.step_b), b * t.step_b, dtype)
        self._a2 = pipe.queue(Position.A2, 1 + self._doubles, a, dtype)
        self._b2 = pipe.queue(Position.B2, 1 + self._doubles, b, dtype)
        self._c = pipe.queue(Position.CO1, 1, t.base_m * t.base_n, float32)

    @composite("Matmul")
    def iterate_all(
        self,
        c: GlobalTensor,
        a: GlobalTensor,
        b: GlobalTensor,
        shape: tuple[int, int, int],
        whole: tuple[int, int] | None = None,
        c_columns: int | None = None,
    ) -> None:
        """C = A × B, for this core's `shape` of m, n and k.

        `whole` is the N and K of the whole matrices. The rows of C are N long, unless `c_columns` is given.
        """
        t, (m, n, k), (all_n, all_k) = self._tiling, shape, whole or shape[1:]
        pitch = c_columns or all_n
        product = Product(
            current_core().locate(), "mdl", 8 * a.dtype.itemsize, m, n, k, t.base_m, t.base_n, t.base_k,
            t.depth_a, t.depth_b, t.step_a, t.step_b, self._doubles, in_steps=True, a_along_k=True,
        )  # fmt: skip
        for column, row in itertools.product(range(0, n, t.base_n), range(0, m, t.base_m)):
            current_core().products.append(product)
            rows, columns, result = min(t.base_m, m - row), min(t.base_n, n - column), self._c.alloc()
            self._multiply(result, a[row * all_k :], b[column:], (rows, columns, k), (all_n, all_k))
            self._c.enque(result)
            result = self._c.deque()
            tall = round_up(rows, FRACTAL_ROWS)
            fixpipe(c[row * pitch + column :], result, FixpipeParams(columns, rows, tall, pitch))
            self._c.free(result)

    def _multiply(
        self,
        c: LocalTensor,
        a: GlobalTensor,
        b: GlobalTensor,
        shape: tuple[int, int, int],
        whole: tuple[int, int],
    ) -> None:
        t, (m, n, k), (all_n, all_k), c0 = self._tiling, shape, whole, per_block(a.dtype)
        tall, wide = round_up(m, FRACTAL_ROWS), round_up(n, FRACTAL_ROWS)
        span_a, span_b = t.step_a * t.base_k, t.step_b * t.base_k
        for first in range(0, k, t.base_k):
            count_step("mdl")
            deep, in_a, in_b = min(t.base_k, k - first), first % span_a, first % span_b
            if not in_a:
                deep_a = min(span_a, k - first)
                _fetch(self._a1, a[first:], Nd2NzParams(m, deep_a, all_k, tall))
            if not in_b:
                deep_b = round_up(min(span_b, k - first), FRACTAL_ROWS)
                _fetch(self._b1, b[first * all_n :], Nd2NzParams(min(span_b, k - first), n, all_n, deep_b))
            if not in_a:
                left = self._a1.deque()
            a2 = _load(
                self._a2,
                left,
                LoadData3DParams(1, tall, round_up(deep_a, c0), round_up(deep, c0), tall, in_a),
            )
            if not in_b:
                right = self._b1.deque()
            b2 = _load(self._b2, right, LoadData3DParams(1, deep_b, wide, wide, deep, 0, in_b))
            for queue, tensor, left_over in (
                (self._a1, left, span_a - in_a),
                (self._b1, right, span_b - in_b),
            ):
                if min(left_over, k - first) <= t.base_k:
                    queue.free(tensor)
            mmad(c, a2, b2, MmadParams(max(m, 2), wide, deep, not first))
            if ceil_div(m, FRACTAL_ROWS) * wide // FRACTAL_ROWS < SMALL_MMAD:
                pipe_barrier(Pipe.M)
            self._a2.free(a2)
            self._b2.free(b2)


def _fetch(queue: TQue, source: GlobalTensor, shape: Nd2NzParams) -> None:
    data_copy(tensor := queue.alloc(), source, shape)
    queue.enque(tensor)


def _load(queue: TQue, source: LocalTensor, shape: LoadData3DParams) -> LocalTensor:
    load_data(tensor := queue.alloc(), source, shape)
    queue.enque(tensor)
    return queue.deque()
