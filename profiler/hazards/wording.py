"""How a race is told, and what to add."""

from collections.abc import Iterable

from msgspec.structs import replace

from aicprof.profiler.hazards.sharing import Use
from aicprof.profiler.model.cross_core import MOST_COUNTED
from aicprof.profiler.model.hardware import SMALL_MMAD, HardEvent, Memory, Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Buffer, Form
from aicprof.profiler.model.traffic import named

_RESULT_BYTES = 16 * 16 * 4
_VERBS = {Use.READ: "reads", Use.WRITE: "writes", Use.ATOMIC: "atomically changes"}


def race(
    kernel: str,
    forms: tuple[Form, Form],
    uses: tuple[int, int],
    buffer_id: int,
    buffer: Buffer,
    cores: tuple[str, str] | None,
    count: int,
    has_calls: bool,
) -> Hazard:
    """`cores` are given where the two are in different blocks. With `has_calls`, some function is not
    inlined.
    """
    first, then = forms = (_at_access(forms[0], uses[0], buffer_id), _at_access(forms[1], uses[1], buffer_id))
    source, target = (Pipe(form.pipe or Pipe.S) for form in forms)
    places = cores or (source.name, target.name)
    did, does = (
        f"{form.call} at {form.location} ({place}{_reached_from(form)}) {_VERBS[Use(use)]}"
        for form, place, use in zip(forms, places, uses, strict=True)
    )
    message = f"{does} bytes of {described(buffer)} that {did}, and nothing orders the two."
    event, (after, before) = f"{source.name}_{target.name}", _parting_lines(first, then)
    if cores and Use.READ not in uses and Use.ATOMIC not in uses:
        advice = "Give each block bytes of its own (DataCopyPad writes no padding), or add them atomically."
    elif cores:
        advice = (
            f"Add SyncAll between them, or CrossCoreSetFlag on {source.name} after {after} and "
            f"CrossCoreWaitFlag before {before}."
        )
    elif source is target or event not in HardEvent.__members__:
        advice = f"Add PipeBarrier<PIPE_{source.name if source is target else 'ALL'}> before {before}."
    else:
        advice = f"Add SetFlag<{event}> after {after}, and WaitFlag<{event}> before {before}."
        if buffer.kind in ("queue", "plain"):
            advice += " Take its id from the TPipe."
        if first.pipe and then.pipe and first.pipe > then.pipe:
            advice += " If that wait is in the next pass of a loop, set the flag once before the loop too."
    sync, page = (
        ("", "Synchronisation between cores")
        if cores
        else (event, "PipeBarrier" if source is target else "SetFlag/WaitFlag")
    )
    if not cores and source is target is Pipe.M:
        message += (
            f" The Cube keeps that order itself only after an Mmad of {SMALL_MMAD} or more 16 × 16 results."
        )
        page = "Mmad"
    elif not cores and has_calls and (Pipe.S in (source, target) or source is target is Pipe.V):
        message += " The compiler adds no synchronisation across a call that is not inlined."
        page = "Automatic synchronisation"
    return Hazard(
        "race",
        kernel,
        then.location,
        message,
        advice,
        count,
        first.location,
        sync,
        then.callers,
        first.callers,
        page,
    )


def overflow(kernel: str, form: Form, count: int) -> Hazard:
    return Hazard(
        "flag-counter",
        kernel,
        form.location,
        f"{form.call} runs more than {MOST_COUNTED} sets ahead of the waits for its flag, "
        "in the simulated timing. "
        "The flag's counter then overflows, which stops the kernel on the chip.",
        f"Make the setting core wait for a flag back at least once in every {MOST_COUNTED} sets.",
        count,
        callers=form.callers,
        page="CrossCoreSetFlag",
    )


def is_small_mmad(form: Form) -> bool:
    return form.kind is Kind.CUBE and form.operands[0].span < SMALL_MMAD * _RESULT_BYTES


def _at_access(form: Form, use: int, buffer: int) -> Form:
    """A run of scalar accesses stands on the line of the first, which may be to another buffer."""
    for each in form.operands:
        if each.location and each.buffer == buffer and each.writes == (use == Use.WRITE):
            return replace(form, location=each.location, callers=())
    return form


def _parting_lines(first: Form, then: Form) -> tuple[str, str]:
    """The lines at which the two calls part, in the innermost function that makes both.

    A flag inside a function that is called more than once would also be set or awaited for its other calls.
    """
    paths = ([*reversed(form.callers), form.location] for form in (first, then))
    differing = (pair for pair in zip(*paths, strict=False) if pair[0] != pair[1])
    return next(differing, (first.location, then.location))


def _reached_from(form: Form) -> str:
    return "".join(f", called from {each}" for each in form.callers)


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
