"""`LoadData` in 3-D: an image in L1, unfolded into a matrix in L0A or L0B, and the registers that steer it.

The image is planes of 32 B of channels. Channels that are left over make a last, narrower plane. The matrix
has a row for each place of the filter, and a column for each plane, tap of the filter and channel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.base.spelling import call_name, field_name
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    FRACTAL_BYTES,
    FRACTAL_ROWS,
    Memory,
    Pipe,
    ceil_div,
    round_up,
)
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand, Stretches
from aicprof.profiler.ops.copies import U16, Paths, path_of
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, Number, int4, per_block, uint8
from aicprof.profiler.recording.flows import Flow, ScalarArgument
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.state.cube_registers import FeatureMap, LoadRepeat
from aicprof.profiler.recording.tensors import LocalTensor, Position, expect_between, expect_one_type

FROM_L1: Paths = {(Memory.L1, Memory.L0A): Pipe.MTE1, (Memory.L1, Memory.L0B): Pipe.MTE1}
TRANSPOSING_LOAD = call_name("load_data_with_transpose")
_LOAD_OF_IMAGE = Message("LoadData of an image")
_MOST_SIDE, _MOST_STRIDE, _MOST_FILTER = 32767, 63, 511
_LEAST_BOUNDARY_BYTES = 1024
_FEWEST_CHANNELS, _NARROW_PLANE_BYTES = 4, (4, 8, 16)
_PADDING, _UNUSED = -1, -2  # in place of an address


class LoadData3DParams(Struct, frozen=True):
    """`m_extension` rows and `k_extension` columns are taken. `pad_list` is left, right, top and bottom."""

    l1_h: int
    l1_w: int
    channel_size: int
    k_extension: int
    m_extension: int
    k_start_pt: int = 0
    m_start_pt: int = 0
    stride_w: int = 1
    stride_h: int = 1
    filter_w: int = 1
    filter_h: int = 1
    dilation_filter_w: int = 1
    dilation_filter_h: int = 1
    en_transpose: bool = False
    pad_value: Number = 0
    pad_list: tuple[int, int, int, int] = (0, 0, 0, 0)


class _Settings(NamedTuple):
    """What the registers hold for one load. `ring` is L1 up to the boundary, if there is one."""

    image: FeatureMap
    padding: bytes | None
    repeat: LoadRepeat
    ring: LocalTensor | None


def set_feature_map(height: int, width: int, pad_list: Sequence[int], is_right: bool = False) -> None:
    expect_between(0, _MOST_SIDE, l1_h=height, l1_w=width)
    current_core().registers.cube.feature_maps[is_right] = FeatureMap(height, width, tuple(pad_list))


def set_padding(value: np.generic) -> None:
    """The register has 32 bits. Its low half holds an element of 16 bits, or one of 8 bits twice."""
    word = value.tobytes()
    current_core().registers.cube.load_padding = (word * 2 if len(word) == 1 else word).ljust(4, b"\0")[:4]


def set_repeat(stride: int, times: int, mode: int) -> None:
    expect_between(0, 1, repeat_mode=mode)
    current_core().registers.cube.load_repeat = LoadRepeat(stride, times, along_k=mode == 1)


def set_boundary(size_bytes: int) -> None:
    """A load that reaches this address of L1 goes on from address 0. With 0, there is no boundary."""
    if size_bytes:
        expect_between(
            _LEAST_BOUNDARY_BYTES, current_core().chip.memories.l1.size_bytes, boundary_value=size_bytes
        )
    current_core().registers.cube.load_boundary = size_bytes


def load_image(
    dst: LocalTensor,
    src: LocalTensor,
    params: LoadData3DParams,
    sets_image: bool = True,
    sets_padding: bool = True,
    reads_right: bool = False,
) -> None:
    """The image's size and the padding value come from the registers. The call may first set those."""
    registers = current_core().registers.cube
    if sets_image:
        set_feature_map(params.l1_h, params.l1_w, params.pad_list)
    if sets_padding:
        set_padding((uint8 if src.dtype == int4 else src.dtype).type(params.pad_value))
    if reads_right not in registers.feature_maps:
        raise KernelError(Message("this LoadData has no image: call SetFmatrix first"))
    ring = LocalTensor(Position.A1, 0, registers.load_boundary, uint8) if registers.load_boundary else None
    image = registers.feature_maps[reads_right]
    issue(_unfold, dst, src, params, _Settings(image, registers.load_padding, registers.load_repeat, ring))


