"""The modes of a core outlive a launch: a later kernel finds them, unless it sets them itself."""

from typing import Any, Literal, NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.recording.sites import Site

Mode = Literal["atomic", "mask_counts", "mask", "hf32"]  # each is a field of `Registers`


class LeftOn(NamedTuple):
    """The value in which a kernel left a mode, and where it set that."""

    value: Any
    kernel: str
    site: Site


CoreMode = tuple[CoreKind, int, Mode]  # the kind and number of a physical core, and one of its modes
ModesLeft = dict[CoreMode, LeftOn | None]


class ModeWording(NamedTuple):
    """The hazard for a call that finds a mode left on. `page` is the vendor's."""

    effect: Message
    advice: Message
    page: str

    def message(self, left: LeftOn) -> Message:
        return Message(
            "{effect}, as {kernel} has left it so on this core, at {location}.",
            effect=self.effect,
            kernel=left.kernel,
            location=left.site.location,
        )


WORDING: dict[Mode, ModeWording] = {
    "atomic": ModeWording(
        Message("This copy is atomic"),
        Message(
            "Call SetAtomicNone before that kernel ends, or begin this one with a TPipe, or with "
            "InitSocState."
        ),
        "InitSocState",
    ),
    "mask_counts": ModeWording(
        Message("This call finds the mask in counter mode"),
        Message(
            "Call SetMaskNorm before that kernel ends, or begin this one with a TPipe, or with InitSocState."
        ),
        "InitSocState",
    ),
    "mask": ModeWording(
        Message("This call finds a partial mask"),
        Message("Call SetVectorMask first, or begin this one with a TPipe, or with InitSocState."),
        "InitSocState",
    ),
    "hf32": ModeWording(
        Message("This product is rounded to HF32"),
        Message("Turn HF32 off before that kernel ends."),
        "SetHF32Mode",
    ),
}
