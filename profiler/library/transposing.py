"""`Transpose` with a tiling, and `TransData`. Both are made of transpositions of 16 × 16 tiles.

In NZ, a matrix lies in *strips* of 16 columns, one strip after the other.
"""

import itertools
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.library.chains import OWN_SEQUENCES_NOTE, OperationChain
from aicprof.profiler.library.constraints import ScratchNeed, check_bound, check_call, expect_whole_blocks
from aicprof.profiler.library.matrices import scratch_of, usable_scratch
from aicprof.profiler.library.pages import SizeRule
from aicprof.profiler.model.hardware import FRACTAL_ROWS, MAX_REPEATS, REPEAT_BLOCKS, Pipe, ceil_div, round_up
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.ops.vector import moves
from aicprof.profiler.ops.vector.shuffles import trans_data_to_5hd
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import float32, half, per_block
from aicprof.profiler.recording.issuing import composite
from aicprof.profiler.recording.tensors import LocalTensor, expect_alike_in_ub

_SIDE = FRACTAL_ROWS
_TILE = _SIDE * _SIDE


class _TileRows(NamedTuple):
    """Where the rows of a tile start in a tensor, and how many elements further on the next tile lies."""

    tensor: LocalTensor
    starts: Sequence[int]
    step: int


def _even_rows(tensor: LocalTensor, start: int, pitch: int, step: int) -> _TileRows:
    return _TileRows(tensor, range(start, start + _SIDE * pitch, pitch), step)


def _as_floats(tensor: LocalTensor) -> LocalTensor:
    """The same bytes, in a type that every instruction here takes."""
    return tensor.reinterpret_cast(half if tensor.dtype.itemsize == 2 else float32)


