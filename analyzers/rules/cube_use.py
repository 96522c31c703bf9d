"""Is the Cube kept busy, or does it wait for matrices that the core has loaded before?"""

from functools import partial

import numpy as np

from aicprof.analyzers.kernels.floor import COMPUTE_TARGET
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_PIPES
from aicprof.analyzers.quantities import percent, size
from aicprof.analyzers.rules import Judgement, Rule, Status, fix, unknown
from aicprof.analyzers.rules.buffer_use import used_bytes
from aicprof.profiler.edits.copies import keep_in_l1
from aicprof.profiler.model.hardware import Memory, Pipe
from aicprof.profiler.model.program import Instructions
from aicprof.profiler.model.traffic import names, traffic_of

_LOADED_AGAIN = 1.5  # bytes loaded over distinct bytes
LOW = 0.5


def judge(kernel: Kernel) -> Judgement:
    ratio, busiest = kernel.metrics["aic_mac_ratio"], kernel.busiest
    if busiest is None:
        return unknown("how busy each pipe is", COLLECT_PIPES)
    if not ratio:
        return Judgement(Status.PASS, "The kernel has no work for the Cube.")
    evidence = (
        f"The Cube is busy {percent(ratio)} of the time; perfect overlap would give "
        f"{percent(ratio / busiest.ratio)}."
    )
    if ratio >= COMPUTE_TARGET or busiest.pipe is Pipe.M or kernel.mostly_start_up:
        return Judgement(Status.PASS, evidence)
    if kernel.products:
        return Judgement(Status.PASS, f"{evidence} The rule matmul-tiling judges why.")
    if found := _resident(kernel, evidence):
        return found
    if ratio >= LOW or busiest.pipe not in (Pipe.MTE2, Pipe.MTE1):
        return Judgement(Status.PASS, evidence)
    advice = "Do more arithmetic for each byte loaded: larger blocks of m and n in L0C, or a larger batch."
    return Judgement(Status.WARN, f"{evidence} It waits for {busiest.pipe.name}.", advice, kernel.location)


def _resident(kernel: Kernel, evidence: str) -> Judgement | None:
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return None
    to_l1 = np.array([form.path.startswith("gm_to_l1") for form in program.forms], bool)
    loads: list[Instructions] = [program.instructions_of(block) for block in kernel.blocks]
    traffic = traffic_of(program, max((each.take(to_l1[each.form]) for each in loads), key=len))
    room = chip.memories.l1.size_bytes - used_bytes(kernel).get(Memory.L1, 0)
    fitting = {
        buffer: each
        for buffer, each in traffic.items()
        if _LOADED_AGAIN * each.distinct_bytes <= each.read_bytes and each.distinct_bytes <= room
    }
    if not fitting:
        return None
    buffer, most = max(fitting.items(), key=lambda each: each[1].read_bytes - each[1].distinct_bytes)
    return fix(
        Status.WARN,
        f"{evidence} A core loads {size(most.distinct_bytes)} of {names(program, [buffer])} "
        f"{most.read_bytes / most.distinct_bytes:.2g} times over.",
        f"Keep it in L1, which has {size(room)} free: load each tile only when it is first needed.",
        most.location,
        partial(keep_in_l1, buffer=buffer),
    )


RULE = Rule("cube-use", judge, order=120)
