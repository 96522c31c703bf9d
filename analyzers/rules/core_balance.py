"""Do the cores have equal work? A launch lasts as long as its slowest."""

from functools import partial

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.quantities import duration, percent
from aicprof.analyzers.rules import Judgement, Proposal, Rule, Status, unknown
from aicprof.profiler.edits.tiling import set_blocks
from aicprof.profiler.model.hardware import COMPUTE_PIPES, CoreKind, Pipe
from aicprof.profiler.model.profile import Counters
from aicprof.profiler.model.table import Floats

UNEVEN = 0.1  # the mean core's shortfall from the fullest
SEVERE = 0.4


def judge(kernel: Kernel) -> Judgement:
    counters = kernel.counters.take(kernel.counters.core >= 0)
    if not len(counters):
        return unknown("each core's own time", "profile this kernel with msprof op")
    slowest = counters.time_us.argmax() if np.isfinite(counters.time_us).all() else counters.cycles.argmax()
    cores = counters.take(counters.launch == counters.launch[slowest])
    kinds = dict.fromkeys([counters.kind[slowest], *cores.kind])  # the kind that is kept longest comes first
    judged = [_of_one_kind(kernel, cores.take(cores.kind == kind), len(kinds) > 1) for kind in kinds]
    worst = min(judged, key=lambda each: list(Status).index(each.status))
    return worst._replace(
        evidence=" ".join([worst.evidence, *(each.evidence for each in judged if each is not worst)])
    )


def _of_one_kind(kernel: Kernel, cores: Counters, is_mixed: bool) -> Judgement:
    kind = CoreKind(cores.kind[0])
    if len(cores) == 1:
        return Judgement(Status.PASS, f"One {kind.label} core ran, so there is nothing to balance.")

    in_time = _shortfall(cores.cycles)
    least, most = duration(cores.time_us.min()), duration(cores.time_us.max())
    spread = f"from {least} to {most}, and the mean is {percent(in_time)} short of the slowest"
    evidence = f"{len(cores)} {kind.label} cores take {f'{most} each' if least == most else spread}."
    # Cores with equal work still differ in time, as they get their turns at memory.
    loads = [np.nansum(cores.busy_cycles(*COMPUTE_PIPES), axis=0), np.nan_to_num(cores.gm_bytes)]
    if kernel.busiest and kernel.busiest.pipe is Pipe.S:
        loads.append(np.nan_to_num(cores.scalar_cycles))
    work = max((load for load in loads if load.any()), key=_shortfall, default=cores.cycles)
    if in_time < UNEVEN:
        return Judgement(Status.PASS, evidence)
    if _shortfall(work) < UNEVEN and is_mixed:
        advice = (
            "They probably wait in turn for the other kind of core. Let that core serve them alternately, "
            "tile by tile, so that neither waits until the other has finished."
        )
        return Judgement(
            Status.WARN, f"{evidence} Their work is even, so they wait.", advice, kernel.location
        )
    if _shortfall(work) < UNEVEN:
        return Judgement(
            Status.PASS, f"{evidence} Their work is even; they differ in their waits for memory."
        )
    light = work < work.max() * (1 - UNEVEN)
    advice = (
        f"Give each of the {len(cores)} {f'{kind.label} cores' if is_mixed else 'blocks'} an equal range of "
        "the data, with a shorter last tile. "
        "Where tiles cannot be cut, give each an equal number of them."
    )
    return Judgement(
        Status.FAIL if min(in_time, _shortfall(work)) >= SEVERE else Status.WARN,
        f"{evidence} {light.sum()} of them have {percent(work[light].mean() / work.max())} of the work of "
        "the busiest "
        "one.",
        advice,
        kernel.location,
        min(in_time, _shortfall(work)) * kernel.time_us,
        (Proposal(advice, partial(set_blocks, evenly=True)),),
    )


def _shortfall(values: Floats) -> float:
    return float(1 - values.mean() / values.max())


RULE = Rule("core-balance", judge, order=50, can_fail=True)
