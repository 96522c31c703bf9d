"""Do many cores ask for one line of global memory at once? They are served one after the other."""

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules import Judgement, Rule, Status, fix, unknown
from aicprof.profiler.edits.tiling import stagger
from aicprof.profiler.timing.requests import RequestFinder, Requests

CROWD = 8  # cores
NOTABLE = 0.25  # of the copies


def judge(kernel: Kernel) -> Judgement:
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return unknown("the address of each copy", COLLECT_INSTRUCTIONS)
    finder = RequestFinder(program, chip)
    launches = (program.launches[index] for index in kernel.launches)
    copies = Requests.concat(finder.of(each) for each in launches if len(each.blocks) >= CROWD)
    crowded = copies.take(copies.sharers >= CROWD)
    if not len(crowded):
        return Judgement(Status.PASS, f"No line of global memory is requested by {CROWD} cores at once.")
    share = len(crowded) / len(copies)
    evidence = f"{percent(share)} of the copies meet {crowded.sharers.mean():.0f} cores at one address."
    if share < NOTABLE:
        return Judgement(Status.PASS, evidence)
    advice = "Start block b of n at tile b × tiles / n of its loop, and wrap around."
    return fix(
        Status.WARN, evidence, advice, program.forms[np.bincount(crowded.form).argmax()].location, stagger
    )


RULE = Rule("same-address", judge, order=100)
