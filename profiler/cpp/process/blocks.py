"""Runs the blocks of one launch in C++, each with the bindings of its core."""

import ctypes
import functools
from typing import NamedTuple

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings import texts
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.calls.table import IN_A_KERNEL
from aicprof.profiler.cpp.bindings.dumps import dump_tensor
from aicprof.profiler.cpp.bindings.global_elements import GlobalElements
from aicprof.profiler.cpp.bindings.local_memory import LocalMemory
from aicprof.profiler.cpp.bindings.matmul import Matmuls
from aicprof.profiler.cpp.bindings.pointers import aligned_bytes
from aicprof.profiler.cpp.bindings.unwritten import UnwrittenScalars, show_ub
from aicprof.profiler.cpp.process.recall.learning import Recaller
from aicprof.profiler.cpp.process.recall.table import CallTable
from aicprof.profiler.cpp.process.session import Caller, Session
from aicprof.profiler.model.hardware import CoreKind, Memory
from aicprof.profiler.ops.queries import get_task_ratio
from aicprof.profiler.recording.core import Core


class BoundCore(NamedTuple):
    core: Core
    caller: Caller
    local_memory: LocalMemory


class BlockRunner:
    """`launch` is the address of the launch in C++. `earlier` is a core of the last launch, to use again.

    With no `table`, the engine answers every call.
    """

    def __init__(
        self, session: Session, launch: int, earlier: BoundCore | None, table: CallTable | None
    ) -> None:
        self._session, self._launch, self._table = session, launch, table
        self.cores = {earlier.core: earlier} if earlier else {}
        self._matmuls = Matmuls(session.memory)
        self.has_worked = False

    def run(self, core: Core) -> None:
        """Runs the block that this core has begun."""
        session, thread = self._session, self._session.thread
        session.activity.runs_on_this_thread(core)
        if core not in self.cores:
            self.cores[core] = self._bind(core)
        thread.core = self.cores[core].caller
        self.cores[core].local_memory.begin_block()
        show_ub(core, session.runtime)
        self._run_in_cpp(core, thread.core.recaller)
        self.cores[core].local_memory.end_block()
        self.has_worked = self.has_worked or _has_touched_memory(core)

    def _run_in_cpp(self, core: Core, recaller: Recaller | None) -> None:
        if recaller:
            recaller.begin_block()
        on_cube = core.kind is CoreKind.CUBE and bool(self._session.job.build.cube_library)
        changes_address, _ = core.launch.coherence.changes.buffer_info()
        is_compiled = self._session.runtime.aicprof_run_block(
            self._launch,
            on_cube,
            core.block_index,
            core.launch.block_count,
            get_task_ratio(),
            changes_address,
            ctypes.addressof(recaller.native) if recaller else 0,
        )
        if not is_compiled:
            raise InputError(
                Message("this launch is not compiled for Cube cores: move it out of the #if on their macros")
            )

    def _bind(self, core: Core) -> BoundCore:
        session = self._session
        core.memories[Memory.UB] = aligned_bytes(core.chip.memories.ub.size_bytes)
        local_memory = LocalMemory(core, (ctypes.c_int64 * 4).in_dll(session.runtime, "aicprof_reply"))
        calls: Calls = {
            **texts.calls(session.recorder),
            **IN_A_KERNEL,
            **local_memory.calls(),
            **GlobalElements(session.memory).calls(),
            **UnwrittenScalars(core, session.memory, session.runtime).calls(),
            **self._matmuls.calls(),
            "Wrapped": session.wraps.report,
            "DumpTensor": functools.partial(dump_tensor, session.job.language),
            "GetClockCycle": lambda: round(session.clock.cycles()),
            "GetSystemCycle": session.clock.system_ticks,
            "EndBlock": lambda: None,  # it only brings the last scalar work
        }
        recaller = (
            Recaller(core, self._table, session.memory, session.thread.move_to) if self._table else None
        )
        return BoundCore(core, Caller(calls, {}, recaller), local_memory)


def _has_touched_memory(core: Core) -> bool:
    has_scalar_accesses = core.has_scalar_accesses or core.launch.reads_aside
    return bool(has_scalar_accesses) or any(plan and (plan.slots or plan.gm) for plan in core.plans.values())
