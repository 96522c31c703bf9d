"""What is wrong with the buffers that a launch of ours leaves: unwritten values, and writes past an end."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, located, sentences
from aicprof.profiler.model.hardware import round_up
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import Program
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.recorder import Recording
from aicprof.profiler.recording.shadows.unwritten import NEVER_STORED, Origin, extent, reaching

WORKSPACE = "workspace"
_ALIGN_BYTES = 512  # of a chip's allocations


class LeftBuffer(NamedTuple):
    """The bytes of a buffer after the launch. It has `marks`, as `Shadow.marks`, unless all are written."""

    data: Array
    marks: Array | None = None
    origins: Sequence[Origin] = ()


def unwritten_in(
    name: str, marks: Array, origins: Sequence[Origin], unit: Literal["byte", "element"]
) -> Iterator[Hazard]:
    """An error for each origin whose unwritten values reach the buffer. There is a mark for each `unit`."""
    for origin, reached in reaching(marks, origins):
        yield origin.hazard(Message("reaches {extent} of `{name}`", extent=extent(reached, unit), name=name))


def never_stored(
    program: Program, name: str, marks: Array, *, is_shape_inferred: bool, is_optional: bool
) -> Iterator[Hazard]:
    """A hazard if the kernel never stores some elements of an output. There is a mark for each element."""
    unstored = marks == NEVER_STORED
    if not unstored.any():
        return
    launch = program.launches[-1]
    if is_optional and unstored.all():
        message = Message(
            "The kernel stores nothing in the output `{name}`, which may be optional.", name=name
        )
        advice = Message("That is right if this call does not ask for it.")
        yield Hazard("unwritten-read", launch.name, launch.location, message, advice, count=0)
        return
    if unstored.all():
        message = Message(
            "The kernel never stores any element of the output `{name}`, which has {size:,}.",
            name=name,
            size=marks.size,
        )
    else:
        message = Message(
            "The kernel never stores {elements} of the output `{name}`, which has {size:,}.",
            elements=extent(unstored, "element"),
            name=name,
            size=marks.size,
        )
    advice = Message(
        "On a chip they hold what an earlier task left. Store them, or give the output an InitValue. "
        "If its caller fills it first, give that content with --input {name}=TYPE:SHAPE:0..0.",
        name=name,
    )
    if is_shape_inferred:
        advice = sentences(
            advice, Message("If InferShape is wrong, give the shape: --shape {name}=SHAPE.", name=name)
        )
    write = _furthest_writes(program).get(name)
    location = write.location if write else launch.location
    yield Hazard("unwritten-value", launch.name, location, message, advice, count=0)


def past_workspace(program: Program, asked_bytes: int, system_bytes: int) -> Iterator[Hazard]:
    """An error if the kernel writes past its part of the workspace, which begins after the system's."""
    own_bytes = max(asked_bytes - system_bytes, 0)
    write = _furthest_writes(program).get(WORKSPACE)
    if write is None or write.end <= round_up(own_bytes, _ALIGN_BYTES):
        return
    message = Message(
        "This writes up to byte {end:,} of the workspace. The tiling asks for {asked_bytes:,} B, "
        "and the first {system_mib} MiB are the system's, so the kernel has {own_bytes:,} B.",
        end=write.end,
        asked_bytes=asked_bytes,
        system_mib=system_bytes >> 20,
        own_bytes=own_bytes,
    )
    advice = Message(
        "Ask for GetLibApiWorkSpaceSize() and at least {size_bytes:,} B more, or correct the offset.",
        size_bytes=write.end,
    )
    kernel = program.launches[-1].name
    yield Hazard(
        "workspace-overrun", kernel, write.location, message, advice, count=0, page="GetUserWorkspace"
    )


def past_ends(
    program: Program, sizes_bytes: Mapping[str, int], inferred_outputs: Sequence[str] = ()
) -> Iterator[Message]:
    """A warning for each of these buffers that the kernel writes past.

    Many projects keep the InferShape of the vendor's template, which is then wrong.
    """
    for name, write in _furthest_writes(program).items():
        size_bytes = sizes_bytes.get(name)
        if size_bytes is None or write.end <= round_up(size_bytes, _ALIGN_BYTES):
            continue
        warning = Message(
            "this writes {excess_bytes:,} B past the end of {name}, which has {size_bytes:,} B.",
            excess_bytes=write.end - size_bytes,
            name=name,
            size_bytes=size_bytes,
        )
        if name in inferred_outputs:
            hint = Message("If InferShape is wrong, give the shape: --shape {name}=SHAPE", name=name)
            warning = sentences(warning, hint)
        yield located(write.location, warning)


def with_hazards(recording: Recording, hazards: Sequence[Hazard]) -> Recording:
    """The recording with these hazards too, each counted once."""
    added = (replace(hazard, count=1) for hazard in hazards)
    program = replace(recording.program, hazards=(*recording.program.hazards, *added))
    return recording._replace(program=program)


class _Write(NamedTuple):
    end: int  # the offset after its last byte
    location: Location


def _furthest_writes(program: Program) -> dict[str, _Write]:
    """The write that ends furthest into each buffer of global memory, by the buffer's name."""
    furthest: dict[str, _Write] = {}
    for index, (_, offset) in program.offset_ranges(program.blocks).items():
        form = program.forms[index]
        for operand in program.global_operands(form):
            if operand.writes:
                name = program.buffers[operand.buffer].name
                write = _Write(offset + operand.offset + operand.span, form.location)
                furthest[name] = max(furthest.get(name, write), write)
    return furthest
