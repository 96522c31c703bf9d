"""The register that holds the mask of Vector instructions, and its mode.

In normal mode the mask has a bit for each lane of a repeat. In counter mode it is a number of elements. The
planners take the mask as an argument, so `Count` and `Masked` read and set the register for them, as the
vendor's library does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import REPEAT_BYTES, CoreKind
from aicprof.profiler.model.scalar_work import LineWork
from aicprof.profiler.ops.vector.repeats import RepeatParams
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.tensors import LocalTensor

_WORD_BITS = 64
_WORD = 2**_WORD_BITS - 1
_MASK_BITS = 2 * _WORD_BITS


class Count(NamedTuple):
    """The shape of a call that is given a number of elements."""

    elements: int
    sets_mask: bool

    def keywords(self, operands: tuple[Any, ...]) -> dict[str, Any]:
        """Updates the register, and returns the shape as the keyword arguments of an operation."""
        core = current_core()
        core.registers.mask_is_kept = not self.sets_mask
        if not core.architecture.count_form_uses_mask:
            return {"count": self.elements}
        if not self.sets_mask:  # the count is then only a placeholder
            return _from_register(operands, 1, None)
        reset_mask()
        return {"count": self.elements}

    def unmasked_keywords(self) -> dict[str, Any]:
        """As `keywords`, for a call that works on whole repeats and leaves the register alone."""
        return {"count": self.elements}


class Masked(NamedTuple):
    """The shape of a call that is given a mask, a number of repeats and strides. Methods are as `Count`'s."""

    sets_mask: bool
    mask: int | tuple[int, int]
    repeat: int
    strides: RepeatParams

    def keywords(self, operands: tuple[Any, ...]) -> dict[str, Any]:
        current_core().registers.mask_is_kept = not self.sets_mask
        if self.sets_mask and isinstance(self.mask, tuple):
            set_mask(*self.mask)
        elif self.sets_mask and isinstance(self.mask, int):
            set_leading_mask(self.mask)
        return _from_register(operands, self.repeat, self.strides)

    def unmasked_keywords(self) -> dict[str, Any]:
        return {"mask": 0, "repeat": self.repeat, "params": self.strides}


Shape = Count | Masked


def lanes_of(operands: tuple[Any, ...]) -> int:
    """The elements in one repeat, which the widest tensor among the operands sets."""
    widest = max(operand.dtype.itemsize for operand in operands if isinstance(operand, LocalTensor))
    return REPEAT_BYTES // widest


def set_mask(low: int, high: int = 0) -> None:
    core = current_core()
    core.set_mode("mask", low & _WORD | high << _WORD_BITS)
    core.registers.mask_left_by = ""


def set_leading_mask(count: int) -> None:
    """Selects the first `count` lanes, or in counter mode that many elements."""
    core = current_core()
    if not core.mode("mask_counts", CoreKind.VECTOR):
        bits = (1 << min(max(count, 0), _MASK_BITS)) - 1
        set_mask(bits & _WORD, bits >> _WORD_BITS)
        return
    if count > 1 and core.architecture.number_mask_is_always_bits:
        message = Message(
            "The mask is in counter mode, but a mask given as a number sets {count} bits. "
            "The chip takes those as a far larger count.",
            count=count,
        )
        advice = Message(
            "Give the count as the array {array}, or with SetVectorMask<T, MaskMode::COUNTER>.",
            array=f"{{{count}, 0}}",
        )
        core.report("invalid-argument", message, advice, "SetVectorMask")
    set_mask(count)


def set_mask_mode(counts: bool) -> None:
    current_core().set_mode("mask_counts", counts)


def fill_mask() -> None:
    """`ResetMask`: selects every lane, and leaves the mode as it is."""
    set_mask(_WORD, _WORD)


def reset_mask() -> None:
    """Selects every lane, in normal mode."""
    set_mask_mode(False)
    fill_mask()


def mark_unknown(call: str) -> None:
    """`call` has set the mask for its own steps, so a later call must not rely on it."""
    current_core().registers.mask_left_by = call


def timed(write: Callable[..., None]) -> Callable[..., None]:
    """Returns `write` as a call of the user's, which is work of the scalar unit."""

    def call(*arguments: Any) -> None:
        write(*arguments)
        core = current_core()
        site = core.site()
        work = (LineWork(site.location, site.callers, mask_writes=1),)
        core.add_work(core.recorder.work_id(work))

    return call


def _from_register(operands: tuple[Any, ...], repeat: int, strides: RepeatParams | None) -> dict[str, Any]:
    core = current_core()
    if call := core.registers.mask_left_by:
        message = Message(
            "This call takes its mask from the register, which {call} has changed for its own steps.",
            call=call,
        )
        advice = Message("Call SetVectorMask again after {call}.", call=call)
        core.report("unknown-mask", message, advice, "SetVectorMask")
    mask = core.mode("mask", CoreKind.VECTOR)
    if core.mode("mask_counts", CoreKind.VECTOR):
        return {"count": mask & _WORD, "params": strides}
    bits = mask & (1 << lanes_of(operands)) - 1  # the chip ignores the others
    return {"mask": (bits & _WORD, bits >> _WORD_BITS), "repeat": repeat, "params": strides}
