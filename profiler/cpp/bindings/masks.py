"""Ascend C keeps a Vector call's mask in a register. The engine takes it as an argument."""

from collections.abc import Callable
from typing import Any, NamedTuple

from aicprof.profiler.model.hardware import REPEAT_BYTES
from aicprof.profiler.ops.vector.repeats import RepeatParams
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.registers import FULL_MASK
from aicprof.profiler.recording.tensors import LocalTensor

_WORD = 2**64 - 1


class Count(NamedTuple):
    elements: int
    sets_mask: bool

    def keywords(self, _: tuple[Any, ...]) -> dict[str, Any]:
        if self.sets_mask:  # the vendor's library ends such a call so
            reset_mask()
        return {"count": self.elements}


class Masked(NamedTuple):
    sets_mask: bool
    mask: int | tuple[int, int]
    repeat: int
    strides: RepeatParams

    def keywords(self, operands: tuple[Any, ...]) -> dict[str, Any]:
        registers = current_core().registers
        if self.sets_mask and isinstance(self.mask, tuple):
            set_mask(*self.mask)
        elif self.sets_mask and isinstance(self.mask, int):
            set_leading_mask(self.mask)
        if registers.mask_counts:
            return {"count": registers.mask & _WORD, "params": self.strides}
        # The chip ignores bits beyond the elements of a repeat.
        lanes = REPEAT_BYTES // max(each.dtype.itemsize for each in operands if isinstance(each, LocalTensor))
        bits = registers.mask & (1 << lanes) - 1
        return {"mask": (bits & _WORD, bits >> 64), "repeat": self.repeat, "params": self.strides}


def reset_mask() -> None:
    registers = current_core().registers
    registers.mask, registers.mask_counts = FULL_MASK, False


def set_mask(low: int, high: int = 0) -> None:
    current_core().registers.mask = low & _WORD | high << 64


def set_leading_mask(count: int) -> None:
    registers = current_core().registers
    registers.mask = count if registers.mask_counts else (1 << min(max(count, 0), 128)) - 1


def set_mask_mode(counts: bool) -> None:
    current_core().registers.mask_counts = counts


def masked(operation: Callable[..., None]) -> Callable[..., None]:
    """Takes a `Count` or a `Masked` as its last argument."""

    def call(*arguments: Any) -> None:
        operation(*arguments[:-1], **arguments[-1].keywords(arguments))

    return call
