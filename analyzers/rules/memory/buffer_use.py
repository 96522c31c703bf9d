"""Is local memory spent where it helps, and is there room for a second buffer?"""

from aicprof.analyzers.bound import is_bound_only_by, overlap_pays
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.headroom import beside_compute_us
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent, size
from aicprof.analyzers.rules.memory.local_room import (
    FEW_TILES,
    WASTED,
    halve_and_double,
    lacking_bytes,
    lone_queues,
    on_busiest_cores,
    shrink_and_double,
    untouched_bytes,
    used_bytes,
)
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.messages import Message, listed, sentences
from aicprof.profiler.edits.speeds import Part
from aicprof.profiler.model.hardware import Memory

CROWDED = 0.75  # of a memory: past this, bytes that are never touched keep the tiles from growing
_WHOLE = 0.99  # of a memory: catlass and TileLang declare it as one buffer, and place their tiles in that
_AT_A_LIMIT = (Part.V, Part.M, Part.S, Part.MEMORY)  # which more room does not lift


def judge(kernel: Kernel) -> Judgement:
    chip = kernel.profile.chip
    if not kernel.blocks or chip is None:
        return unknown(Message("the kernel's buffers"), COLLECT_INSTRUCTIONS)
    used = used_bytes(kernel)
    if not used:
        return passed(Message("The kernel declares no local buffer."))
    shares = {memory: size_bytes / chip.memory(memory).size_bytes for memory, size_bytes in used.items()}
    amounts = (
        Message("{size} of {memory} ({share})", size=size(used[memory]), memory=memory, share=percent(share))
        for memory, share in shares.items()
    )
    evidence = Message("Buffers take {amounts}.", amounts=listed(amounts))
    for memory, share in shares.items():
        buffers = {buffer for buffer in kernel.buffers.values() if buffer.memory is memory}
        is_laid_out_by_hand = share > _WHOLE and len(buffers) == 1
        if share <= CROWDED or is_laid_out_by_hand:
            continue
        if waste := _of_waste(kernel, memory, used[memory], evidence):
            return waste
    return _of_second_buffers(kernel, evidence) or passed(evidence)


def _of_waste(kernel: Kernel, memory: Memory, declared_bytes: int, evidence: Message) -> Judgement | None:
    """The judgement if much of this memory is never touched, and the room would be of use."""
    untouched = {
        buffer: count for buffer, count in untouched_bytes(kernel).items() if buffer.memory is memory
    }
    is_wasted = WASTED * declared_bytes < sum(untouched.values()) <= declared_bytes
    if not is_wasted or not _is_refilled(kernel, memory) or is_bound_only_by(kernel, *_AT_A_LIMIT):
        return None
    worst = max(untouched, key=untouched.__getitem__)
    waste = Message(
        "{size} of {memory} is never touched, {most} in one buffer.",
        size=size(sum(untouched.values())),
        memory=memory,
        most=size(untouched[worst]),
    )
    advice = Message(
        "Shrink that buffer to what it holds, and give the room to larger tiles or a second buffer."
    )
    trials = (Proposal(shrink_and_double(kernel)),) if lone_queues(kernel) else ()
    return Judgement(Status.WARN, sentences(evidence, waste), advice, worst.location, trials=trials)


def _of_second_buffers(kernel: Kernel, evidence: Message) -> Judgement | None:
    """The judgement if second buffers would pay, but do not fit."""
    queues = lone_queues(kernel)
    lacking = lacking_bytes(kernel, queues)
    memory = next((queue.memory for queue in queues if queue.memory in lacking), None)
    if memory is None or not overlap_pays(kernel) or not on_busiest_cores(kernel, queues):
        return None
    largest = max((queue for queue in queues if queue.memory is memory), key=lambda queue: queue.size_bytes)
    overflow = Message(
        "A second buffer for each queue would overflow {memory} by {size}.",
        memory=memory,
        size=size(lacking[memory]),
    )
    advice = Message("Halve the tile, and give each queue 2 buffers.")
    return fix(Status.WARN, sentences(evidence, overflow), advice, largest.location, halve_and_double(kernel))


def _is_refilled(kernel: Kernel, memory: Memory) -> bool:
    """Whether a core loads tile after tile into this memory. If not, more room would be of no use."""
    in_memory = {index for index, buffer in kernel.buffers.items() if buffer.memory is memory}
    return any(
        kernel.trips_by_line[form.location] > FEW_TILES
        and any(operand.buffer in in_memory for operand in form.operands)
        for form, _, _ in kernel.gm_copies()
    )


RULE = Rule("buffer-use", judge, order=150, headroom_us=beside_compute_us)
