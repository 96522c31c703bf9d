"""Pointers into local memory: from an address to the buffer that holds it."""

import ctypes
import itertools
import mmap
import weakref

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Array, uint8
from aicprof.profiler.recording.slots import Slot
from aicprof.profiler.recording.tensors import LocalTensor, Position

POSITIONS = {
    position.memory.name: position
    for position in (Position[name] for name in ("VECCALC", "A1", "A2", "B2", "CO1", "C2", "C2PIPE2GM"))
}
_LOCAL_ADDRESS_BITS = 32  # any wider address is a pointer of this process
_STARTS = range(16 << _LOCAL_ADDRESS_BITS, 1 << 46, 1 << _LOCAL_ADDRESS_BITS)
_next_starts = itertools.cycle(_STARTS)

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_size_t
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t)


def aligned_bytes(size_bytes: int) -> Array:
    """Zeros at a multiple of 4 GiB. Kernels take the low 32 bits of a pointer as its address in UB."""
    access, sharing = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    for wanted in itertools.islice(_next_starts, len(_STARTS)):
        start = _libc.mmap(wanted, size_bytes, access, sharing, -1, 0)
        if start == wanted:
            memory = (ctypes.c_uint8 * size_bytes).from_address(start)
            weakref.finalize(memory, _libc.munmap, start, size_bytes).atexit = False
            return np.frombuffer(memoryview(memory), np.uint8)
        _libc.munmap(start, size_bytes)
    raise MemoryError


def memory_start(name: str) -> int:
    core = current_core()
    core.store.depend_on("core")
    return core.memory(Memory[name]).ctypes.data


def on_chip(address: int) -> int:
    """The address within UB, from either such an address or a pointer into UB's bytes."""
    return address - memory_start("UB") if address >> _LOCAL_ADDRESS_BITS else address


def slot_holding(first: int, last: int, memory: Memory = Memory.UB) -> Slot | None:
    """The slot that holds both addresses. Of buffers that overlap, it is one of the latest."""
    core = current_core()
    for buffer in reversed(core.declared):
        for slot in core.slots[buffer]:
            end = slot.address + slot.buffer.size_bytes
            if slot.buffer.memory is memory and slot.address <= first <= last < end:
                return slot
    return None


def is_only_buffer(name: str, size_bytes: int) -> bool:
    """Whether a buffer of this size is the whole memory, and the block has declared no other there."""
    core, memory = current_core(), Memory[name]
    declared = sum(buffer.memory is memory for buffer in core.declared.values())
    return size_bytes == core.chip.memory(memory).size_bytes and declared <= 1


def slot_at(name: str, address: int) -> Slot:
    """The slot at an address. Where the kernel declares no buffer, it is the whole memory."""
    size = current_core().chip.memory(Memory[name]).size_bytes
    if address >= size:
        raise KernelError(
            Message(
                "this pointer is not in {memory}: cast its address to a pointer into that memory", memory=name
            )
        )
    return slot_holding(address, address, Memory[name]) or LocalTensor(POSITIONS[name], 0, size, uint8).slot
