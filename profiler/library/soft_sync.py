"""Synchronisation between Vector cores through a workspace in global memory, which must start as zeros.

Each takes a workspace of int32, in which a flag is the first of a block's 8 elements, and some UB. The
copies and flags are those of the pass that finds what it waits for; the passes before it show as one wait.
"""

from collections.abc import Callable

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES, CoreKind, HardEvent
from aicprof.profiler.ops.atomics import set_atomic
from aicprof.profiler.ops.copies import DataCopyParams, data_copy
from aicprof.profiler.ops.flags import drain, synchronise
from aicprof.profiler.ops.queries import get_block_idx, get_block_num, get_task_ratio
from aicprof.profiler.ops.queues import spare_ub
from aicprof.profiler.ops.support import require_call
from aicprof.profiler.ops.vector.moves import duplicate
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, int32
from aicprof.profiler.recording.issuing import composite, parts_of
from aicprof.profiler.recording.shadows.shadow import Cells
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor

_FLAG_SIZE = BLOCK_BYTES // int32.itemsize  # elements
_SYNCHRONISING = Message("synchronising through global memory")
_DECIDES_WAIT = Message("decides how long it waits")


def on_vector_cores(call: Callable[..., None]) -> Callable[..., None]:
    """Wraps a call so that it does nothing on the Cube core of a mixed kernel."""

    def guarded(*arguments: object) -> None:
        core = current_core()
        if not (core.launch.mixed and core.kind is CoreKind.CUBE):
            call(*arguments)

    return guarded


def _await(flags: GlobalTensor, count: int, done: Callable[[Array], bool]) -> None:
    """Lets the other blocks run until `done` is true of the values of `count` flags."""
    core, size_bytes = current_core(), ((count - 1) * _FLAG_SIZE + 1) * int32.itemsize
    require_call(core.parent)
    if size_bytes > flags.size_bytes:
        raise flags.out_of_bounds(Message("the workspace"), size_bytes)
    values = flags.array.data[flags.offset : flags.offset + size_bytes].view(int32)[::_FLAG_SIZE]
    awaited = Cells(flags.array.buffer_id, flags.offset, values.shape, values.strides, values.itemsize)
    core.require_data(_SYNCHRONISING, awaited)
    core.launch.polling.wait_until(
        core, flags.array.buffer_id, flags.offset, size_bytes, lambda: done(values)
    )
    core.require_data(_SYNCHRONISING, awaited)
    core.shadows.require(awaited, core.parent, _DECIDES_WAIT)


def _fetch(ub: LocalTensor, flags: GlobalTensor, count: int, done: Callable[[Array], bool]) -> None:
    """Waits as `_await` does, and then copies the flags to UB and reads them."""
    _await(flags, count, done)
    data_copy(ub, flags, count * _FLAG_SIZE)
    synchronise(HardEvent.MTE2_S)
    for index in range(count):
        ub.get_value(index * _FLAG_SIZE)


def _store(flag: GlobalTensor, ub: LocalTensor, value: int) -> None:
    ub.set_value(0, value)
    synchronise(HardEvent.S_MTE3)
    data_copy(flag, ub, _FLAG_SIZE)


def ib_flip(
    workspace: GlobalTensor, ub: LocalTensor, block: int, event: int, aiv_only: bool, to: int
) -> None:
    """`IBSet` waits for a flag to be 0 and makes it 1; `IBWait` does the reverse."""
    flags_per_event = get_block_num() if aiv_only else 2 * get_block_num()
    flag = workspace[(event * flags_per_event + block) * _FLAG_SIZE :]
    with parts_of("IBSet" if to else "IBWait"):
        drain()
        _fetch(ub, flag, 1, lambda values: values[0] == 1 - to)
        _store(flag, ub, to)
        drain()


@composite("SyncAll")
def soft_sync_all(workspace: GlobalTensor, ub: LocalTensor, cores: int, aiv_only: bool) -> None:
    """Each core counts its arrivals in a flag of its own, and waits until no other is behind."""
    cores = cores or get_block_num() * (1 if aiv_only else get_task_ratio())
    own = get_block_idx() * _FLAG_SIZE
    drain()
    _fetch(ub[own:], workspace[own:], 1, lambda _: True)
    arrivals = int(ub.elements[own]) + 1
    _store(workspace[own:], ub[own:], arrivals)
    synchronise(HardEvent.MTE3_MTE2)
    _fetch(ub, workspace, cores, lambda values: values.min() >= arrivals)


@composite("InitDetermineComputeWorkspace")
def init_block_order(workspace: GlobalTensor, ub: LocalTensor) -> None:
    """For `WaitPreBlock` and `NotifyNextBlock`, which keep the number of the round in UB, after the flags."""
    size = get_block_num() * _FLAG_SIZE
    require_call("InitDetermineComputeWorkspace")
    drain()
    if get_block_idx() == 0:
        _fill(workspace, ub, 0, size)
    ub.set_value(size, 1)
    drain()


@composite("WaitPreBlock")
def wait_previous_block(workspace: GlobalTensor, ub: LocalTensor) -> None:
    blocks, own = get_block_num(), get_block_idx()
    drain()
    this_round = ub.get_value(blocks * _FLAG_SIZE)
    _fetch(
        ub,
        workspace,
        blocks,
        lambda values: bool((values[:own] == this_round).all() and not values[own:].any()),
    )
    drain()


@composite("NotifyNextBlock")
def notify_next_block(workspace: GlobalTensor, ub: LocalTensor) -> None:
    size, own = get_block_num() * _FLAG_SIZE, get_block_idx() * _FLAG_SIZE
    require_call("NotifyNextBlock")
    drain()
    this_round = ub.get_value(size)
    if own + _FLAG_SIZE == size:
        _fill(workspace, ub, 0, size)
    else:
        _fill(workspace[own:], ub[own:], this_round, _FLAG_SIZE)
    ub.set_value(size, this_round + 1)
    drain()


def _fill(workspace: GlobalTensor, ub: LocalTensor, value: int, size: int) -> None:
    duplicate(ub, value, size)
    synchronise(HardEvent.V_MTE3)
    data_copy(workspace, ub, size)


@composite("GroupBarrier")
def await_count(counter: GlobalTensor, count: int) -> None:
    """Half of a `GroupBarrier`, whose cores each read a counter of their own."""
    _await(counter, 1, lambda values: values[0] >= count)
    counter.invalidate_cache()
    counter.get_value(0)


@composite("GroupBarrier")
def count_up(first: GlobalTensor, counters: int, stride_bytes: int) -> None:
    """The other half: adds 1 to every counter."""
    ones = spare_ub(counters * _FLAG_SIZE, int32)
    for index in range(counters):
        ones.set_value(index * _FLAG_SIZE, 1)
    synchronise(HardEvent.S_MTE3)
    set_atomic("add", int32)
    data_copy(first, ones, DataCopyParams(counters, 1, 0, stride_bytes // BLOCK_BYTES - 1))
    set_atomic(None)
