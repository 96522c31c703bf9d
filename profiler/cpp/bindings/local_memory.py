"""A core's buffers, as C++ knows them: by number, and by the address of their bytes."""

import ctypes
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings import pointers
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.queues import Queues, position_named
from aicprof.profiler.cpp.bindings.wire import slot_of
from aicprof.profiler.model.hardware import CoreKind, HardEvent, Memory
from aicprof.profiler.ops import queues
from aicprof.profiler.ops.core_state import init_soc_state
from aicprof.profiler.ops.flags import drain
from aicprof.profiler.ops.watches import Watches
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.dtypes import uint8
from aicprof.profiler.recording.slots import Slot
from aicprof.profiler.recording.tensors import LocalTensor

_PIPES_OWN_FLAGS = 3  # from M to MTE1: it sets them as it starts, and waits for them as it ends
_NO_TAG = -1
_L0_MEMORIES = (Memory.L0A, Memory.L0B, Memory.L0C)


class _Pool(NamedTuple):
    """What one TPipe has handed out."""

    next_address: dict[Memory, int]
    buffer_count: int


class LocalMemory:
    """`reply` is where C++ finds a new buffer: its number, its bytes, its address and its size."""

    def __init__(self, core: Core, reply: "ctypes.Array[ctypes.c_int64]") -> None:
        self._core, self._reply = core, reply
        self._queues = Queues(core, self._give)
        self._watches = Watches(core)
        self._arrays: dict[int, int] = {}
        self._tags: dict[Slot, int] = {}
        self._outer_pools: list[_Pool] = []  # of the TPipes within whose lives another has begun

    def begin_block(self) -> None:
        self._queues.begin_block()
        self._arrays.clear()
        self._tags.clear()
        self._outer_pools.clear()

    def end_block(self) -> None:
        self._watches.end_block()

    def calls(self) -> Calls:
        return {
            **self._queues.calls(),
            "LocalTensor": self._local_tensor,
            "TensorAt": self._tensor_at,
            "InitBuffer": self._init_buffer,
            "MemoryStart": pointers.memory_start,
            "StaticArray": self._static_array,
            "SlotAt": self._slot_at,
            "InitBufPool": lambda where, size: queues.reserve(position_named(where).memory, size),
            "PoolOverflow": self._pool_overflow,
            "PoolMoved": self._pool_moved,
            "PopStackBuffer": self._pop_stack_buffer,
            "ResetPool": self._reset_pool,
            "InitPipe": self._init_pipe,
            "ResumePipe": self._resume_pipe,
            "ResetPipe": self._reset_pipe,
            "DestroyPipe": self._destroy_pipe,
            "Touch": self._touch,
            "TouchMore": self._touch_more,
            "CheckLocalMemoryIA": self._watches.set_register,
            "SetUserTag": lambda buffer, index, tag: self._tags.update({slot_of(buffer, index): tag}),
            "GetUserTag": lambda buffer, index: self._tags.get(slot_of(buffer, index), _NO_TAG),
        }

    def _touch(self, offset: int, buffer: int, index: int, size_bytes: int, writes: bool) -> bool:
        """Returns whether C++ may count the next accesses by itself."""
        slot = slot_of(buffer, index)
        whole = LocalTensor.on(slot, 0, slot.buffer.size_bytes, np.dtype(f"u{size_bytes}"))
        if offset + size_bytes > whole.size_bytes:
            whole.overrun(Message("element {index}", index=offset // size_bytes), offset + size_bytes, writes)
            whole = LocalTensor.on(slot, 0, offset + size_bytes, whole.dtype)
        whole.touch(offset // size_bytes, writes)
        return slot.uncomputed is None or not slot.uncomputed[: slot.buffer.size_bytes].any()

    def _touch_more(
        self, address: int, buffer: int, index: int, writes: bool, accesses: int, count: int
    ) -> None:
        """`address` is that of `count` pieces, each a start and an end."""
        edges = (ctypes.c_uint64 * (2 * count)).from_address(address)[:]
        run = self._core.scalars()
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            run.touch(buffer, index, start, end - start, writes, accesses)
            accesses = 0  # they are all counted with the first piece

    def _give(self, slot: Slot) -> None:
        self._core.store.depend_on("core")  # the address of its bytes
        self._reply[:] = [slot.buffer_id, slot.data.ctypes.data, slot.address, slot.buffer.size_bytes]

    def _local_tensor(self, where: str, address: int, size: int) -> None:
        self._give(LocalTensor(position_named(where), address, size, uint8).slot)

    def _tensor_at(self, where: str, address: int, size: int) -> None:
        """The size is only a note, so it is cut to what the memory has. With none, it is all of that."""
        memory = self._core.chip.memory(position_named(where).memory)
        start = address - address % memory.align_bytes
        room = memory.size_bytes - start
        self._local_tensor(where, start, max(1, min(room, address - start + size) if size else room))

    def _init_buffer(self, where: str, size: int, address: int | None) -> None:
        position = position_named(where)
        if position.memory in _L0_MEMORIES and not self._core.next_address.get(position.memory):
            size = self._cut_to(position.memory, size)
        self._give(queues.make_buffer(position, self._usable(where, size), uint8, address).slot)

    def _cut_to(self, memory: Memory, size: int) -> int:
        """Generated code takes all of an L0 as one buffer, with a size that the chip does not check."""
        capacity_bytes = self._core.chip.memory(memory).size_bytes
        if size > capacity_bytes:
            message = Message(
                "This buffer of {size_bytes} B is larger than {memory}, which has {capacity_bytes} B. "
                "It is taken as all of that memory.",
                size_bytes=size,
                memory=memory,
                capacity_bytes=capacity_bytes,
            )
            self._core.report("discouraged", message, Message("Make it smaller."), "InitBuffer")
        return min(size, capacity_bytes)

    def _pop_stack_buffer(self) -> None:
        self._give(queues.spare_ub(queues.spare_bytes().size_bytes, uint8).slot)

    def _slot_at(self, memory: str, address: int, may_miss: bool) -> int:
        if may_miss and address >= self._core.chip.memory(Memory[memory]).size_bytes:
            return -1
        self._give(slot := pointers.slot_at(memory, address))
        return slot.index

    def _static_array(self, memory: str, declaration: int, size: int) -> int:
        """Arrays lie end to end, in the order in which the block meets them."""
        if declaration not in self._arrays:
            self._arrays[declaration] = queues.make_buffer(pointers.POSITIONS[memory], size, uint8).address
        return self._arrays[declaration]

    def _usable(self, where: str, size: int) -> int:
        """Template libraries declare all of Fixpipe's buffers as one. Only the first, for scales, is here."""
        return min(size, self._core.chip.memory(Memory.FB).size_bytes) if where == "C2PIPE2GM" else size

    def _pool_overflow(self, wanted: int, used: int, size: int) -> None:
        message = Message(
            "The pool overflows: this asks for {wanted_bytes} B, and earlier buffers hold {used_bytes} of "
            "its {size_bytes} B. On the chip the buffer then lies on what follows the pool.",
            wanted_bytes=wanted,
            used_bytes=used,
            size_bytes=size,
        )
        self._core.report("invalid-argument", message, Message("Make the pool larger."), "TBufPool")

    def _pool_moved(self, start: int) -> None:
        message = Message(
            "This pool began at address {start}, and was reset. On the chip it then hands out buffers from "
            "address 0, over any that lie there, as is done here.",
            start=start,
        )
        advice = Message("Keep the buffers from before Reset, or call InitBufPool again.")
        self._core.report("discouraged", message, advice, "TBufPool Reset")

    def _reset_pool(self, where: str, start: int, end: int) -> None:
        memory = position_named(where).memory
        self._queues.retire(lambda slot: slot.buffer.memory is memory and start <= slot.address < end)

    def _init_pipe(self, has_another: bool) -> None:
        """A new TPipe ends whatever an earlier one of this block has left."""
        core = self._core
        if has_another:
            core.report(
                "invalid-sync" if core.next_address else "discouraged",
                Message(
                    "This makes a TPipe while another still exists. On the chip the two share their flags, "
                    "and may hang."
                ),
                Message("Use one TPipe, or call Destroy on the first."),
                "TPipe constructor",
            )
            self._outer_pools.append(_Pool(dict(core.next_address), core.buffer_count))
        self._destroy_pipe(drains=True)
        init_soc_state()
        self._hold_own_flags()

    def _resume_pipe(self) -> None:
        """Each TPipe has a pool of its own, so an outer one goes on where it was when an inner one began."""
        pool = self._outer_pools.pop()
        self._core.next_address.update(pool.next_address)
        self._core.buffer_count = pool.buffer_count
        self._hold_own_flags()

    def _hold_own_flags(self) -> None:
        core = self._core
        if core.kind is CoreKind.CUBE or core.architecture.shares_cores:
            for _ in range(_PIPES_OWN_FLAGS):
                core.events.hold(HardEvent.M_MTE1, Message("the TPipe"))

    def _reset_pipe(self) -> None:
        self._destroy_pipe(drains=False)
        init_soc_state()

    def _destroy_pipe(self, drains: bool) -> None:
        if drains and self._core.next_address:
            drain()
        self._queues.retire_all(drains)
        self._core.next_address.clear()
        self._core.buffer_count = 0
        self._core.events.release_all()
