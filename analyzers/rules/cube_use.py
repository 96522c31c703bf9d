"""Is the Cube kept busy, or does it wait for matrices that the core has loaded before?"""

from aicprof.analyzers.kernels.floor import COMPUTE_TARGET
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_PIPES
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules import Judgement, Rule, Status, unknown
from aicprof.analyzers.rules.repeated_loads import loaded_again
from aicprof.profiler.model.hardware import Memory, Pipe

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
    if ratio >= COMPUTE_TARGET or busiest.pipe is Pipe.M or kernel.mostly_start_up or kernel.products:
        return Judgement(Status.PASS, evidence)
    if kernel.blocks and (found := loaded_again(kernel, Memory.L1)).status is Status.WARN:
        return found._replace(evidence=f"{evidence} {found.evidence}")
    if ratio >= LOW or busiest.pipe not in (Pipe.MTE2, Pipe.MTE1):
        return Judgement(Status.PASS, evidence)
    advice = "Do more arithmetic for each byte loaded: larger blocks of m and n in L0C, or a larger batch."
    return Judgement(
        Status.WARN,
        f"{evidence} It waits for {busiest.pipe.name}.",
        advice,
        kernel.location,
        (1 - ratio / busiest.ratio) * kernel.time_us,
    )


RULE = Rule("cube-use", judge, order=120)
