"""Flags and barriers between the cores of one launch."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.spelling import MIXED_KERNEL
from aicprof.profiler.model.cross_core import CrossCoreMode
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Flag, Form
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.recording.core import current_core, running
from aicprof.profiler.recording.issuing import composite, issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.tensors import expect_between

FLAG_IDS = 16
_ALL, _TO_CUBE, _TO_VECTOR = range(FLAG_IDS, FLAG_IDS + 3)  # the barrier's own, which no kernel can be using
_MESSAGES = FLAG_IDS + 4  # this id and the next: one for each Vector core of a block
_SYNC_ALL_IDS = {True: (14,), False: (11, 12, 13)}  # the ids that SyncAll takes on the chip, by `aiv_only`


def cross_core_set_flag(mode: int, pipe: Pipe, flag_id: int) -> None:
    """Raises the flag once `pipe` has finished its earlier work.

    Mode 0 joins all cores of this kind; mode 1 the Vector cores of one AI Core; mode 2 goes from a
    Cube core to its Vector cores, or from all of those to it.
    """
    core, flag_id = current_core(), _checked_id("CrossCoreSetFlag", flag_id)
    expect_between(0, 2, mode=mode)
    if pipe in (None, Pipe.S):
        raise KernelError(
            Message(
                "a cross-core flag follows one pipe's work: give that pipe, such as PIPE_MTE3 or PIPE_FIX"
            )
        )
    if mode and not core.launch.mixed:
        raise KernelError(
            Message(
                "mode {mode} joins the cores of one AI Core: mark the kernel {mixed}",
                mode=mode,
                mixed=MIXED_KERNEL,
            )
        )
    if mode == CrossCoreMode.VECTOR_PAIR and core.kind is CoreKind.CUBE:
        raise KernelError(Message("mode 1 joins Vector cores: from a Cube core, use mode 0 or 2"))
    _set(CrossCoreMode(mode), pipe, flag_id)


def cross_core_wait_flag(flag_id: int) -> None:
    """Holds all issue until the flag is complete."""
    _wait(_checked_id("CrossCoreWaitFlag", flag_id))


@composite("SyncAll")
def sync_all(aiv_only: bool = True) -> None:
    """A barrier on all cores. In a mixed kernel, Cube cores take part only if not `aiv_only`."""
    core = current_core()
    _require_cross_core_flags("SyncAll")
    if not aiv_only and not core.launch.mixed:
        message = Message(
            "SyncAll<false> waits for both Cube and Vector cores, and this kernel has only one kind. "
            "It hangs on the chip."
        )
        core.report("invalid-sync", message, Message("Call SyncAll<true>."), "SyncAll")
    core.registers.sync_all_ids.update(_SYNC_ALL_IDS[aiv_only])
    issue(_drain)
    if not core.launch.mixed or (aiv_only and core.kind is CoreKind.VECTOR):
        _set(CrossCoreMode.ALL_OF_A_KIND, Pipe.MTE3, _ALL)
        _wait(_ALL)
    elif core.kind is CoreKind.VECTOR:
        _set(CrossCoreMode.CUBE_AND_VECTOR, Pipe.MTE3, _TO_CUBE)
        _wait(_TO_VECTOR)
    elif not aiv_only:
        _wait(_TO_CUBE)
        _set(CrossCoreMode.ALL_OF_A_KIND, Pipe.FIX, _ALL)
        _wait(_ALL)
        _set(CrossCoreMode.CUBE_AND_VECTOR, Pipe.MTE3, _TO_VECTOR)


def send_message(pipe: Pipe, vector_core: int) -> None:
    """Signals between a Cube core and the first or second of its Vector cores, in either direction."""
    _set(CrossCoreMode.MESSAGE, pipe, _MESSAGES + vector_core)


def await_message(vector_core: int) -> None:
    _wait(_MESSAGES + vector_core)


def _require_cross_core_flags(call: str) -> None:
    """Checks that the chip, and this kind of kernel, can pass flags between cores."""
    require_call(call)
    core = current_core()
    if core.launch.unscheduled:
        message = Message(
            "{call} needs the unit that carries flags between cores. "
            "The reference says that a kernel which is declared for one kind of core runs without it.",
            call=call,
        )
        qualifier = "__mix__(1, 0)" if core.kind is CoreKind.CUBE else "__mix__(0, 1)"
        advice = Message("Declare the kernel {qualifier}.", qualifier=qualifier)
        core.report("discouraged", message, advice, call)


def _checked_id(call: str, flag_id: int) -> int:
    """Checks a flag id of the kernel's own, and returns it as the chip takes it."""
    core = current_core()
    _require_cross_core_flags(call)
    if flag_id >= FLAG_IDS and core.launch.lenient:
        message = Message(
            "{call} has the id {flag_id}. The chip keeps only its lowest 4 bits, as is done here.",
            call=call,
            flag_id=flag_id,
        )
        core.report("discouraged", message, Message("Use the ids 0 to {last}.", last=FLAG_IDS - 1), call)
        flag_id %= FLAG_IDS
    expect_between(0, FLAG_IDS - 1, flag_id=flag_id)
    if flag_id not in core.registers.cross_core_ids:
        core.registers.cross_core_ids[flag_id] = core.site()
    return flag_id


def _set(mode: CrossCoreMode, pipe: Pipe, flag_id: int) -> None:
    issue(_plan, Kind.CROSS_CORE_SET_FLAG, Flag(Pipe(pipe), Pipe.S, int(flag_id), mode.value))
    core = current_core()
    core.is_repeatable = False
    core.launch.coherence.changes[0] += 1
    core.launch.turns.flags.set(core.place, mode, flag_id, core.launch.coherence.now)


def _wait(flag_id: int) -> None:
    issue(_plan, Kind.CROSS_CORE_WAIT_FLAG, Flag(Pipe.S, Pipe.S, int(flag_id)))
    core = current_core()
    core.has_waited(core.launch.turns.wait(core.place, flag_id, core.locate()))
    running.core = core


def _drain() -> Plan:
    return Plan(Form.of(Kind.SYNC_ALL, None))


def _plan(kind: Kind, flag: Flag) -> Plan:
    return Plan(Form.of(kind, flag.source, flag=flag))
