"""How a kernel uses local memory, and the changes that make room in it. Several rules ask this."""

from collections import defaultdict
from collections.abc import Collection, Hashable

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.queues import Declared, SetBuffers, ShrinkAndDouble
from aicprof.profiler.edits.tiling import ScaleTiles
from aicprof.profiler.model.hardware import BLOCK_BYTES, Memory
from aicprof.profiler.model.intervals import union_length
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Buffer

WASTED = 0.25  # of what is declared
FEW_TILES = 4  # for each core


def used_bytes(kernel: Kernel) -> dict[Memory, int]:
    """The most that any one block declares in each memory. Static tensors may overlap."""
    used: dict[Memory, int] = {}
    for declared in {block.buffers for block in kernel.blocks}:
        buffers = [kernel.buffers[index] for index in declared]
        for memory in Memory:
            if spans := [(buffer.address, buffer.end) for buffer in buffers if buffer.memory is memory]:
                used[memory] = max(used.get(memory, 0), union_length(*np.transpose(spans)))
    return used


def untouched_bytes(kernel: Kernel) -> dict[Buffer, int]:
    """For each buffer that the author declares, the bytes at the ends of its slots that nothing touches."""
    reach = dict.fromkeys(kernel.buffers, 0)
    for form in kernel.counts:
        for operand in form.operands:
            reach[operand.buffer] = max(reach.get(operand.buffer, 0), operand.offset + operand.span)
    return {
        buffer: max(0, buffer.size_bytes - reach[index]) * buffer.count
        for index, buffer in kernel.buffers.items()
        if buffer.memory is Memory.UB or not kernel.products  # the others are Matmul's own
    }


def lone_queues(kernel: Kernel) -> list[Buffer]:
    """The queues with one buffer that a core fills more than once, and that take turns with no other."""
    fills = dict.fromkeys(kernel.buffers, 0)
    for form, runs in kernel.counts.items():
        if form.kind is Kind.ALLOC_TENSOR:
            fills[form.operands[0].buffer] += runs
    lone = {
        index
        for index, buffer in kernel.buffers.items()
        if buffer.count == 1
        and buffer.producer != buffer.consumer
        and fills[index] > sum(index in block.buffers for block in kernel.blocks)
    }
    lone -= _ping_and_pong(kernel, lone)
    return [buffer for index, buffer in kernel.buffers.items() if index in lone]


def _ping_and_pong(kernel: Kernel, queues: Collection[int]) -> set[int]:
    """The queues that have one twin in their block: the same lines do the same work on both."""
    uses = defaultdict[int, set[Hashable]](set)
    for form in kernel.counts:
        in_gm = tuple(operand.buffer for operand in form.operands if operand.buffer not in kernel.buffers)
        for position, operand in enumerate(form.operands):
            if form.role is Role.WORK and operand.buffer in queues:
                uses[operand.buffer].add((form.location, form.op, position, in_gm))
    twins: set[int] = set()
    for declared in {block.buffers for block in kernel.blocks}:
        used = uses.keys() & declared
        twins.update(queue for queue in used if sum(uses[other] == uses[queue] for other in used) == 2)
    return twins


def on_busiest_cores(kernel: Kernel, queues: list[Buffer]) -> bool:
    """Whether any is on the busiest kind of core. Only for that kind is it known what overlap could save."""
    chip, busiest = kernel.profile.chip, kernel.busiest
    assert chip is not None
    return busiest is not None and any(
        chip.core_kind(queue.memory.core_kind) is busiest.kind for queue in queues
    )


def lacking_bytes(kernel: Kernel, queues: list[Buffer]) -> dict[Memory, int]:
    """By how much each memory would overflow if these queues had a second buffer."""
    chip = kernel.profile.chip
    assert chip is not None
    needed = used_bytes(kernel)
    for queue in queues:
        needed[queue.memory] += queue.size_bytes
    excess = {memory: size_bytes - chip.memory(memory).size_bytes for memory, size_bytes in needed.items()}
    return {memory: size_bytes for memory, size_bytes in excess.items() if size_bytes > 0}


def set_buffers(kernel: Kernel, queues: Collection[Buffer], count: int) -> SetBuffers:
    """The change that gives `count` buffers to these queues or, if there are none, to every queue."""
    chosen = (
        Declared(index, buffer.location) for index, buffer in kernel.buffers.items() if buffer in queues
    )
    return SetBuffers(count, tuple(chosen))


def halve_and_double(kernel: Kernel) -> Change:
    """The change that halves the tile, to make room for a second buffer in each queue that has one."""
    single = [buffer for buffer in kernel.buffers.values() if buffer.kind == "queue" and buffer.count == 1]
    return ScaleTiles(0.5).then(set_buffers(kernel, single, 2))


def shrink_and_double(kernel: Kernel) -> ShrinkAndDouble:
    """The change that makes that room from the buffers of which much is never touched."""
    assert kernel.profile.program is not None
    untouched, sizes = untouched_bytes(kernel), []
    for index, buffer in enumerate(kernel.profile.program.buffers):
        if buffer.kind != "static" and untouched.get(buffer, 0) > WASTED * buffer.count * buffer.size_bytes:
            size_bytes = max(BLOCK_BYTES, buffer.size_bytes - untouched[buffer] // buffer.count)
            sizes.append((Declared(index, buffer.location), size_bytes))
    return ShrinkAndDouble(tuple(sizes))
