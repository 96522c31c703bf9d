"""How Fixpipe converts or scales the elements that it takes out of L0C."""

import functools
from enum import StrEnum

import numpy as np

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import field_name
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, DType, bfloat16, float32, half, int8, int16, int32, uint8


class QuantMode(StrEnum):
    """Those that start with V take a scale for each column."""

    NoQuant, F322F16, F322BF16 = "NoQuant", "F322F16", "F322BF16"
    DEQF16, VDEQF16 = "DEQF16", "VDEQF16"
    QF322B8_PRE, VQF322B8_PRE = "QF322B8_PRE", "VQF322B8_PRE"
    REQ8, VREQ8 = "REQ8", "VREQ8"
    SHIFTS322S16, VSHIFTS322S16 = "SHIFTS322S16", "VSHIFTS322S16"


_COPIES = [(float32, float32), (int32, int32)]
CASTS = [(float32, half), (float32, bfloat16), *_COPIES]
# The types of the source and of the result that each mode takes.
_TYPES: dict[QuantMode | None, list[tuple[DType, DType]]] = {
    None: CASTS,
    QuantMode.NoQuant: _COPIES,
    QuantMode.F322F16: [(float32, half)],
    QuantMode.F322BF16: [(float32, bfloat16)],
    QuantMode.DEQF16: [(int32, half)],
    QuantMode.VDEQF16: [(int32, half)],
    QuantMode.QF322B8_PRE: [(float32, int8), (float32, uint8)],
    QuantMode.VQF322B8_PRE: [(float32, int8), (float32, uint8)],
    QuantMode.REQ8: [(int32, int8), (int32, uint8)],
    QuantMode.VREQ8: [(int32, int8), (int32, uint8)],
    QuantMode.SHIFTS322S16: [(int32, int16)],
    QuantMode.VSHIFTS322S16: [(int32, int16)],
}
BY_COLUMN = (QuantMode.VDEQF16, QuantMode.VQF322B8_PRE, QuantMode.VREQ8, QuantMode.VSHIFTS322S16)
BY_ONE_SCALE = (QuantMode.DEQF16, QuantMode.QF322B8_PRE, QuantMode.REQ8, QuantMode.SHIFTS322S16)
_SCALE_BITS = 0xFFFFE000


def check_types(src_type: DType, dst_type: DType, mode: QuantMode | None) -> None:
    if mode not in _TYPES:
        raise InputError(
            Message("Fixpipe in the mode {mode} is not modelled: the reference does not list it", mode=mode)
        )
    if (src_type, dst_type) in _TYPES[mode]:
        return
    choices = [Message("{src_type} as {dst_type}", src_type=src, dst_type=dst) for src, dst in _TYPES[mode]]
    raise KernelError(
        Message(
            "Fixpipe from {src_type} to {dst_type} is not supported with {field} {mode}, which writes "
            "{choices}: give the mode for these types",
            src_type=src_type,
            dst_type=dst_type,
            field=field_name("quant_pre"),
            mode=mode,
            choices=functools.reduce(_either, choices),
        )
    )


def _either(first: Message, second: Message) -> Message:
    return Message("{first} or {second}", first=first, second=second)


def check_scales(words: Array) -> None:
    sizes = np.abs(_scales(words))
    if not (np.isfinite(sizes) & ((sizes == 0) | (sizes >= np.finfo(float32).tiny))).all():
        message = Message(
            "A scale of this Fixpipe is infinite, NaN or subnormal, which the chip does not take."
        )
        advice = Message("Give the bits of a normal float in the low 32 bits of each scale.")
        current_core().report("invalid-argument", message, advice, "Fixpipe")


def _scales(words: Array) -> Array:
    return (words & _SCALE_BITS).astype(np.uint32).view(np.float32)


def quantised(matrix: Array, words: Array, dtype: DType) -> Array:
    """The matrix, scaled into the range of `dtype` by one word for all columns, or by one for each.

    A word holds a float's top 19 bits as the scale, a shift less 1 at bit 32 that bit 36 turns on, a
    9-bit offset at bit 37, and at bit 46 whether the result has a sign.
    """
    fields = words.astype(np.int64)
    is_shifted = (fields >> 36 & 1 == 1) | (dtype == int16)
    if matrix.dtype == int32 and is_shifted.any():
        shift = (fields >> 32 & 15) + 1
        matrix = np.where(is_shifted, np.clip(matrix >> shift, -(2**15), 2**15 - 1), matrix)
    if dtype == int16:  # which is always shifted, and not scaled
        return matrix
    scaled: Array = matrix.astype(np.float32) * _scales(words)
    if dtype == half:
        return np.clip(scaled, np.finfo(half).min, np.finfo(half).max)
    offset = ((fields >> 37 & 0x1FF) ^ 0x100) - 0x100  # with its sign extended
    lowest = np.where(fields >> 46 & 1, -128, 0)
    rounded = np.rint(np.clip(scaled, -256, 255)).astype(np.int64)
    saturated: Array = np.clip(rounded + offset, lowest, lowest + 255)
    return saturated