def _unfold(dst: LocalTensor, src: LocalTensor, params: LoadData3DParams, settings: _Settings) -> Plan | None:
    """Into L0B the matrix is B, and is always transposed. Repeats are parts of one matrix."""
    path, pipe = path_of(_LOAD_OF_IMAGE, dst, src, FROM_L1)
    dtype = expect_one_type("LoadData", dst=dst.dtype, src=src.dtype)
    image, repeat = settings.image, settings.repeat
    sizes = params.m_extension, params.k_extension, params.channel_size, params.filter_w, params.filter_h
    if 0 in (*sizes, image.height, image.width, repeat.times):
        return None
    width, to_b = per_block(dtype), dst.memory is Memory.L0B
    transposes = to_b or params.en_transpose
    if transposes and dtype.itemsize < 2:
        raise KernelError(
            Message("LoadData transposes only 16-bit and 32-bit images: use {call}", call=TRANSPOSING_LOAD)
        )
    addresses, piece_bytes = _addresses(params, image, repeat, dtype)
    if settings.padding is None and (addresses == _PADDING).any():
        message = Message("LoadData pads this image, but no call has set the value to pad with.")
        advice = Message("Call SetLoadDataPaddingValue first.")
        current_core().report("invalid-argument", message, advice, "SetLoadDataPaddingValue")

    rows, columns = len(addresses), addresses.shape[1] * piece_bytes // BLOCK_BYTES
    # Transposed, its columns become rows, and those fill whole fractals.
    tall = round_up(columns * width, FRACTAL_ROWS)
    spare_rows = round_up(params.m_extension, FRACTAL_ROWS) - round_up(params.m_extension, width)
    deep = rows - spare_rows if to_b else rows
    if transposes:
        target = dst.operand("dst", tall * deep * dtype.itemsize)
    else:
        addresses = addresses.reshape(-1, FRACTAL_ROWS, columns, BLOCK_BYTES // piece_bytes).swapaxes(1, 2)
        target = dst.operand("dst", rows * columns * BLOCK_BYTES)
    parts, picks = _sources(src, settings.ring, addresses, piece_bytes)
    pieces = [tensor.data[: operand.span].reshape(-1, piece_bytes) for tensor, operand in parts]
    into, outside, bits = dst.data[: target.span], np.nonzero(addresses < 0), f"u{dtype.itemsize}"
    word = (settings.padding or bytes(4))[: max(2, dtype.itemsize)]
    padding = np.resize(np.frombuffer(word, np.uint8), piece_bytes)

    def unfolded(sources: Sequence[Array], padding: Array | int) -> Array:
        taken = (sources[0] if len(sources) == 1 else np.concatenate(sources)).take(picks, axis=0)
        taken[outside] = padding
        if transposes:
            matrix = np.zeros((tall, deep), bits)
            matrix[: columns * width] = taken.reshape(rows, -1).view(bits)[:deep].T
            fractals = matrix.reshape(-1, FRACTAL_ROWS, deep // width, width)
            taken = fractals.transpose((2, 0, 1, 3) if to_b else (0, 2, 1, 3))
        return taken.ravel().view(np.uint8)

    def rule(_: ScalarArgument, *sources: Array) -> Array:
        return unfolded(sources, 0)

    operands = (target, *(operand for _, operand in parts))
    read = tuple(tensor.cells(part) for (tensor, _), part in zip(parts, pieces, strict=True))
    return Plan(
        Form(Kind.COPY, "LoadData", pipe, operands, repeats=target.span // FRACTAL_BYTES, path=path),
        lambda _: np.copyto(into, unfolded(pieces, padding)),
        [Flow(dst.cells(into), read, rule)],
    )


def _sources(
    src: LocalTensor, ring: LocalTensor | None, addresses: Array, piece_bytes: int
) -> tuple[list[tuple[LocalTensor, Operand]], Array]:
    """The parts of L1 that a load reads, and the index of each address among their pieces, end to end.

    There are two parts where the load goes past the boundary.
    """
    room_bytes = ring.size_bytes - src.address if ring else int(addresses.max(initial=0)) + 1
    if room_bytes <= 0:
        raise KernelError(
            Message("src starts beyond the boundary that SetLoadDataBoundary set: raise it, or set it to 0")
        )
    wraps = addresses >= room_bytes
    parts = [(src, _operand(src, addresses[~wraps & (addresses >= 0)], piece_bytes))]
    if ring and wraps.any():
        parts.append((ring, _operand(ring, addresses[wraps] - room_bytes, piece_bytes)))
        addresses = np.where(wraps, addresses - room_bytes + parts[0][1].span, addresses)
    return parts, addresses.clip(0) // piece_bytes


def _operand(tensor: LocalTensor, addresses: Array, piece_bytes: int) -> Operand:
    """An operand that touches only these pieces, as other parts of the image may be on their way to L1."""
    is_read = np.bincount(addresses // piece_bytes, minlength=1) > 0
    edges = np.flatnonzero(np.diff(is_read, prepend=False, append=False)) * piece_bytes
    runs = tuple(Stretches(start, end - start, 1, 0) for start, end in edges.reshape(-1, 2).tolist())
    read_bytes = max(1, int(is_read.sum())) * piece_bytes
    return replace(tensor.operand("src", read_bytes, span=len(is_read) * piece_bytes), pieces=runs)


def _addresses(
    params: LoadData3DParams, image: FeatureMap, repeat: LoadRepeat, dtype: DType
) -> tuple[Array, int]:
    """Where each piece of the matrix lies in the image, and its size: that of a pixel of the last plane."""
    width = per_block(dtype)
    planes, piece_bytes = _planes(params.channel_size, width)
    _check_window(params, width)
    left, right, top, _ = image.pad_list
    dilated_w = params.dilation_filter_w * (params.filter_w - 1) + 1
    # The stride may be 0, which leaves the filter in one place.
    places_across = (left + image.width + right - dilated_w) // max(1, params.stride_w) + 1
    expect_between(1, U16, places_across=places_across)

    per_block_pieces, taps = BLOCK_BYTES // piece_bytes, params.filter_h * params.filter_w
    row = np.arange(round_up(params.m_extension, FRACTAL_ROWS))
    block = params.k_start_pt // width + np.arange(ceil_div(params.k_extension, width))
    is_asked_for, steps = row < params.m_extension, np.arange(repeat.times) * repeat.stride
    if repeat.along_k:
        block = np.add.outer(steps, block).ravel()
    else:
        row, is_asked_for = (
            np.add.outer(steps * FRACTAL_ROWS, row).ravel(),
            np.tile(is_asked_for, repeat.times),
        )
    piece = np.add.outer(block * per_block_pieces, np.arange(per_block_pieces)).ravel()

    narrow_tap = piece - planes * taps * per_block_pieces  # negative within the whole planes
    is_whole = narrow_tap < 0
    plane = np.where(is_whole, piece // per_block_pieces // taps, planes)
    tap_y, tap_x = np.divmod(
        np.where(is_whole, piece // per_block_pieces % taps, narrow_tap), params.filter_w
    )
    place_y, place_x = np.divmod(params.m_start_pt + row[:, None], places_across)
    y = place_y * params.stride_h - top + tap_y * params.dilation_filter_h
    x = place_x * params.stride_w - left + tap_x * params.dilation_filter_w
    pixel = y * image.width + x
    in_plane = np.where(
        is_whole, pixel * BLOCK_BYTES + piece % per_block_pieces * piece_bytes, pixel * piece_bytes
    )
    addresses = plane * image.height * image.width * BLOCK_BYTES + in_plane

    is_inside = (y >= 0) & (y < image.height) & (x >= 0) & (x < image.width)
    is_used = is_asked_for[:, None] & (narrow_tap < (taps if piece_bytes < BLOCK_BYTES else 0))
    outside = np.where(is_used & any(image.pad_list), _PADDING, _UNUSED)
    return np.where(is_used & is_inside, addresses, outside), piece_bytes


def _planes(channels: int, width: int) -> tuple[int, int]:
    """The number of whole planes, and the bytes of a pixel in the last plane."""
    planes, left_over = divmod(channels, width)
    narrow = [size_bytes * width // BLOCK_BYTES for size_bytes in _NARROW_PLANE_BYTES]
    allowed = [0, *(count for count in narrow if count >= _FEWEST_CHANNELS)]
    if left_over not in allowed:
        raise KernelError(
            Message(
                "{field} is {value}: make it a multiple of {width}, plus one of {remainders}",
                field=field_name("channel_size"),
                value=channels,
                width=width,
                remainders=listed(map(str, allowed)),
            )
        )
    return planes, left_over * BLOCK_BYTES // width or BLOCK_BYTES


def _check_window(params: LoadData3DParams, width: int) -> None:
    expect_between(0, _MOST_STRIDE, stride_w=params.stride_w, stride_h=params.stride_h)
    expect_between(1, _MOST_FILTER, filter_w=params.filter_w, filter_h=params.filter_h)
    expect_between(0, _MOST_SIDE, m_start_pt=params.m_start_pt)
    if params.k_start_pt % width:
        raise KernelError(
            Message(
                "{field} is {value}: make it a multiple of {unit}",
                field=field_name("k_start_pt"),
                value=params.k_start_pt,
                unit=width,
            )
        )
