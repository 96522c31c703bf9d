"""Does the scalar unit go through data element by element, in the body of the kernel or in its tail?"""

from collections import Counter

import numpy as np

from aicprof.analyzers.kernels.groups import SATURATED, Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules import Judgement, Status, Trial, fix, unknown
from aicprof.profiler.edits.scalars import vectorise
from aicprof.profiler.edits.tiling import vectorise_tails
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.timing.costs import cost_of

NOTABLE = 0.1  # of the time of the slowest core


def judge_body(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown("element accesses", COLLECT_INSTRUCTIONS)
    share, accesses, location = _scalar_work(kernel, in_tail=False)
    if not accesses:
        return Judgement(Status.PASS, "The kernel reads and writes no single elements in its loop.")
    evidence = (
        f"A core makes {accesses:,} element accesses, which take at least {percent(share)} of its time."
    )
    if share < NOTABLE:
        return Judgement(Status.PASS, evidence)
    advice = "Do this loop with Vector instructions on a tile in UB."
    trial = Trial(f"{advice} The gain is that of one, as costly as Add.", vectorise)
    status = Status.FAIL if share >= SATURATED else Status.WARN
    return Judgement(status, evidence, advice, location, trials=(trial,))


def judge_tail(kernel: Kernel) -> Judgement:
    if not kernel.blocks:
        return unknown("how the tail is handled", COLLECT_INSTRUCTIONS)
    share, accesses, location = _scalar_work(kernel, in_tail=True)
    if not accesses:
        return Judgement(Status.PASS, "No tail is left to the scalar unit.")
    evidence = (
        f"After its last tile, a core makes {accesses:,} element accesses, "
        f"which take at least {percent(share)} of its time."
    )
    if share < NOTABLE:
        return Judgement(Status.PASS, evidence)
    advice = "Take the tail as one more, shorter tile: DataCopyPad moves any length."
    return fix(Status.WARN, evidence, advice, location, vectorise_tails)


def _scalar_work(kernel: Kernel, in_tail: bool) -> tuple[float, int, str | None]:
    """Of the block that has the most. A tail writes global memory after the last of a block's copies."""
    program, chip = kernel.profile.program, kernel.profile.chip
    assert program is not None
    assert chip is not None
    runs = {index: form for index, form in enumerate(program.forms) if form.kind is Kind.SCALAR}
    if not runs:
        return 0, 0, None
    cycles, stores = np.zeros(len(program.forms)), np.zeros(len(program.forms), bool)
    for index, form in runs.items():
        cycles[index] = cost_of(chip, program, form).cycles
        stores[index] = any(each.writes for each in program.global_operands(form))
    is_copy, candidates = (
        np.array([form.kind is Kind.COPY for form in program.forms]),
        [],
    )
    for block in kernel.blocks:
        forms = program.forms_of(block)
        tail = (
            stores[forms]
            & (np.arange(len(forms)) > np.flatnonzero(is_copy[forms]).max(initial=-1))
            & is_copy[forms].any()
        )
        candidates.append(forms[(cycles[forms] > 0) & (tail == in_tail)])
    chosen = max(candidates, key=lambda forms: cycles[forms].sum()).tolist()
    by_line = Counter[str]()
    for index in chosen:
        by_line[runs[index].location] += runs[index].elements
    share = cycles[chosen].sum() / kernel.counters.cycles.max()
    return float(share), by_line.total(), max(by_line, key=by_line.__getitem__, default=None)
