"""Is the pipeline deep enough for copies and compute to overlap?"""

from aicprof.analyzers.glossary import COLLECT_PIPES
from aicprof.analyzers.kernels import Kernel
from aicprof.analyzers.quantities import percent, plural
from aicprof.analyzers.rules import Judgement, Status, unknown
from aicprof.analyzers.rules.buffer_use import lacking_bytes, lone_queues
from aicprof.analyzers.rules.tile_size import FULL_SPEED_BYTES

SEVERE = 0.3  # of core time that overlap could save
WITHOUT_A_CAUSE = 0.2  # where no queue is short of a buffer, the least that is worth a warning
FEW_TILES = 4


def judge(kernel: Kernel) -> Judgement:
    now, limit = kernel.metrics["parallelism"], kernel.metrics["parallelism_limit"]
    if now is None:
        return unknown("how busy each pipe is", COLLECT_PIPES)
    if limit is None:
        return Judgement(
            Status.PASS, "The kernel neither copies nor computes on a pipe, so nothing can overlap."
        )
    hideable = kernel.hideable_share
    evidence = (
        f"Parallelism is {now:.2f} of a possible {limit:.2f}: "
        f"perfect overlap would save at most {percent(hideable)} of core time."
    )
    if kernel.at_memory_limit:
        return Judgement(
            Status.PASS, f"{evidence} Memory is at its limit, so more buffers would gain little."
        )
    if not kernel.overlap_pays:
        return Judgement(Status.PASS, evidence)

    if queues := lone_queues(kernel):
        places = ", ".join(dict.fromkeys(queue.location for queue in queues))
        smaller = " Halve the tile to make room." if lacking_bytes(kernel, queues) else ""
        return Judgement(
            Status.FAIL if hideable >= SEVERE else Status.WARN,
            f"{evidence} {plural(len(queues), 'queue')} {'has' if len(queues) == 1 else 'have'} only "
            f"one buffer ({places}).",
            f"Give each 2 buffers, so that one is filled while the other is used.{smaller}",
            queues[0].location,
        )
    if hideable < WITHOUT_A_CAUSE:
        return Judgement(Status.PASS, evidence)
    if not kernel.blocks:
        advice = (
            "Give each queue 2 buffers, and each core several tiles. If they have that, "
            "look for barriers in the loop."
        )
        return Judgement(Status.WARN, evidence, advice, None, hideable * kernel.time_us)

    location, copies = max(kernel.copies_by_line.items(), key=lambda each: each[1], default=(None, 0))
    if (tiles := round(copies / len(kernel.blocks))) <= FEW_TILES:
        evidence += (
            f" A core has only {plural(max(1, tiles), 'tile')}, so its pipeline mostly fills and drains."
        )
        if max((size_bytes for _, _, size_bytes in kernel.gm_copies()), default=0) <= FULL_SPEED_BYTES:
            return Judgement(Status.PASS, f"{evidence} The input is too small for more.")
        return Judgement(Status.WARN, evidence, "Halve the tile, and use 2 buffers.", location)
    if any(buffer.count > 1 for buffer in kernel.buffers.values()):
        advice = (
            "The queues have their buffers: look for a barrier or a scalar read in the loop, "
            "and free each tensor early."
        )
    else:
        advice = (
            "Alternate between two sets of tensors, each with its own event ids, or use queues of 2 buffers."
        )
    return Judgement(Status.WARN, evidence, advice, location)
