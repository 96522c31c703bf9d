"""Matmul for Python kernels, in its plainest form. Ascend C's is in cpp/include/aicprof/matmul/."""

import itertools
from typing import Any, NamedTuple

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import FRACTAL_ROWS, SMALL_MMAD, Pipe, ceil_div, round_up
from aicprof.profiler.model.product import STEP_CYCLES, Product
from aicprof.profiler.model.scalar_work import LineWork
from aicprof.profiler.ops.copies import Nd2NzParams, data_copy
from aicprof.profiler.ops.cube.fixpipe import FixpipeParams, fixpipe
from aicprof.profiler.ops.cube.loads import LoadData3DParams, load_data
from aicprof.profiler.ops.cube.mmad import MmadParams, mmad
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.queues import TPipe, TQue
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import DType, float32, half, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, Position


def count_step(kind: str) -> None:
    """Records the scalar work of the vendor's library for one Mmad."""
    core = current_core()
    site = core.site()
    work = (LineWork(site.location, site.callers, library=STEP_CYCLES[kind]),)
    core.add_work(core.recorder.work_id(work))


def count_tile(*fields: Any) -> None:
    """Records one tile of C. `fields` are those of `Product`, after its location."""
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
        self._tiling = tiling = tiling or MatmulTiling()
        if dtype.itemsize == 1:
            raise InputError(Message("Matmul of int8 is supported only in Ascend C"))
        bases = (tiling.base_m, tiling.base_n, tiling.base_k)
        if min(tiling) < 1 or any(base % FRACTAL_ROWS for base in bases):
            raise KernelError(
                Message(
                    "Matmul cannot use {tiling}: give positive numbers, and bases of whole 16s", tiling=tiling
                )
            )
        a_tile, b_tile = tiling.base_m * tiling.base_k, tiling.base_k * tiling.base_n  # in elements
        l0_bytes = current_core().chip.memories.l0a.size_bytes
        self._doubles_l0 = 2 * max(a_tile, b_tile) * dtype.itemsize <= l0_bytes
        l0_buffers = 2 if self._doubles_l0 else 1
        self._a1 = pipe.queue(
            Position.A1, max(1, tiling.depth_a // tiling.step_a), a_tile * tiling.step_a, dtype
        )
        self._b1 = pipe.queue(
            Position.B1, max(1, tiling.depth_b // tiling.step_b), b_tile * tiling.step_b, dtype
        )
        self._a2 = pipe.queue(Position.A2, l0_buffers, a_tile, dtype)
        self._b2 = pipe.queue(Position.B2, l0_buffers, b_tile, dtype)
        self._c = pipe.queue(Position.CO1, 1, tiling.base_m * tiling.base_n, float32)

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
        tiling = self._tiling
        m, n, k = shape
        all_n, all_k = whole or (n, k)
        pitch = c_columns or all_n
        product = Product(
            current_core().locate(),
            kind="mdl",
            bits=8 * a.dtype.itemsize,
            m=m,
            n=n,
            k=k,
            doubles_l0=self._doubles_l0,
            in_steps=True,
            a_along_k=True,
            **tiling._asdict(),
        )
        for column, row in itertools.product(range(0, n, tiling.base_n), range(0, m, tiling.base_m)):
            current_core().products.append(product)
            rows, columns = min(tiling.base_m, m - row), min(tiling.base_n, n - column)
            result = self._c.alloc()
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
        """Computes one tile of C into L0C, going along K. `whole` is as in `iterate_all`."""
        m, n, k = shape
        all_n, all_k = whole
        base_k, block_size = self._tiling.base_k, per_block(a.dtype)
        tall, wide = round_up(m, FRACTAL_ROWS), round_up(n, FRACTAL_ROWS)
        span_a, span_b = self._tiling.step_a * base_k, self._tiling.step_b * base_k  # of K, in one copy to L1
        for first in range(0, k, base_k):
            count_step("mdl")
            remaining = k - first
            deep = min(base_k, remaining)
            in_a, in_b = first % span_a, first % span_b  # where this step starts within what L1 holds
            if not in_a:
                deep_a = min(span_a, remaining)
                _fetch(self._a1, a[first:], Nd2NzParams(m, deep_a, all_k, tall))
            if not in_b:
                rows_b = min(span_b, remaining)
                deep_b = round_up(rows_b, FRACTAL_ROWS)
                _fetch(self._b1, b[first * all_n :], Nd2NzParams(rows_b, n, all_n, deep_b))

            if not in_a:
                a1 = self._a1.deque()
            a_part = LoadData3DParams(
                l1_h=1,
                l1_w=tall,
                channel_size=round_up(deep_a, block_size),
                k_extension=round_up(deep, block_size),
                m_extension=tall,
                k_start_pt=in_a,
            )
            a2 = _load(self._a2, a1, a_part)
            if not in_b:
                b1 = self._b1.deque()
            b_part = LoadData3DParams(
                l1_h=1, l1_w=deep_b, channel_size=wide, k_extension=wide, m_extension=deep, m_start_pt=in_b
            )
            b2 = _load(self._b2, b1, b_part)
            if min(span_a - in_a, remaining) <= base_k:
                self._a1.free(a1)
            if min(span_b - in_b, remaining) <= base_k:
                self._b1.free(b1)

            # With an m of 1, Mmad would read A as a plain row.
            mmad(c, a2, b2, MmadParams(max(m, 2), wide, deep, cmatrix_init_val=first == 0))
            if ceil_div(m, FRACTAL_ROWS) * wide // FRACTAL_ROWS < SMALL_MMAD:
                pipe_barrier(Pipe.M)
            self._a2.free(a2)
            self._b2.free(b2)


def _fetch(queue: TQue, source: GlobalTensor, shape: Nd2NzParams) -> None:
    tensor = queue.alloc()
    data_copy(tensor, source, shape)
    queue.enque(tensor)


def _load(queue: TQue, source: LocalTensor, shape: LoadData3DParams) -> LocalTensor:
    tensor = queue.alloc()
    load_data(tensor, source, shape)
    queue.enque(tensor)
    return queue.deque()
