"""The words for each hazard that is found after recording, and the advice on how to fix it."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed, sentences
from aicprof.profiler.hazards.sharing import Use
from aicprof.profiler.model.cross_core import MOST_COUNTED
from aicprof.profiler.model.hardware import SMALL_MMAD, HardEvent, Memory, Pipe
from aicprof.profiler.model.hazard import AUTO_SYNC_PAGE, CROSS_CORE_SYNC_PAGE, Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Buffer, Form, Launch
from aicprof.profiler.model.traffic import named

_RESULT_BYTES = 16 * 16 * 4  # of one fractal in L0C

# The advice for two accesses that may or may not be a race.
TOO_SCATTERED = Message(
    "The accesses are too scattered to tell whether they really meet. Check a smaller input."
)
NEEDS_DATA = Message("That is a race unless both write the same: run it with data to see.")
_SAME_CALL = Message("an earlier pass of the same call")


class Access(NamedTuple):
    """One side of a race. `core` is a name such as aiv3."""

    form: Form
    use: Use
    core: str

    @property
    def pipe(self) -> Pipe:
        return self.form.pipe or Pipe.S


def race(
    kernel: str, first: Access, then: Access, buffer_id: int, buffer: Buffer, count: int, has_calls: bool
) -> Hazard:
    """The hazard for two accesses with no order. With `has_calls`, some function is not inlined."""
    first, then = _on_own_line(first, buffer_id), _on_own_line(then, buffer_id)
    between_cores = first.core != then.core
    later, earlier = (_described_access(access, between_cores) for access in (then, first))
    if earlier == later:
        earlier = _SAME_CALL
    else:
        earlier = _described_access(_without_shared_callers(first, then), between_cores)
    message = Message(
        "{later} that {earlier}, and nothing orders the two.",
        later=_later_clause(later, then.use, described(buffer)),
        earlier=_earlier_clause(earlier, first.use),
    )
    excuse = None if between_cores else _why_tolerated(first, then)
    page: str
    if between_cores:
        advice, sync, page = _advice_between_cores(first, then), "", CROSS_CORE_SYNC_PAGE
    else:
        advice, sync = _advice_within_core(first, then, buffer), _event(first, then)
        reason, page = _reason_within_core(first.pipe, then.pipe, has_calls)
        message = sentences(message, reason, excuse)
    return Hazard(
        "discouraged" if excuse else "race",
        kernel,
        then.form.location,
        message,
        advice,
        count,
        other_location=first.form.location,
        sync=sync,
        callers=then.form.callers,
        other_callers=first.form.callers,
        page=str(page),
    )


def _why_tolerated(first: Access, then: Access) -> Message | None:
    """Why two unordered accesses of one core are no error, if they are none."""
    # catlass lets a load into L0 overwrite the padding of the one before it, with no barrier.
    if first.pipe is then.pipe is Pipe.MTE1:
        return Message("The reference asks for a barrier, though kernels in production go without one.")
    # Each of the attention operators of ops-transformer relies on this.
    if first.pipe is then.pipe is Pipe.V and first.use is Use.READ:
        return Message(
            "The reference asks for a barrier. Kernels in production go without one, as the Vector unit "
            "starts its instructions in order, and so the read likely comes first."
        )
    return None


def _on_own_line(access: Access, buffer_id: int) -> Access:
    """Moves a run of scalar accesses to the line of its first access to this buffer."""
    for operand in access.form.operands:
        if operand.location and operand.buffer == buffer_id and operand.writes == (access.use is Use.WRITE):
            return access._replace(form=replace(access.form, location=operand.location, callers=()))
    return access


def _without_shared_callers(access: Access, other: Access) -> Access:
    """Drops the outer callers that the other access has too, so that a message names them once."""
    callers, other_callers = [*access.form.callers], [*other.form.callers]
    while callers and other_callers and callers[-1] == other_callers[-1]:
        callers.pop()
        other_callers.pop()
    return access._replace(form=replace(access.form, callers=tuple(callers)))


def _described_access(access: Access, between_cores: bool) -> Message:
    form = access.form
    callers = [Message("called from {location}", location=caller) for caller in form.callers]
    details = listed([access.core if between_cores else access.pipe.name, *callers])
    return Message(
        "{call} at {location} ({details})", call=form.call, location=form.location, details=details
    )


def _later_clause(access: Message, use: Use, buffer: Message) -> Message:
    match use:
        case Use.READ:
            return Message("{access} reads bytes of {buffer}", access=access, buffer=buffer)
        case Use.WRITE:
            return Message("{access} writes bytes of {buffer}", access=access, buffer=buffer)
        case Use.ATOMIC:
            return Message("{access} atomically changes bytes of {buffer}", access=access, buffer=buffer)


def _earlier_clause(access: Message, use: Use) -> Message:
    """Its object is the bytes that the later clause names."""
    match use:
        case Use.READ:
            return Message("{access} reads", access=access)
        case Use.WRITE:
            return Message("{access} writes", access=access)
        case Use.ATOMIC:
            return Message("{access} atomically changes", access=access)


def _event(first: Access, then: Access) -> str:
    return f"{first.pipe.name}_{then.pipe.name}"


def _advice_between_cores(first: Access, then: Access) -> Message:
    if first.use is then.use is Use.WRITE:
        return Message(
            "Give each block bytes of its own (DataCopyPad writes no padding), or add them atomically."
        )
    after, before = _parting_lines(first.form, then.form)
    return Message(
        "Add SyncAll between them, or CrossCoreSetFlag on {pipe} after {after} and CrossCoreWaitFlag before "
        "{before}.",
        pipe=first.pipe.name,
        after=after,
        before=before,
    )


def _advice_within_core(first: Access, then: Access, buffer: Buffer) -> Message:
    event = _event(first, then)
    after, before = _parting_lines(first.form, then.form)
    if first.pipe is then.pipe or event not in HardEvent.__members__:
        pipe = first.pipe.name if first.pipe is then.pipe else "ALL"
        return Message("Add PipeBarrier<PIPE_{pipe}> before {before}.", pipe=pipe, before=before)
    advice = [
        Message(
            "Add SetFlag<{event}> after {after}, and WaitFlag<{event}> before {before}.",
            event=event,
            after=after,
            before=before,
        )
    ]
    if buffer.kind in ("queue", "plain"):
        advice.append(Message("Take its id from the TPipe."))
    # Pipes are numbered in the order in which data flows. A flag against that order frees a buffer for reuse.
    if first.pipe > then.pipe > Pipe.S:
        advice.append(
            Message("If that wait is in the next pass of a loop, set the flag once before the loop too.")
        )
    return sentences(*advice)


def _reason_within_core(source: Pipe, target: Pipe, has_calls: bool) -> tuple[Message | None, str]:
    """Why an order that the user may expect is missing, if there is such a reason; and the vendor's page."""
    if source is target is Pipe.M:
        reason = Message(
            "The Cube keeps that order itself only after an Mmad of {fractals} or more 16 × 16 results.",
            fractals=SMALL_MMAD,
        )
        return reason, "Mmad"
    if source is target is Pipe.MTE1:
        return None, AUTO_SYNC_PAGE
    if has_calls and (Pipe.S in (source, target) or source is target is Pipe.V):
        return Message(
            "The compiler adds no synchronisation across a call that is not inlined."
        ), AUTO_SYNC_PAGE
    return None, "PipeBarrier" if source is target else "SetFlag/WaitFlag"


