"""Flags and barriers between the cores of one launch."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.spelling import MARK_AS_MIXED, worded
from aicprof.profiler.model.cross_core import CrossCoreMode
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Flag, Form
from aicprof.profiler.recording.core import Plan, composite, current_core, issue, running
from aicprof.profiler.recording.tensors import expect_between

FLAG_IDS = 16
_ALL, _TO_CUBE, _TO_VECTOR = range(FLAG_IDS, FLAG_IDS + 3)  # the barrier's own, which no kernel can be using


def cross_core_set_flag(mode: int, pipe: Pipe, flag_id: int) -> None:
    """Raises the flag once `pipe` has finished its earlier work.

    Mode 0 joins all cores of this kind; mode 1 the Vector cores of one AI Core; mode 2 goes from a
    Cube core to its Vector cores, or from all of those to it.
    """
    expect_between(0, FLAG_IDS - 1, flag_id=flag_id)
    expect_between(0, 2, mode=mode)
    core = current_core()
    if pipe in (None, Pipe.S):
        raise KernelError(
            "a cross-core flag follows one pipe's work: give that pipe, such as PIPE_MTE3 or PIPE_FIX"
        )
    if mode and not core.launch.mixed:
        raise KernelError(worded("mode {} joins the cores of one AI Core: {}", mode, MARK_AS_MIXED))
    if mode == CrossCoreMode.VECTOR_PAIR and core.kind is CoreKind.CUBE:
        raise KernelError("mode 1 joins Vector cores: from a Cube core, use mode 0 or 2")
    _set(CrossCoreMode(mode), pipe, flag_id)


def cross_core_wait_flag(flag_id: int) -> None:
    """Holds all issue until the flag is complete."""
    expect_between(0, FLAG_IDS - 1, flag_id=flag_id)
    _wait(flag_id)


@composite("SyncAll")
def sync_all(aiv_only: bool = True) -> None:
    """A barrier on all cores. In a mixed kernel, Cube cores take part only if not `aiv_only`."""
    core = current_core()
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


def _set(mode: CrossCoreMode, pipe: Pipe, flag_id: int) -> None:
    issue(_plan, Kind.CROSS_CORE_SET_FLAG, Flag(Pipe(pipe), Pipe.S, int(flag_id), mode.value))
    core = current_core()
    core.launch.turns.flags.set(core.place, mode, flag_id, None)


def _wait(flag_id: int) -> None:
    issue(_plan, Kind.CROSS_CORE_WAIT_FLAG, Flag(Pipe.S, Pipe.S, int(flag_id)))
    core = current_core()
    core.launch.turns.wait(core.place, flag_id, core.locate())
    running.core = core


def _drain() -> Plan:
    return Plan(Form.of(Kind.SYNC_ALL, None))


def _plan(kind: Kind, flag: Flag) -> Plan:
    return Plan(Form.of(kind, flag.source, flag=flag))
