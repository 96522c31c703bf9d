"""`Transpose` between NCHW and NHWC, a block of pixels at a time.

One transposition gives each element a *cell* of its own in the scratch buffer, in NHWC order, and fills it
with copies. A second takes one element from each of several cells, which makes a block of the result.
"""

import itertools

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_ROWS, MAX_REPEATS, Pipe
from aicprof.profiler.ops.copies import data_copy
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.overlaps import forbid_overlap
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.shuffles import trans_data_to_5hd
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub, expect_between

_LONGEST_AXIS = 4095


class _Cells:
    """The scratch buffer: the cells of one block of pixels, and then 16 blocks for the second step."""

    def __init__(self, work: LocalTensor, channels: int) -> None:
        self.side = per_block(work.dtype)
        self._work = work
        self._cell_blocks = max(1, FRACTAL_ROWS // self.side)  # a row of the result has 16 elements
        end = channels * self.side * self._cell_blocks
        self._gathered = [self._block(end + row) for row in range(FRACTAL_ROWS)]

    def _block(self, index: int) -> LocalTensor:
        return self._work[index * self.side :]

    def spread(self, src: LocalTensor, blocks: int, src_step: int, block_step: int, lane_step: int) -> None:
        """Fills the cells from blocks that are `src_step` blocks apart. The other steps are in cells."""
        for first, lane in itertools.product(
            range(0, blocks, MAX_REPEATS), range(0, self.side, FRACTAL_ROWS)
        ):
            lanes = range(lane, min(lane + FRACTAL_ROWS, self.side))
            rows = [
                self._block((first * block_step + index * lane_step) * self._cell_blocks + part)
                for index, part in itertools.product(lanes, range(self._cell_blocks))
            ]
            repeat = min(MAX_REPEATS, blocks - first)
            strides = (block_step * self._cell_blocks, src_step) if repeat > 1 else (0, 0)
            source = src[first * src_step * self.side :]
            trans_data_to_5hd(rows, [source] * FRACTAL_ROWS, repeat, *strides, src_high_half=lane > 0)

    def gather(self, dst: LocalTensor, cells: range) -> None:
        """Writes one block of `dst`, with an element from each of these cells."""
        for lane in range(0, self.side, FRACTAL_ROWS):
            taken = itertools.islice(itertools.cycle(cells[lane:]), FRACTAL_ROWS)
            pipe_barrier(Pipe.V)
            rows = [self._block(cell * self._cell_blocks) for cell in taken]
            trans_data_to_5hd(self._gathered, rows, dst_high_half=lane > 0)
        pipe_barrier(Pipe.V)
        data_copy(dst, self._gathered[0], self.side)


@composite("Transpose")
def transpose_images(
    dst: LocalTensor,
    src: LocalTensor,
    work: LocalTensor,
    to_nhwc: bool,
    images: int,
    channels: int,
    pixels: int,
) -> None:
    require_call("Transpose between NCHW and NHWC")
    dtype = expect_alike_in_ub("Transpose", dst=dst, src=src)
    expect_between(0, _LONGEST_AXIS, c_size=channels)
    side, size_bytes = per_block(dtype), images * channels * pixels * dtype.itemsize
    if not size_bytes:
        return
    if pixels % side or pixels > _LONGEST_AXIS:
        raise KernelError(
            Message(
                "Transpose needs planes of whole blocks: make hSize * wSize a multiple of {count}, "
                "below 4,096",
                count=side,
            )
        )
    forbid_overlap("Transpose", dst=(dst, size_bytes), src=(src, size_bytes))
    _check_scratch(work, channels + 2 if to_nhwc else 2 * channels + 1, max(side, FRACTAL_ROWS))
    current_core().recorder.note(OWN_SEQUENCES_NOTE)
    cells = _Cells(work.reinterpret_cast(dtype), channels)
    for image, first in itertools.product(range(images), range(0, pixels, side)):
        nchw_start, nhwc_start = image * channels * pixels + first, (image * pixels + first) * channels
        if to_nhwc:
            cells.spread(src[nchw_start:], channels, pixels // side, block_step=1, lane_step=channels)
            for block in range(channels):
                cells.gather(dst[nhwc_start + block * side :], range(block * side, (block + 1) * side))
        else:
            cells.spread(src[nhwc_start:], channels, 1, block_step=side, lane_step=1)
            for channel in range(channels):
                cells.gather(dst[nchw_start + channel * pixels :], range(channel, channels * side, channels))


def _check_scratch(work: LocalTensor, matrices: int, rows: int) -> None:
    """The reference asks for so many matrices, of which each row is a block."""
    needed_bytes = matrices * rows * BLOCK_BYTES
    if work.size_bytes < needed_bytes:
        message = Message(
            "{call} needs {needed_bytes} B of scratch buffer, and has {size_bytes}. "
            "On the chip it writes past its end.",
            call="Transpose",
            needed_bytes=needed_bytes,
            size_bytes=work.size_bytes,
        )
        advice = Message("Give it {needed_bytes} B.", needed_bytes=needed_bytes)
        current_core().report("scratch-too-small", message, advice, "Transpose")
