"""Flags and barriers, as C++ spells them."""

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.wire import TYPES
from aicprof.profiler.library import soft_sync, spilling
from aicprof.profiler.model.hardware import HardEvent, Pipe
from aicprof.profiler.ops import absent_pipes, atomics, cross_core, flags
from aicprof.profiler.recording.core import current_core


def _pipe(name: str) -> Pipe | None:
    return None if name == "PIPE_ALL" else Pipe[name.removeprefix("PIPE_")]


def _flag_between(sets: bool, source: str, target: str, event_id: int) -> None:
    event = f"{source.removeprefix('PIPE_')}_{target.removeprefix('PIPE_')}"
    if event not in HardEvent.__members__:
        raise KernelError(
            Message(
                "the chip has no flag from {source} to {target}: go through a third pipe",
                source=source,
                target=target,
            )
        )
    if sets:
        absent_pipes.set_flag(HardEvent(event), event_id)
    else:
        flags.wait_flag(HardEvent(event), event_id)


def _cross_core_set_flag(mode: int, pipe: str, flag_id: int) -> None:
    cross_core.cross_core_set_flag(mode, _pipe(pipe) or Pipe.S, flag_id)


CALLS: Calls = {
    "SetFlag": absent_pipes.set_flag,
    "WaitFlag": flags.wait_flag,
    "FlagBetween": _flag_between,
    "PipeBarrier": lambda pipe: absent_pipes.pipe_barrier(_pipe(pipe)),
    "FetchEventID": lambda event: current_core().events.fetch(event),
    "AllocEventID": lambda event: current_core().events.allocate(event),
    "ReleaseEventID": lambda event, number: current_core().events.give_back(event, number),
    "WriteSpmBuffer": spilling.write_spm,
    "ReadSpmBuffer": spilling.read_spm,
    "SetAtomicType": lambda type_name: atomics.set_atomic_type(TYPES[type_name]),
    "SetAtomicOperation": atomics.set_atomic_operation,
    "CrossCoreSetFlag": _cross_core_set_flag,
    "CrossCoreWaitFlag": cross_core.cross_core_wait_flag,
    "SyncAll": cross_core.sync_all,
    "SoftSyncAll": soft_sync.on_vector_cores(soft_sync.soft_sync_all),
    "IBFlip": soft_sync.on_vector_cores(soft_sync.ib_flip),
    "InitBlockOrder": soft_sync.on_vector_cores(soft_sync.init_block_order),
    "WaitPreBlock": soft_sync.on_vector_cores(soft_sync.wait_previous_block),
    "NotifyNextBlock": soft_sync.on_vector_cores(soft_sync.notify_next_block),
    "AwaitCount": soft_sync.on_vector_cores(soft_sync.await_count),
    "CountUp": soft_sync.on_vector_cores(soft_sync.count_up),
}
