"""CTRL, the register whose bits are a core's modes. The calls that set each mode are elsewhere."""

from collections.abc import Callable
from typing import NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.ops.cube.mmad import set_hf32_mode, set_hf32_trans_mode
from aicprof.profiler.ops.vector.mask_register import set_mask_mode
from aicprof.profiler.ops.vector.saturation import is_saturating, set_saturation
from aicprof.profiler.recording.core import current_core


class _Mode(NamedTuple):
    read: Callable[[], bool]
    write: Callable[[bool], None]


def _saturation(name: str, bit_when_on: bool) -> _Mode:
    return _Mode(
        lambda: is_saturating(name) == bit_when_on, lambda bit: set_saturation(name, bit == bit_when_on)
    )


# By their bits, from the reference's page on asc_set_ctrl and from the vendor's library.
_MODES = {
    46: _Mode(lambda: current_core().registers.hf32, set_hf32_mode),
    47: _Mode(lambda: current_core().registers.hf32_ties_to_zero, set_hf32_trans_mode),
    48: _saturation("FLOAT", bit_when_on=False),
    53: _saturation("INT", bit_when_on=True),
    56: _Mode(lambda: current_core().registers.mask_counts, set_mask_mode),
    59: _saturation("CAST", bit_when_on=False),
}
_MODELLED = sum(1 << bit for bit in _MODES)


def read_control(written: int) -> int:
    """The register. The bits that are not modelled are as in `written`."""
    return written & ~_MODELLED | sum(1 << bit for bit, mode in _MODES.items() if mode.read())


def write_control(word: int) -> None:
    for bit, mode in _MODES.items():
        if (is_set := bool(word >> bit & 1)) != mode.read():
            mode.write(is_set)
    if others := word & ~_MODELLED:
        current_core().recorder.note(
            Message("Bit {bit} of the CTRL register is not modelled.", bit=others.bit_length() - 1)
        )
