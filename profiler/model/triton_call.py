"""How a Triton kernel was launched: all that its author can set without a change to its body."""

import math
import re
from typing import Literal

from msgspec import Struct

# It is `dropped` if it was asked for, and the compiler did without it as the buffers did not fit.
MultiBuffering = Literal["on", "off", "dropped"]

LOAD, STORE, ATOMIC, DOT = "tl.load", "tl.store", "tl.atomic", "tl.dot"  # as the `parent` of a form
COMPILERS_BUFFERS = ("numbers", "locks", "workspace")  # in global memory

_BLOCK_NAME = re.compile(r"(?i:block|blk|tile|chunk)|^B_?[A-Z]$")


def is_named_as_block(constexpr: str) -> bool:
    """Such as `BLOCK_M` or `BT`. Any other may be a size of the data, such as `HEAD_DIM`."""
    return bool(_BLOCK_NAME.search(constexpr))


class TritonCall(Struct, frozen=True, omit_defaults=True):
    """A constexpr that is not a whole number or a boolean is given as its text, and so is such an option.

    `options` are those of the compiler that the launch names. It `reads_grid` if it uses `tl.num_programs`.
    """

    grid: tuple[int, int, int]
    multi_buffering: MultiBuffering
    constexprs: dict[str, int | bool | str] = {}
    options: dict[str, int | bool | str] = {}
    reads_grid: bool = False

    @property
    def programs(self) -> int:
        return math.prod(self.grid)
