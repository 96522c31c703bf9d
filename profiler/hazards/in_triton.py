"""Hazards for the author of a Triton kernel, who sets no flag and places no buffer."""

from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.hazards.sharing import Use
from aicprof.profiler.hazards.wording import Access
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import Buffer, Launch
from aicprof.profiler.model.triton_call import COMPILERS_BUFFERS

# These cast no doubt on the result, and ask for a change that only the compiler could make.
LEFT_OUT = ("needless-sync", "discouraged", "short-scratch", "packed-rows")

_OF_THE_COMPILER = Message(
    "The compiler makes these instructions, and its closed last stage may still change them. "
    "Check the results on a chip."
)
_IN_INT64 = Message("Compute this value in a wider type, as with .to(tl.int64).")
_ADVICE = {
    "unwritten-value": Message(
        "Check that each tl.load stays within its tensor. Where a mask or a boundary_check leaves elements "
        "out, give other=0 or a padding_option, or keep them out of the result."
    ),
    "past-the-end": Message("Give this access a mask that keeps it within the tensor."),
    "wrapped-value": _IN_INT64,
    "narrowed-value": _IN_INT64,
}
_WITH_THEIR_OWN_ADVICE = ("race", "unchecked", "unwritten-read", "division-by-zero", "watched-access")


def reworded(hazard: Hazard) -> Hazard:
    """It has no page of the vendor's reference, which is that of Ascend C."""
    if hazard.kind in _WITH_THEIR_OWN_ADVICE:
        return replace(hazard, page="")
    return replace(hazard, advice=_ADVICE.get(hazard.kind, _OF_THE_COMPILER), page="")


def judged_race(race: Hazard, first: Access, then: Access, buffer: Buffer) -> Hazard | None:
    """The compiler alone orders local memory, so a race there is no error of the kernel's.

    None for one within an operation of the vendor's library. Such a one rewrites the same values, as
    `arange` does, or writes two halves of each block, as a narrowing cast does.
    """
    if buffer.kind == "global" or race.kind != "race":
        return race
    if race.location == race.other_location and {first.pipe, then.pipe} <= {Pipe.S, Pipe.V}:
        return None
    return replace(race, kind="compiler-race")


def program_id(launch: Launch, place: int) -> int:
    """Of the block at this place, counted over the whole grid. A program may have two Vector cores."""
    assert launch.triton is not None
    block = launch.blocks[place]
    return block.index * launch.triton.programs // sum(other.kind is block.kind for other in launch.blocks)


def advice_on_race(first: Access, then: Access, buffer: Buffer, is_one_program: bool) -> Message:
    if buffer.kind != "global" or buffer.name in COMPILERS_BUFFERS:
        return _OF_THE_COMPILER
    if is_one_program:
        return Message(
            "Put tl.debug_barrier() between the two, "
            "or keep the value in a variable and do not load it again."
        )
    if Use.READ in (first.use, then.use):
        return Message(
            "Programs run in any order. Write the results to another tensor, or read them in a later launch."
        )
    return Message(
        "Give each program elements of its own, with a mask on tl.store, or add them with tl.atomic_add."
    )
