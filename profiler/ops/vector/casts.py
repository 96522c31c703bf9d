"""`Cast`, with the chip's rounding modes. saturation.py has the rules for what a type cannot hold."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Any

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.repeats import Mask, Repeats, UnaryRepeatParams, Walk, lane_by_lane, widest
from aicprof.profiler.ops.vector.saturation import is_saturating, saturated
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import (
    NAMES,
    Array,
    DType,
    float32,
    half,
    int4,
    int8,
    int32,
    pack_int4,
    unpack_int4,
)
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.state.vector_registers import DeqForm, DeqScale
from aicprof.profiler.recording.tensors import LocalTensor, expect_in


class RoundMode(StrEnum):
    CAST_NONE = "CAST_NONE"
    CAST_RINT = "CAST_RINT"
    CAST_FLOOR = "CAST_FLOOR"
    CAST_CEIL = "CAST_CEIL"
    CAST_ROUND = "CAST_ROUND"
    CAST_TRUNC = "CAST_TRUNC"
    CAST_ODD = "CAST_ODD"


_TO_WHOLE: dict[RoundMode, Callable[[Array], Array]] = {
    RoundMode.CAST_RINT: np.rint,
    RoundMode.CAST_FLOOR: np.floor,
    RoundMode.CAST_CEIL: np.ceil,
    RoundMode.CAST_ROUND: lambda x: np.trunc(x + np.copysign(0.5, x)),
    RoundMode.CAST_TRUNC: np.trunc,
}

# The API reference allows no CAST_NONE for these, as they must be told how to round.
_NEED_A_MODE = {
    "half_to_int16",
    "half_to_int32",
    "bfloat16_to_int32",
    "int64_to_float",
    "float_to_float",
    "float_to_int16",
    "float_to_int32",
    "float_to_int64",
    "float_to_bfloat16",
}
# It allows only CAST_NONE for these. With another mode, the library issues no instruction.
_HAVE_NO_MODE = {
    "int4_to_half",
    "int8_to_half",
    "uint8_to_half",
    "int16_to_float",
    "half_to_float",
    "bfloat16_to_float",
    "int32_to_int16",
    "int32_to_int64",
    "int64_to_int32",
}


_SETTERS = {
    "half": "SetDeqScale(half)",
    "word": "SetDeqScale(scale, offset, signMode)",
    "table": "SetDeqScale(vdeq, vdeqInfo)",
}


def set_deq_scale(scale: float) -> None:
    """Sets the scale by which `cast` from int32 to half multiplies."""
    set_deq_word(int(half.type(scale).view(np.uint16)), "half")


def set_deq_word(word: int, form: DeqForm) -> None:
    require_call("SetDeqScale")
    current_core().registers.vector.deq_scale = DeqScale(word, form)


def deq_word(call: str, form: DeqForm) -> int | None:
    """The register of scales, read as `form`. If it was not set so, that is a hazard, and gives None."""
    core = current_core()
    held = core.registers.vector.deq_scale
    if held and held.form in (form, "raw"):
        return held.word
    if held:
        message = Message(
            "{call} multiplies by a scale, and the last one was set for another conversion, with {setter}.",
            call=call,
            setter=_SETTERS[held.form],
        )
    else:
        message = Message("{call} multiplies by a scale, and none has been set.", call=call)
    advice = Message("Call {setter} first, with 1.0 for a plain conversion.", setter=_SETTERS[form])
    core.report("invalid-argument", message, advice, "SetDeqScale")
    return None


def half_scale(call: str) -> float:
    """The scale of a conversion from int32 to half."""
    word = deq_word(call, "half")
    return 1.0 if word is None else float(np.uint16(word & 0xFFFF).view(half))


@repeatable
def cast(
    dst: LocalTensor,
    src: LocalTensor,
    mode: RoundMode,
    count: int | None = None,
    *,
    mask: Mask | None = None,
    repeat: int = 1,
    params: UnaryRepeatParams | None = None,
) -> None:
    """Converts to the type of `dst`. A repeat holds as many elements as fit in the wider type."""
    scales = isinstance(src, LocalTensor) and src.dtype == int32 and _scales(dst)
    scale = half_scale(current_core().parent or "Cast int32_to_half") if scales else None
    issue(_plan, dst, src, mode, scale, count, mask, repeat, params)


def _scales(dst: LocalTensor) -> bool:
    is_half = isinstance(dst, LocalTensor) and dst.dtype == half
    return is_half and current_core().architecture.cast_int32_to_half_scales


def _plan(
    dst: LocalTensor,
    src: LocalTensor,
    mode: RoundMode,
    scale: float | None,
    count: int | None,
    mask: Mask | None,
    repeat: int,
    params: UnaryRepeatParams | None,
) -> Plan | None:
    expect_in(Memory.UB, "Cast", dst=dst, src=src)
    mode, variant = RoundMode(mode), f"{NAMES[src.dtype]}_to_{NAMES[dst.dtype]}"
    _check_mode(variant, mode, scales=scale is not None)
    repeats = Repeats(widest(dst.dtype, src.dtype), count, mask, repeat, params)
    if not repeats.elements:
        return None

    def walk(name: str, tensor: LocalTensor) -> Walk:
        if tensor.dtype == int4:
            return _in_int4_pairs(repeats, params).walk(name, tensor.reinterpret_cast(np.uint8))
        return repeats.walk(name, tensor)

    target, source = walk("dst", dst), walk("src", src)
    form = repeats.masked(repeats.form("Cast", variant, target.operand, source.operand))
    target.check_against("Cast", source)
    if scale is not None:
        return lane_by_lane(form, lambda values: saturated((values * scale).astype(half)), target, source)
    if src.dtype == int4:
        return lane_by_lane(form, unpack_int4, target, source, bits=_unpacked_bits)
    rounding = RoundMode.CAST_RINT if mode is RoundMode.CAST_NONE else mode
    bits = _packed_bits if dst.dtype == int4 else None
    return lane_by_lane(form, lambda values: convert(values, dst.dtype, rounding), target, source, bits=bits)


def _check_mode(variant: str, mode: RoundMode, scales: bool) -> None:
    lacks_mode = mode is RoundMode.CAST_NONE and variant in _NEED_A_MODE
    if lacks_mode or (mode is RoundMode.CAST_ODD and variant != "float_to_half"):
        raise KernelError(
            Message(
                "Cast {variant} has no {mode}: use CAST_RINT, or another way to round",
                variant=variant,
                mode=mode,
            )
        )
    has_no_mode = variant in _HAVE_NO_MODE or (variant == "int32_to_half" and not scales)
    if has_no_mode and mode is not RoundMode.CAST_NONE:
        message = Message(
            "Cast {variant} has no {mode}. On the chip it then converts nothing.", variant=variant, mode=mode
        )
        current_core().report("invalid-argument", message, Message("Use CAST_NONE."), "Cast")


def _unpacked_bits(values: Sequence[Array], unwritten: Sequence[Array]) -> Any:
    return unpack_int4(unwritten[0]) != 0


def _packed_bits(values: Sequence[Array], unwritten: Sequence[Array]) -> Any:
    return pack_int4(-(unwritten[0] != 0).astype(int8))


def _in_int4_pairs(repeats: Repeats, params: UnaryRepeatParams | None) -> Repeats:
    """The same repeats, counted in the bytes that hold two int4 each."""
    if repeats.active is None and repeats.elements % 2 == 0:
        return Repeats(float32, repeats.elements // 2, None, 1, params)
    if repeats.active is None or not np.array_equal(repeats.active, range(len(repeats.active) // 2 * 2)):
        raise KernelError(
            Message("Cast of int4 works on whole bytes: give an even count, or an even number as the mask")
        )
    return Repeats(float32, None, len(repeats.active) // 2, repeats.repeats, params)


def convert(values: Array, dtype: DType, mode: RoundMode) -> Array:
    """The values as `dtype`, rounded by `mode`, which must not be CAST_NONE."""
    if dtype == int4:
        return pack_int4(_to_integer(values, int8, mode, -8, 7))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return _to_integer(values, dtype, mode, limits.min, limits.max)
    if values.dtype == dtype:
        whole: Array = _TO_WHOLE[mode](values.astype(np.float64)) + 0.0  # -0 becomes 0, as on the chip
        return whole.astype(dtype)
    nearest = values.astype(dtype)
    return saturated(nearest if mode is RoundMode.CAST_RINT else _directed(values, nearest, mode))


def _to_integer(values: Array, dtype: DType, mode: RoundMode, lowest: int, highest: int) -> Array:
    if values.dtype.kind not in "iu":
        values = np.nan_to_num(_TO_WHOLE[mode](values.astype(np.float64)))
    if not is_saturating("CAST"):  # the low bits stay
        return values.astype(np.int64).astype(dtype)
    # The largest int64 is no float64, so the ends are set after converting.
    result = values.astype(dtype)
    result[values >= highest] = highest
    result[values <= lowest] = lowest
    return result


def _directed(values: Array, nearest: Array, mode: RoundMode) -> Array:
    """Picks between the two floats that lie either side of each value."""
    dtype = nearest.dtype
    exact, near = values.astype(np.float64), nearest.astype(np.float64)
    below = np.where(near > exact, np.nextafter(nearest, dtype.type(-np.inf)), nearest)
    above = np.where(near < exact, np.nextafter(nearest, dtype.type(np.inf)), nearest)
    match mode:
        case RoundMode.CAST_FLOOR:
            return below
        case RoundMode.CAST_CEIL:
            return above
        case RoundMode.CAST_TRUNC:
            return np.where(exact < 0, above, below)
        case RoundMode.CAST_ODD:
            return np.where(below.view(f"u{dtype.itemsize}") & 1, below, above)
        case _:
            tie = exact - below.astype(np.float64) == above.astype(np.float64) - exact
            return np.where(tie, np.where(exact < 0, below, above), nearest)
