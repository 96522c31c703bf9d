"""What a build leaves for its runs. It imports nothing that builds, as most runs build nothing."""

from typing import NamedTuple

import msgspec

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message

Mix = tuple[int, int]  # the Cube and Vector cores of a block
UNDECLARED, VECTOR_ONLY, CUBE_ONLY, BOTH = (0, 0), (0, 1), (1, 0), (1, 2)


class LikelyMix(NamedTuple):
    """It is a guess where the kernel could also be meant for another number of Vector cores in a block."""

    mix: Mix
    is_guess: bool


class Build(msgspec.Struct):
    """The libraries that a run loads, and what the build found out about their source."""

    runtime: str
    library: str
    cube_library: str  # empty, unless the two kinds of core both work, and each needs a build of its own
    likely_mixes: dict[
        str, LikelyMix
    ]  # by kernel, if one declares no mix and the source tests the kind of core
    reads_clock: bool
    unused_defines: list[str]
    inputs: dict[str, str]  # the user's files, with their hashes
    absent: list[str]  # a file at one of these paths would replace one of the inputs
    left_out: dict[str, Message]  # by its label, the first error of each file of a host that was mended
    left_out_at: list[Location]  # the lines of those errors
    empty_headers: list[str]  # they are nowhere, and the source compiles without them