def _turn_blocks(dst: _TileRows, src: _TileRows, repeats: int, first_column: int = 0) -> None:
    """Transposes one block of each row of `src`. That is a tile, or half of one of 32-bit elements."""
    block = per_block(src.tensor.dtype)
    dst_rows = dst.starts[first_column : first_column + block]
    dst_starts = [row + part for row in dst_rows for part in range(0, _SIDE, block)]
    for first in range(0, repeats, MAX_REPEATS):
        count = min(MAX_REPEATS, repeats - first)
        strides = (dst.step // block, src.step // block) if count > 1 else (0, 0)
        into = [dst.tensor[first * dst.step + start :] for start in dst_starts]
        rows = [src.tensor[first * src.step + start + first_column :] for start in src.starts]
        trans_data_to_5hd(into, rows, count, *strides)


def _turn_tiles(dst: _TileRows, src: _TileRows, tiles: int) -> None:
    for first_column in range(0, _SIDE, per_block(src.tensor.dtype)):
        _turn_blocks(dst, src, tiles, first_column)


@composite("Transpose")
def transpose_matrix(dst: LocalTensor, src: LocalTensor, rows: int, columns: int) -> None:
    """TRANSPOSE_ND2ND_ONLY. As on the chip, rows past the last whole 16 are left out."""
    block = per_block(expect_alike_in_ub("Transpose", dst=dst, src=src))
    check_call("Transpose", {"dst": (dst, rows * columns)}, {"src": (src, rows * columns)}, H=rows, W=columns)
    expect_whole_blocks(columns, src.dtype)
    current_core().recorder.note(OWN_SEQUENCES_NOTE)
    for first in range(0, rows - _SIDE + 1, _SIDE):
        into = _even_rows(_as_floats(dst), first, rows, block * rows)
        _turn_blocks(into, _even_rows(_as_floats(src), first * columns, columns, block), columns // block)
    pipe_barrier(Pipe.V)


class HeadsLayout(StrEnum):
    """What `rearrange_heads` makes of a source in NZ. S is the rows, and N the heads."""

    HEADS_TO_ROWS = "TRANSPOSE_NZ2ND_0213"  # [N, S, width] to [S, N, width]
    HEADS_TO_ROWS_IN_NZ = "TRANSPOSE_NZ2NZ_0213"
    SPLIT = "TRANSPOSE_NZ2ND_012_WITH_N"  # [S, N × width] to [N, S, width]
    SPLIT_IN_NZ = "TRANSPOSE_NZ2NZ_012_WITH_N"
    JOIN = "TRANSPOSE_NZ2ND_012_WITHOUT_N"  # [N, S, width] to [S, N × width]
    JOIN_IN_NZ = "TRANSPOSE_NZ2NZ_012_WITHOUT_N"


class _ResultStrip(NamedTuple):
    """Up to 16 columns of the result: where they start, their pitch, and the source's column for each."""

    start: int
    pitch: int
    columns: Sequence[int]


def _result_strips(how: HeadsLayout, heads: int, rows: int, width: int) -> Iterator[_ResultStrip]:
    padded, joined = round_up(width, _SIDE), heads * width
    if how in (HeadsLayout.JOIN, HeadsLayout.JOIN_IN_NZ):
        columns = [head * padded + column for head in range(heads) for column in range(width)]
        for first in range(0, joined, _SIDE):
            start, pitch = (
                (first, round_up(joined, _SIDE)) if how is HeadsLayout.JOIN else (first * rows, _SIDE)
            )
            yield _ResultStrip(start, pitch, columns[first : first + _SIDE])
        return
    for head, first in itertools.product(range(heads), range(0, padded, _SIDE)):
        of_heads = range(head * padded + first, head * padded + first + _SIDE)
        of_joined = range(head * width, (head + 1) * width)[first : first + _SIDE]
        match how:
            case HeadsLayout.HEADS_TO_ROWS:
                yield _ResultStrip(head * padded + first, heads * padded, of_heads)
            case HeadsLayout.HEADS_TO_ROWS_IN_NZ:
                yield _ResultStrip(first * heads + head * _SIDE, heads * padded, of_heads)
            case HeadsLayout.SPLIT:
                yield _ResultStrip(head * rows * padded + first, padded, of_joined)
            case _:
                yield _ResultStrip((head * padded + first) * rows, _SIDE, of_joined)


@composite("Transpose")
def rearrange_heads(
    how: HeadsLayout | str,
    dst: LocalTensor,
    src: LocalTensor,
    shape: tuple[int, int, int, int],
    work: LocalTensor | None = None,
) -> None:
    """`shape` is the batches, the heads, the rows, and the width of a head. Both sides pad to whole tiles.

    One transposition turns columns of the source into rows of a scratch tile, and a second turns them back.
    """
    how, (batches, heads, rows, width) = HeadsLayout(how), shape
    itemsize, rows = expect_alike_in_ub("Transpose", dst=dst, src=src).itemsize, round_up(rows, _SIDE)
    strips = [*_result_strips(how, heads, rows, width)]
    swaps = how in (HeadsLayout.HEADS_TO_ROWS, HeadsLayout.HEADS_TO_ROWS_IN_NZ)
    is_joined = how in (HeadsLayout.SPLIT, HeadsLayout.SPLIT_IN_NZ)
    src_size = rows * (round_up(heads * width, _SIDE) if is_joined else heads * round_up(width, _SIDE))
    dst_size = rows * _SIDE * len(strips)
    need = ScratchNeed(work, (1 if swaps else 2) * _TILE * itemsize)
    check_call("Transpose", {"dst": (dst, batches * dst_size)}, {"src": (src, batches * src_size)}, need)
    work, room_bytes = usable_scratch(work, need.least_bytes)
    at_once = max(1, min(rows // _SIDE, room_bytes // (_TILE * itemsize))) if swaps else 1
    dst, src = _as_floats(dst), _as_floats(src)
    turned = scratch_of(work, (at_once if swaps else 2) * _TILE, src.dtype)
    for batch, strip, row in itertools.product(range(batches), strips, range(0, rows, at_once * _SIDE)):
        tiles = min(at_once, (rows - row) // _SIDE)
        if len(strip.columns) < _SIDE:
            OperationChain(_TILE)(moves.duplicate, turned, 0)
        for first in sorted({column - column % _SIDE for column in strip.columns}):
            # Columns that the result does not take go to the second tile.
            starts = [
                _SIDE * strip.columns.index(column)
                if column in strip.columns
                else _TILE + _SIDE * (column - first)
                for column in range(first, first + _SIDE)
            ]
            source = _even_rows(src, batch * src_size + first * rows + row * _SIDE, _SIDE, _TILE)
            _turn_tiles(_TileRows(turned, starts, _TILE), source, tiles)
            pipe_barrier(Pipe.V)
        into = _even_rows(
            dst, batch * dst_size + strip.start + row * strip.pitch, strip.pitch, _SIDE * strip.pitch
        )
        _turn_tiles(into, _even_rows(turned, 0, _SIDE, _TILE), tiles)
        pipe_barrier(Pipe.V)


def heads_to_rows(
    dst: LocalTensor, src: LocalTensor, batches: int, heads: int, rows: int, columns: int
) -> None:
    """From a matrix in NZ for each head, to rows that hold all heads: TRANSPOSE_NZ2ND_0213."""
    rearrange_heads(HeadsLayout.HEADS_TO_ROWS, dst, src, (batches, heads, rows, columns))


class _Volumes(NamedTuple):
    """NCDHW, with H and W as one axis. A *slab* is 16 channels of one image, at one depth."""

    images: int
    channels: int
    depth: int
    pixels: int
    is_fractal: bool

    @property
    def plane(self) -> int:
        return round_up(self.pixels, _SIDE)

    @property
    def slabs(self) -> list[tuple[int, int]]:
        """The depth and the first channel of each slab of an image."""
        return [*itertools.product(range(self.depth), range(0, self.channels, _SIDE))]

    @property
    def pixel_blocks(self) -> int:
        """The blocks from one pixel of a slab to the next, in the format that has 16 channels last."""
        return round_up(self.images, _SIDE) if self.is_fractal else 1

    def slab_start(self, image: int, slab: int) -> int:
        if self.is_fractal:
            return (slab * self.pixels * self.pixel_blocks + image) * _SIDE
        return (image * len(self.slabs) + slab) * self.pixels * _SIDE

    def plane_start(self, image: int, channel: int, depth: int) -> int:
        return ((image * self.channels + channel) * self.depth + depth) * self.plane


@composite("TransData")
def convert_format(
    dst: LocalTensor,
    src: LocalTensor,
    src_format: str,
    dst_format: str,
    shape: Sequence[int],
    work: LocalTensor | None = None,
    other_shape: Sequence[int] | None = None,
) -> None:
    """Between NCDHW, whose `shape` is given, and NDC1HWC0 or FRACTAL_Z_3D, whose `other_shape` must agree."""
    other = dst_format if src_format == "NCDHW" else src_format
    if "NCDHW" not in (src_format, dst_format) or other not in ("NDC1HWC0", "FRACTAL_Z_3D"):
        raise KernelError(
            Message(
                "TransData cannot convert {src} to {dst}: use NCDHW on one side, "
                "and NDC1HWC0 or FRACTAL_Z_3D on the other",
                src=src_format,
                dst=dst_format,
            )
        )
    check_bound(SizeRule("NCDHW.rank", least=5, most=5), len(shape))
    images, channels, depth, height, width = shape
    slab = [depth, ceil_div(channels, _SIDE), height, width]
    expected = (
        [images, *slab, _SIDE] if other == "NDC1HWC0" else [*slab, ceil_div(images, _SIDE), _SIDE, _SIDE]
    )
    if other_shape is not None and [*other_shape] != expected:
        raise KernelError(
            Message(
                "TransData has a shape of {given} in {format}: make it {expected}",
                given=[*other_shape],
                format=other,
                expected=expected,
            )
        )
    volumes = _Volumes(images, channels, depth, height * width, other == "FRACTAL_Z_3D")
    stored_images = volumes.pixel_blocks if volumes.is_fractal else images
    sizes = {
        "NCDHW": volumes.plane_start(images, 0, 0),
        other: stored_images * len(volumes.slabs) * volumes.pixels * _SIDE,
    }
    image_size = len(volumes.slabs) * volumes.plane * _SIDE
    expect_alike_in_ub("TransData", dst=dst, src=src)
    need = ScratchNeed(work, image_size * volumes.pixel_blocks * half.itemsize)
    check_call("TransData", {"dst": (dst, sizes[dst_format])}, {"src": (src, sizes[src_format])}, need)
    dst, src, turned = _as_floats(dst), _as_floats(src), scratch_of(work, image_size, half)
    if src_format == "NCDHW":
        if stored_images > images:
            OperationChain(sizes[dst_format])(moves.duplicate, dst, 0)
        for image in range(images):
            _channels_last(dst, src, turned, volumes, image)
    else:
        if volumes.plane > volumes.pixels:
            OperationChain(image_size)(moves.duplicate, turned, 0)
        for image in range(images):
            _pixels_last(dst, src, turned, volumes, image)


def _channels_last(
    dst: LocalTensor, src: LocalTensor, turned: LocalTensor, volumes: _Volumes, image: int
) -> None:
    slab_size, last = volumes.plane * _SIDE, volumes.channels - 1
    for slab, (depth, first) in enumerate(volumes.slabs):
        # The last channel stands in for those that are missing, which are then cleared.
        planes = [volumes.plane_start(image, min(first + row, last), depth) for row in range(_SIDE)]
        into = _even_rows(turned, slab * slab_size, _SIDE, _TILE)
        _turn_tiles(into, _TileRows(src, planes, _SIDE), volumes.plane // _SIDE)
        if (present := volumes.channels - first) < _SIDE:
            pipe_barrier(Pipe.V)
            word = sum((2**_SIDE - 2**present) << shift for shift in range(0, 64, _SIDE))
            moves.duplicate(
                turned[slab * slab_size :], 0, mask=(word, word), repeat=volumes.plane // REPEAT_BLOCKS
            )
    pipe_barrier(Pipe.V)
    for slab in range(len(volumes.slabs)):
        data_copy(
            dst[volumes.slab_start(image, slab) :], turned[slab * slab_size :], _pixel_copy(volumes, True)
        )
    pipe_barrier(Pipe.V)


def _pixels_last(
    dst: LocalTensor, src: LocalTensor, turned: LocalTensor, volumes: _Volumes, image: int
) -> None:
    slab_size, tiles = volumes.plane * _SIDE, ceil_div(volumes.pixels, _SIDE)
    for slab in range(len(volumes.slabs)):
        data_copy(
            turned[slab * slab_size :], src[volumes.slab_start(image, slab) :], _pixel_copy(volumes, False)
        )
    pipe_barrier(Pipe.V)
    for slab, (depth, first) in enumerate(volumes.slabs):
        planes = [
            volumes.plane_start(image, channel, depth) for channel in range(first, volumes.channels)[:_SIDE]
        ]
        own = _even_rows(turned, slab * slab_size, _SIDE, _TILE)
        if len(planes) == _SIDE:
            _turn_tiles(_TileRows(dst, planes, _SIDE), own, tiles)
            continue
        _turn_tiles(own, own, tiles)
        pipe_barrier(Pipe.V)
        for start, row in zip(planes, own.starts, strict=False):
            data_copy(dst[start:], turned[row:], DataCopyParams(tiles, 1, _SIDE - 1, 0))
    pipe_barrier(Pipe.V)


def _pixel_copy(volumes: _Volumes, outwards: bool) -> DataCopyParams:
    """The copy of a slab's pixels from the scratch buffer, or to it."""
    if not volumes.is_fractal:
        return DataCopyParams(1, volumes.pixels)
    gap = volumes.pixel_blocks - 1
    return (
        DataCopyParams(volumes.pixels, 1, 0, gap) if outwards else DataCopyParams(volumes.pixels, 1, gap, 0)
    )