def _parting_lines(first: Form, then: Form) -> tuple[Location, Location]:
    """The lines at which the two calls part, in the innermost function that makes both.

    A flag inside a function that is called more than once would also be set or awaited for its other calls.
    """
    first_path, then_path = ([*reversed(form.callers), form.location] for form in (first, then))
    for first_line, then_line in zip(first_path, then_path, strict=False):
        if first_line != then_line:
            return first_line, then_line
    return first.location, then.location


def too_large(launch: Launch, count: int) -> Hazard:
    """The warning for a launch that could not be checked."""
    message = Message("Its accesses overlap in too many pieces to be checked for races.")
    return Hazard(
        "unchecked", launch.name, launch.location, message, Message("Check a smaller input."), count
    )


def flag_left_set(kernel: str, call: str, location: Location, count: int) -> Hazard:
    message = Message(
        "{call} is still set when the block ends, so the next kernel may find it set.", call=call
    )
    advice = Message("Wait for it before the kernel ends.")
    return Hazard(
        "flag-left-set", kernel, location, message, advice, count, sync=call, page="SetFlag/WaitFlag"
    )


def cross_core_flag_left_set(kernel: str, form: Form, count: int) -> Hazard:
    message = Message("{call} is still set when the launch ends, as no core waits for it.", call=form.call)
    advice = Message("Give each set a CrossCoreWaitFlag.")
    return Hazard("flag-left-set", kernel, form.location, message, advice, count, page="CrossCoreSetFlag")


def overflow(kernel: str, form: Form, count: int) -> Hazard:
    """The hazard for a flag between cores whose counter overflows."""
    message = Message(
        "{call} runs more than {most} sets ahead of the waits for its flag, in the simulated timing. The "
        "flag's counter then overflows, which stops the kernel on the chip.",
        call=form.call,
        most=MOST_COUNTED,
    )
    advice = Message(
        "Make the setting core wait for a flag back at least once in every {most} sets.", most=MOST_COUNTED
    )
    return Hazard(
        "flag-counter",
        kernel,
        form.location,
        message,
        advice,
        count,
        callers=form.callers,
        page="CrossCoreSetFlag",
    )


def removal(calls: Iterable[tuple[Location, str]]) -> Message:
    """The advice to remove some calls together. Each is a location and a name."""
    locations_of: dict[str, list[Location]] = {}
    for location, name in calls:
        locations_of.setdefault(name, []).append(location)
    phrases = [
        Message("the {call} at {locations}", call=name, locations=listed(locations))
        for name, locations in locations_of.items()
    ]
    together = functools.reduce(
        lambda calls, more: Message("{calls} with {more_calls}", calls=calls, more_calls=more), phrases
    )
    return Message("Remove {calls}.", calls=together)


def described(buffer: Buffer) -> Message:
    """A buffer, as a hazard names it."""
    if buffer.memory is Memory.GM:
        return Message("{buffer} in global memory", buffer=named(buffer))
    return Message("the {memory} buffer from {location}", memory=buffer.memory, location=buffer.location)


def is_small_mmad(form: Form) -> bool:
    """Whether the Cube needs a barrier between this instruction and the next on the same result."""
    return form.kind is Kind.CUBE and form.operands[0].span < SMALL_MMAD * _RESULT_BYTES
