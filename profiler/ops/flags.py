"""Flags and barriers: the only things that order one pipe's work against another's."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import EVENT_IDS, HardEvent, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Flag, Form
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.repeatable import repeatable
from aicprof.profiler.recording.state.event_ids import PAGE

PIPE_ALL = None
PIPE_MTE2, PIPE_MTE1, PIPE_V = Pipe.MTE2, Pipe.MTE1, Pipe.V
PIPE_M, PIPE_FIX, PIPE_MTE3 = Pipe.M, Pipe.FIX, Pipe.MTE3
_BARRIERS = (HardEvent.V_V, HardEvent.FIX_FIX)  # the library makes a barrier of these, with no id


@repeatable
def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """Raises the flag once the first pipe has finished all its earlier work."""
    event_id = _as_on_the_chip(event_id)
    form = issue(_user_flag, Kind.SET_FLAG, event, event_id)
    if form is not None and event not in _BARRIERS:
        current_core().events.set(event, event_id, form)


@repeatable
def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """Holds the second pipe until the flag is raised, and lowers it."""
    event_id = _as_on_the_chip(event_id)
    if issue(_user_flag, Kind.WAIT_FLAG, event, event_id) is not None:
        current_core().events.wait(event, event_id)


@repeatable
def pipe_barrier(pipe: Pipe | None) -> None:
    """Holds a pipe until its earlier work has finished. `PIPE_ALL` holds all issue until every pipe's has."""
    issue(_barrier, pipe)


def drain() -> None:
    """A barrier on all pipes inside a library call, which the kernel's author cannot take out."""
    issue(_drain)


def synchronise(event: str) -> None:
    """A set and its wait inside a library call."""
    library_flag(Kind.SET_FLAG, event)
    library_flag(Kind.WAIT_FLAG, event)


def library_flag(kind: Kind, event: str, number: int = 0) -> None:
    """Sets or waits for a flag inside a library call, on an id that no kernel can be using."""
    issue(_flag, kind, event, EVENT_IDS + number)


def _as_on_the_chip(event_id: int) -> int:
    """In a lenient launch, an id is cut to the 3 bits that its instruction has for it."""
    if event_id in range(EVENT_IDS) or not (core := current_core()).launch.lenient:
        return event_id
    message = Message(
        "This flag has an id that is not from 0 to {last}, as an uninitialised variable gives. Only its "
        "lowest 3 bits are used here.",
        last=EVENT_IDS - 1,
    )
    core.report("discouraged", message, Message("Take the id from AllocEventID or FetchEventID."), PAGE)
    return event_id % EVENT_IDS


def _user_flag(kind: Kind, event: HardEvent, event_id: int) -> Plan:
    if event_id not in range(EVENT_IDS):
        raise KernelError(
            Message("there is no event id {event_id}: use 0 to {last}", event_id=event_id, last=EVENT_IDS - 1)
        )
    return _flag(kind, HardEvent(event), int(event_id))


def _flag(kind: Kind, event: str, event_id: int) -> Plan:
    source, target = (Pipe[name] for name in event.split("_"))
    pipe = source if kind is Kind.SET_FLAG else target
    return Plan(Form.of(kind, pipe, flag=Flag(source, target, event_id)))


def _barrier(pipe: Pipe | None) -> Plan | None:
    core = current_core()
    if pipe == Pipe.V and core.architecture.vector_orders_itself:
        return None  # the waits that lowering adds stand for the chip's own
    return Plan(Form.of(Kind.PIPE_BARRIER, None if pipe is None else Pipe(pipe)))


def _drain() -> Plan:
    return Plan(Form.of(Kind.DRAIN, None))
