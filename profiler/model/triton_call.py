"""How a Triton kernel was launched: all that its author can set without a change to its body."""

from typing import Literal

from msgspec import Struct

# It is `dropped` if it was asked for, and the compiler did without it as the buffers did not fit.
MultiBuffering = Literal["on", "off", "dropped"]


class TritonCall(Struct, frozen=True, omit_defaults=True):
    """A constexpr that is not a whole number or a boolean is given as its text, and so is such an option.

    `options` are those of the compiler that the launch names.
    """

    grid: tuple[int, int, int]
    multi_buffering: MultiBuffering
    constexprs: dict[str, int | bool | str] = {}
    options: dict[str, int | bool | str] = {}
