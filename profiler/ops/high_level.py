"""What a high-level call of the vendor's library does to its core, apart from its own instructions."""

from collections.abc import Callable
from typing import Any

from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.ops.flags import library_flag
from aicprof.profiler.ops.vector import mask_register
from aicprof.profiler.recording.core import current_core

_KEEP_THE_MASK = ("Sort",)


def with_effect_on_mask(call: str, operation: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the operation, which then leaves the mask as `call` does: unknown, for nearly all of them."""
    if call in _KEEP_THE_MASK:
        return operation

    def leaving_unknown_mask(*arguments: Any) -> Any:
        result = operation(*arguments)
        mask_register.reset_mask()
        mask_register.mark_unknown(call)
        return result

    return leaving_unknown_mask


def record_within(call: str) -> None:
    """The instructions that follow are parts of `call`. An empty name ends that."""
    current_core().registers.parent = call


def own_flag(sets: bool, event: str, number: int) -> None:
    """Sets or awaits a flag that the call holds across its steps. Id 0 is kept for `flags.synchronise`."""
    library_flag(Kind.SET_FLAG if sets else Kind.WAIT_FLAG, event, 1 + number)


def hand_over(event: str, number: int) -> None:
    own_flag(True, event, number)
    own_flag(False, event, number)
