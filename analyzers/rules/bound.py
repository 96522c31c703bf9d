"""What bounds the kernel, and is that a limit of the chip or one that the kernel can lift?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import SATURATED, Busiest, Kernel
from aicprof.analyzers.metrics.breakdown import Breakdown
from aicprof.analyzers.metrics.glossary import COLLECT_BYTES, COLLECT_PIPES
from aicprof.analyzers.metrics.meter import ratio_name
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules import Judgement, Overall, Rule, Status, unknown
from aicprof.profiler.model.hardware import COMPUTE_PIPES, Pipe
from aicprof.profiler.model.kinds import Role

ROOM_FOR_CORES = 0.25  # more cores are advised only while start-up is under this share
_OF_SCALAR_WORK = (
    "scalar-loops",
    "scalar-arithmetic",
    "global-elements",
    "short-calls",
    "tile-size",
    "tails",
    "matmul-tiling",
)
_OF_WAITS = (
    "double-buffering",
    "synchronisation",
    "scalar-waits",
    "core-waits",
    "buffer-use",
    "tile-size",
    "matmul-tiling",
)
_OF_COPIES = ("tile-size", "repeated-loads", "shape", "same-address", "matmul-tiling")


class BetweenKernels(NamedTuple):
    headline: str
    judgement: Judgement


def between_kernels(parts: Breakdown) -> BetweenKernels | None:
    """The bound of a profile that computes for less than half of its time."""
    computing, communication, overlapped, free = parts
    if computing is None or communication is None or overlapped is None or free is None:
        return None
    exposed = communication - overlapped
    if computing >= exposed + free:
        return None
    computes, communicates, idles = (
        percent(part / (computing + exposed + free)) for part in (computing, exposed, free)
    )
    evidence = (
        f"The chip computes for {computes} of the time, only communicates for {communicates}, "
        f"and idles for {idles}."
    )
    if exposed > free:
        cause = f"bound by communication, which takes {communicates} with no compute beside it"
        advice = (
            "Faster kernels gain little. Look for a slow rank that this one waits for, "
            "and overlap the collectives with compute."
        )
    else:
        cause = f"the chip idles for {idles} of the time"
        advice = (
            "Faster kernels gain little. Look at the host: synchronous calls, data loading, "
            "and many small launches."
        )
    return BetweenKernels(cause, Judgement(Status.WARN, evidence, advice))


def headline(kernel: Kernel) -> str | None:
    """A few words on the bound."""
    if (busiest := kernel.busiest) is None:
        return None
    if kernel.mostly_start_up:
        return "bound by task start-up"
    if kernel.outside_cores_share > 0.5:
        return f"the mean core runs for only {percent(1 - kernel.outside_cores_share)} of the task"
    if kernel.at_memory_limit:
        return "bound by memory bandwidth"
    pipe = f"{busiest.pipe.name} ({busiest.pipe.job})"
    if busiest.ratio >= SATURATED:
        return f"bound by {pipe}, which is busy {percent(busiest.ratio)} of the time"
    return f"no pipe is saturated: the busiest is {pipe}, at {percent(busiest.ratio)}"


def judge(kernel: Kernel) -> Judgement:
    if (busiest := kernel.busiest) is None:
        return unknown("how busy each pipe is", COLLECT_PIPES)
    pipe, location = busiest.pipe, _costliest_line(kernel, busiest)
    evidence = (
        f"{pipe.name} ({pipe.job}) is the busiest pipe: "
        f"{ratio_name(busiest.kind, pipe)} is {busiest.ratio:.2f}."
    )
    if (memory_share := kernel.memory_share) is not None:
        evidence += f" Global memory works at {percent(memory_share)} of what it can give."

    if kernel.mostly_start_up:
        evidence += f" {percent(kernel.start_up_share)} of the task's time is start-up and shutdown."
        advice = "The task is short for its start-up time: fuse it with a neighbour, or give it more data."
        return Judgement(
            Status.WARN, evidence, advice, kernel.location, kernel.start_up_share * kernel.time_us
        )
    if kernel.outside_cores_share > 0.5:
        evidence += f" But the mean core runs for only {percent(1 - kernel.outside_cores_share)} of the task."
        advice = (
            "Look for uneven work among the cores with msprof op, and for a wait for cores that are in use."
        )
        return Judgement(Status.WARN, evidence, advice, None, kernel.outside_cores_share * kernel.time_us)
    if kernel.at_memory_limit:
        advice = (
            "Only less traffic helps: fuse kernels, use a narrower type, "
            "or let what is read once bypass L2, so that the rest stays there."
        )
        return Judgement(Status.PASS, evidence, advice, location)
    if pipe is Pipe.S and busiest.ratio >= SATURATED / 2:
        advice = "Replace loops over elements with Vector instructions, and issue fewer, larger instructions."
        status = Status.FAIL if busiest.ratio >= SATURATED else Status.WARN
        return Judgement(status, evidence, advice, location, remedies=_OF_SCALAR_WORK)
    if busiest.ratio < SATURATED:
        advice = (
            "The pipes wait for each other, so a faster one gains little. Let them work at the same time."
        )
        return Judgement(Status.WARN, evidence, advice, location, remedies=_OF_WAITS)
    chip = kernel.profile.chip
    cores = int(np.bincount(kernel.counters.launch[kernel.counters.kind == busiest.kind]).max())
    if (
        chip
        and cores < (available := chip.core_count(busiest.kind))
        and kernel.start_up_share < ROOM_FOR_CORES
    ):
        evidence += f" It runs on {cores} of {available} {busiest.kind.label} cores."
        advice = "Launch more blocks: each core brings its own pipes."
        return Judgement(Status.WARN, evidence, advice, kernel.location, remedies=("core-count",))
    if pipe in COMPUTE_PIPES:
        advice = f"Only less work for {pipe.name} helps: fewer or cheaper instructions, or a narrower type."
        return Judgement(Status.PASS, evidence, advice, location)
    if memory_share is None and pipe is not Pipe.MTE1:
        advice = f"A busy copy pipe is not a fault if memory is at its limit. To judge that, {COLLECT_BYTES}."
        return Judgement(Status.UNKNOWN, evidence, advice)
    if memory_share and memory_share >= SATURATED * (1 - kernel.start_up_share):
        evidence += f" That counts the {percent(kernel.start_up_share)} of the task that start-up takes."
        advice = "Once its cores run, memory is near its limit: only less traffic, or a longer task, helps."
        return Judgement(Status.PASS, evidence, advice, location)
    advice = (
        "Each core's own link is the limit, not the chip's memory: make the copies larger, "
        "or reuse what is loaded."
    )
    return Judgement(Status.WARN, evidence, advice, location, remedies=_OF_COPIES)


def _costliest_line(kernel: Kernel, busiest: Busiest) -> str | None:
    events, lanes, labels = kernel.profile.events, kernel.profile.lanes, kernel.profile.labels
    on_pipe = ((lanes.pipe == busiest.pipe) & (lanes.kind == busiest.kind))[events.lane]
    own_work = ((labels.role == Role.WORK) & (labels.location != ""))[events.label]
    events = events.take(on_pipe & own_work & np.isin(events.launch, kernel.launches))
    return (
        labels.location[np.bincount(events.label, events.end_ps - events.start_ps).argmax()]
        if len(events)
        else None
    )


def _overall(kernels: Sequence[Kernel], parts: Breakdown) -> Overall | None:
    """The time between kernels outweighs anything within them. So does start-up."""
    if between := between_kernels(parts):
        return Overall(between.judgement)
    return Overall() if kernels and kernels[0].mostly_start_up else None


RULE = Rule("bound", judge, order=160, can_fail=True, proposes_a_change=False, overall=_overall)
