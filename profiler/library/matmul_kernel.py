"""The kernel behind aclnnMatmul: any sizes, in batches, of matrices whose rows are contiguous."""

from aicprof.profiler.library.views import View
from aicprof.profiler.model.hardware import FRACTAL_BYTES, FRACTAL_ROWS, SMALL_MMAD, Pipe, ceil_div, round_up
from aicprof.profiler.ops.copies import Nd2NzParams, data_copy
from aicprof.profiler.ops.cube.fixpipe import FixpipeParams, fixpipe
from aicprof.profiler.ops.cube.loads import (
    LoadData2DParams,
    LoadData2dTransposeParams,
    load_data,
    load_data_with_transpose,
)
from aicprof.profiler.ops.cube.mmad import MmadParams, mmad
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.queries import get_block_idx, get_block_num
from aicprof.profiler.ops.queues import TPipe
from aicprof.profiler.recording.dtypes import float32, per_block
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, Position

_SIDE, _DEPTH_BYTES = 128, 256  # of a tile


class MatmulKernel:
    def __init__(self, out: View, a: View, b: View) -> None:
        self._out, self._a, self._b = out, a, b
        self._tiles = [
            (*starts, top, left)
            for starts in zip(out.matrices(), a.matrices(), b.matrices(), strict=True)
            for top in range(0, out.shape[-2], _SIDE)
            for left in range(0, out.shape[-1], _SIDE)
        ]

    def blocks(self, cores: int) -> int:
        return min(cores, len(self._tiles))

    def __call__(self) -> None:
        pipe, dtype = TPipe(), self._a.data.dtype
        depth, (rows, cols), inner = _DEPTH_BYTES // dtype.itemsize, self._out.shape[-2:], self._a.shape[-1]
        queues = [
            pipe.queue(at, 2, _SIDE * depth, dtype)
            for at in (Position.A1, Position.B1, Position.A2, Position.B2)
        ]
        totals = pipe.queue(Position.CO1, 2, _SIDE * _SIDE, float32)
        c_pitch, a_pitch, b_pitch = (
            each.strides[-2] or each.shape[-1] for each in (self._out, self._a, self._b)
        )
        for c, a, b, top, left in self._tiles[get_block_idx() :: get_block_num()]:
            m, n, total = min(_SIDE, rows - top), min(_SIDE, cols - left), totals.alloc()
            for first in range(0, inner, depth):
                k, (a1, b1, a2, b2) = min(depth, inner - first), (each.alloc() for each in queues)
                data_copy(
                    a1, a[top * a_pitch + first :], Nd2NzParams(m, k, a_pitch, round_up(m, FRACTAL_ROWS))
                )
                _b_to_l1(b1, b[first * b_pitch + left :], k, n, b_pitch)
                for queue, tensor in zip(queues, (a1, b1), strict=False):
                    queue.enque(tensor)
                    queue.deque()
                _a_to_l0(a2, a1, m, k)
                _b_to_l0(b2, b1, k, n)
                for emptied, old, queue, tensor in zip(queues, (a1, b1), queues[2:], (a2, b2), strict=False):
                    emptied.free(old)
                    queue.enque(tensor)
                    queue.deque()
                mmad(
                    total, a2, b2, MmadParams(max(m, 2), n, k, not first)
                )  # one row would be read as a vector
                if ceil_div(m, FRACTAL_ROWS) * ceil_div(n, FRACTAL_ROWS) < SMALL_MMAD:
                    pipe_barrier(Pipe.M)
                queues[2].free(a2)
                queues[3].free(b2)
            totals.enque(total)
            fixpipe(
                c[top * c_pitch + left :],
                totals.deque(),
                FixpipeParams(n, m, round_up(m, FRACTAL_ROWS), c_pitch),
            )
            totals.free(total)


def _a_to_l0(l0: LocalTensor, l1: LocalTensor, m: int, k: int) -> None:
    down, across, fractal = (
        ceil_div(m, FRACTAL_ROWS),
        ceil_div(k, per_block(l1.dtype)),
        FRACTAL_BYTES // l1.dtype.itemsize,
    )
    for band in range(down):
        load_data(l0[band * across * fractal :], l1[band * fractal :], LoadData2DParams(0, across, down))


def _b_to_l1(l1: LocalTensor, start: GlobalTensor, k: int, n: int, pitch: int) -> None:
    """Floats are transposed two fractals at a time, which must lie together: so they come band by band."""
    band = FRACTAL_ROWS if l1.dtype == float32 else round_up(k, FRACTAL_ROWS)
    for row in range(0, k, band):
        data_copy(l1[row * _SIDE :], start[row * pitch :], Nd2NzParams(min(band, k - row), n, pitch, band))


def _b_to_l0(l0: LocalTensor, l1: LocalTensor, k: int, n: int) -> None:
    down, across = ceil_div(k, FRACTAL_ROWS), ceil_div(n, FRACTAL_ROWS)
    for band in range(down):
        into = l0[band * across * FRACTAL_ROWS**2 :]
        if l1.dtype == float32:
            params = LoadData2dTransposeParams(0, across, 1, 0, across - 1)
            load_data_with_transpose(into, l1[band * FRACTAL_ROWS * _SIDE :], params)
        else:
            load_data(
                into, l1[band * FRACTAL_ROWS**2 :], LoadData2DParams(0, across, down, if_transpose=True)
            )
