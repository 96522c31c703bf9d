"""How a race is told, and what to add."""

from collections.abc import Iterable

from aicprof.profiler.hazards.sharing import Use
from aicprof.profiler.model.hardware import HardEvent, Memory, Pipe
from aicprof.profiler.model.profile import Hazard
from aicprof.profiler.model.program import Buffer, Form
from aicprof.profiler.model.traffic import named

_VERBS = {Use.READ: "reads", Use.WRITE: "writes", Use.ATOMIC: "atomically changes"}


def race(
    kernel: str,
    forms: tuple[Form, Form],
    uses: tuple[int, int],
    buffer: Buffer,
    cores: tuple[str, str] | None,
    count: int,
) -> Hazard:
    """`cores` are given where the two are in different blocks."""
    first, then = forms
    source, target = (Pipe(form.pipe or Pipe.S) for form in forms)
    places = cores or (source.name, target.name)
    did, does = (
        f"{form.op} at {form.location} ({place}) {_VERBS[Use(use)]}"
        for form, place, use in zip(forms, places, uses, strict=True)
    )
    message = f"{does} bytes of {described(buffer)} that {did}, and nothing orders the two."
    event = f"{source.name}_{target.name}"
    if cores and Use.READ not in uses and Use.ATOMIC not in uses:
        advice = "Give each block bytes of its own (DataCopyPad writes no padding), or add them atomically."
    elif cores:
        advice = (
            f"Add SyncAll between them, or CrossCoreSetFlag on {source.name} after {first.location} and "
            f"CrossCoreWaitFlag before {then.location}."
        )
    elif source is target or event not in HardEvent.__members__:
        advice = f"Add PipeBarrier<PIPE_{source.name if source is target else 'ALL'}> before {then.location}."
    else:
        advice = f"Add SetFlag<{event}> after {first.location}, and WaitFlag<{event}> before {then.location}."
        if first.pipe and then.pipe and first.pipe > then.pipe:
            advice += " If that wait is in the next pass of a loop, set the flag once before the loop too."
    return Hazard(
        "race", kernel, then.location, message, advice, count, first.location, "" if cores else event
    )


def removal(calls: Iterable[tuple[str, str]]) -> str:
    """Each call is a location and a name."""
    places: dict[str, list[str]] = {}
    for location, name in calls:
        places.setdefault(name, []).append(location)
    return f"Remove {' with '.join(f'the {name} at ' + ', '.join(at) for name, at in places.items())}."


def described(buffer: Buffer) -> str:
    if buffer.memory is Memory.GM:
        return f"{named(buffer)} in global memory"
    return f"the {buffer.memory} buffer from {buffer.location}"
