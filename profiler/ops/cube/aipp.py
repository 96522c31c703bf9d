"""`LoadImageToLocal`: a part of a picture from global memory to L1, prepared on the way (AIPP)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.ops.copies import End, issue_copy, path_of, rows_of
from aicprof.profiler.ops.flags import pipe_barrier
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, half, int8, uint8
from aicprof.profiler.recording.flows import Flow, ScalarArgument
from aicprof.profiler.recording.issuing import parts_of
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor, expect_between

_OP = "LoadImageToLocal"
_MOST_PIXELS, _MOST_PADDING, _FEW_CHANNELS = 4095, 32, 4
_CONSTANT, _EDGE, _BLOCK, _MIRROR = range(4)  # the modes of padding


class Preparation(NamedTuple):
    """`order` is the byte of a pixel, or of a pair of U and V, that each channel of the result comes from."""

    pixel_bytes: int
    order: tuple[int, ...]
    is_one_line: bool
    padding_mode: int
    padding: tuple[np.generic, ...]
    mean: tuple[int, ...]
    least: tuple[np.generic, ...]
    factor: tuple[np.generic, ...]
    has_few_channels: bool
    channel_padding: np.generic


class Crop(NamedTuple):
    """The part of the picture that is taken, and the pixels that are added on each side."""

    width: int
    height: int
    x: int
    y: int
    picture_width: int
    top: int
    bottom: int
    left: int
    right: int


def set_picture(picture: GlobalTensor, *fields: object) -> None:
    """`fields` are those of a `Preparation`."""
    current_core().registers.cube.aipp = Preparation._make(fields), picture.reinterpret_cast(uint8), None


def set_chroma(pairs: GlobalTensor) -> None:
    """The second plane of a picture in YUV420SP, which has a pair of U and V for every 2 × 2 pixels."""
    registers = current_core().registers.cube
    preparation, picture, _ = registers.aipp
    registers.aipp = preparation, picture, pairs.reinterpret_cast(uint8)


def load_image_to_local(dst: LocalTensor, fields: Sequence[int]) -> None:
    """`fields` are those of a `Crop`. Each plane of the picture is an instruction."""
    core, crop = current_core(), Crop._make(fields)
    if core.registers.cube.aipp is None:
        raise KernelError(Message("LoadImageToLocal has no picture: call SetAippFunctions first"))
    preparation, picture, pairs = core.registers.cube.aipp
    if preparation.is_one_line:
        crop = crop._replace(height=1)
    _check(dst, crop, preparation, picture, pairs)
    core.recorder.note(
        Message("LoadImageToLocal is timed as a plain copy of what it reads, which is assumed.")
    )
    first_pixel = crop.y * crop.picture_width + crop.x
    issue_copy(
        _plane, dst, picture[first_pixel * preparation.pixel_bytes :], crop, preparation, 0, pairs is None
    )
    if pairs is not None:
        with parts_of(_OP):
            pipe_barrier(Pipe.MTE2)
        issue_copy(
            _plane, dst, pairs[crop.y // 2 * crop.picture_width + crop.x :], crop, preparation, 1, False
        )


def _check(
    dst: LocalTensor, crop: Crop, preparation: Preparation, picture: GlobalTensor, pairs: GlobalTensor | None
) -> None:
    if dst.dtype not in (int8, half) or dst.dtype != preparation.channel_padding.dtype:
        raise KernelError(
            Message("LoadImageToLocal writes int8_t or half: give dst and AippParams one of those")
        )
    expect_between(2, _MOST_PIXELS, horiz_size=crop.width, src_horiz_size=crop.picture_width)
    expect_between(1 if preparation.is_one_line else 2, _MOST_PIXELS, vert_size=crop.height)
    expect_between(0, _MOST_PIXELS, horiz_start_pos=crop.x, vert_start_pos=crop.y)
    expect_between(_CONSTANT, _MIRROR, padding_mode=preparation.padding_mode)
    most_across = most_down = _MOST_PADDING
    if preparation.padding_mode == _CONSTANT:
        most_down = 0
    elif preparation.padding_mode != _EDGE:
        most_across, most_down = min(most_across, crop.width), min(most_down, crop.height)
    expect_between(0, most_across, left_pad_size=crop.left, right_pad_size=crop.right)
    expect_between(0, most_down, top_pad_size=crop.top, bot_pad_size=crop.bottom)
    even = [crop.x] if pairs is None else [crop.x, crop.y, crop.picture_width, picture.offset, pairs.offset]
    if any(number % 2 for number in even) or (preparation.pixel_bytes == 4 and picture.offset % 4):
        message = Message("LoadImageToLocal has a start, a width or an address that this format cannot take.")
        advice = Message("Make them even, and align a picture in XRGB8888 to 4 B.")
        current_core().report("invalid-argument", message, advice, _OP)


def _padded(size: int, before: int, after: int, mode: int) -> Array:
    """For each pixel along one axis of the result, the pixel of the crop that it shows."""
    pixels = np.arange(size)
    if mode == _BLOCK:
        return np.concatenate([pixels[:before], pixels, pixels[size - after :]])
    return np.pad(pixels, (before, after), "symmetric" if mode == _MIRROR else "edge")


def _plane(
    dst: LocalTensor,
    dtype: DType,
    src: End,
    _: DType,
    crop: Crop,
    preparation: Preparation,
    first_channel: int,
    is_only_plane: bool,
) -> Plan:
    """The first plane also writes all that no plane holds."""
    path, pipe = path_of(_OP, dst, src, {(Memory.GM, Memory.L1): Pipe.MTE2})
    y = _padded(crop.height, crop.top, crop.bottom, preparation.padding_mode)[:, None, None]
    x = _padded(crop.width, crop.left, crop.right, preparation.padding_mode)[:, None]
    if first_channel:
        y, byte = y // 2, x // 2 * 2 + preparation.order
    else:
        byte = x * preparation.pixel_bytes + (preparation.order if is_only_plane else 0)
    source = src.operand(
        "src", int(byte.max()) + 1, int(y.max()) + 1, crop.picture_width * preparation.pixel_bytes
    )
    shape = len(y), len(x), _FEW_CHANNELS if preparation.has_few_channels else BLOCK_BYTES // dtype.itemsize
    target = dst.operand("dst", int(np.prod(shape)) * dtype.itemsize)
    pixels, src_rows = dst.elements[: np.prod(shape)].reshape(shape), rows_of(src, source)
    channels = slice(first_channel, first_channel + byte.shape[1])
    mean, least, factor = (
        np.array(values[channels], np.float32)
        for values in (preparation.mean, preparation.least, preparation.factor)
    )
    is_constant = np.zeros(len(x), bool)
    if preparation.padding_mode == _CONSTANT:
        is_constant[: crop.left] = is_constant[crop.left + crop.width :] = True

    def compute(offset: int) -> None:
        if not first_channel:
            pixels[...] = preparation.channel_padding
        centred = src_rows(offset)[y, byte] - mean
        pixels[..., channels] = (centred - least) * factor if dtype == half else centred.clip(-128, 127)
        pixels[:, is_constant, :_FEW_CHANNELS] = preparation.padding

    def rule(_: ScalarArgument, in_rows: Array, *in_pixels: Array) -> Array:
        unwritten = in_pixels[0] != 0 if in_pixels else np.zeros(shape, bool)
        unwritten[..., channels] = (in_rows[y, byte] != 0) & ~is_constant[:, None]
        return np.asarray(unwritten)

    read = (src.rows(source), dst.cells(pixels)) if first_channel else (src.rows(source),)
    form = Form(Kind.COPY, _OP, pipe, (target, source), repeats=source.repeats, path=path)
    return Plan(form, compute, [Flow(dst.cells(pixels), read, rule)])
