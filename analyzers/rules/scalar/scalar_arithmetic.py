"""Does the scalar unit spend long on arithmetic, and on which line?"""

from collections import Counter, defaultdict

import numpy as np
from msgspec.structs import replace

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, counted, sentences
from aicprof.profiler.edits.scalars import DropArithmetic
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.code import counts_of
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.scalar_work import CLASSES, LineWork
from aicprof.profiler.timing.issue import line_cycles

NOTABLE = 0.1  # of the slowest core's time


def judge(kernel: Kernel) -> Judgement:
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return unknown(Message("scalar arithmetic"), COLLECT_INSTRUCTIONS)
    if not program.counts_work:
        how = Message("run the kernel in Ascend C, with the clang of the `cpp` extra")
        return unknown(Message("scalar arithmetic"), how)
    if waiting := kernel.waits_for_the_clock:
        return passed(Message("The loop at {location} only waits for the clock.", location=waiting))
    operations_by_line = _busiest_blocks_operations(kernel, program, chip)
    cycles = {line: _cycles(chip, operations, *CLASSES) for line, operations in operations_by_line.items()}
    if not any(cycles.values()):
        return passed(Message("The kernel has no counted scalar arithmetic."))
    location, core_cycles = max(cycles, key=cycles.__getitem__), kernel.counters.cycles.max()
    operations = operations_by_line[location]
    evidence = Message(
        "Scalar arithmetic takes {share} of the slowest core's time. "
        "That of {location} takes {line_share}: {operations}, with {divisions}.",
        share=percent(sum(cycles.values()) / core_cycles),
        location=location,
        line_share=percent(cycles[location] / core_cycles),
        operations=counted("{count:,} operation", "{count:,} operations", operations.total()),
        divisions=counted("{count:,} division", "{count:,} divisions", operations["divide"]),
    )
    if cycles[location] < NOTABLE * core_cycles:
        return passed(evidence)
    mostly_divides = 2 * _cycles(chip, operations, "divide") > cycles[location]
    mostly_floats = 2 * _cycles(chip, operations, "float", "compare") > cycles[location]
    if mostly_divides:
        assumption = Message("The estimate leaves out the divisions.")
    else:
        assumption = Message("The estimate leaves out the line.")
    advice = sentences(_advice(loop_around(kernel, location), mostly_divides, mostly_floats), assumption)
    change = DropArithmetic(only_divisions=mostly_divides, location=location)
    return fix(Status.WARN, evidence, advice, location, change)


def _busiest_blocks_operations(kernel: Kernel, program: Program, chip: Chip) -> dict[Location, Counter[str]]:
    """By line and by class, the operations of the block that spends longest on arithmetic."""
    cycles = np.array(
        [sum(line_cycles(chip, replace(line, miss=0, library=0)) for line in work) for work in program.works]
    )
    by_code = (counts_of(code.works) for code in kernel.codes)
    busiest = max(by_code, key=lambda runs: cycles[: len(runs)] @ runs)
    operations = defaultdict[Location, Counter[str]](Counter)
    for index, runs in enumerate(busiest.tolist()):
        if runs:
            for line in program.works[index]:
                operations[line.location].update({name: runs * getattr(line, name) for name in CLASSES})
    return operations


def _cycles(chip: Chip, operations: Counter[str], *classes: str) -> float:
    """What the operations of these classes cost."""
    return line_cycles(chip, replace(LineWork(NOWHERE), **{name: operations[name] for name in classes}))


def _advice(loop: Message | None, mostly_divides: bool, mostly_floats: bool) -> Message:
    if loop is None:
        return Message("Compute it on the host, as a part of the tiling.")
    if mostly_divides:
        return Message(
            "Take the division out of {loop}: count up beside it, use a shift for a power of two, or "
            "multiply by a reciprocal.",
            loop=loop,
        )
    if mostly_floats:
        return Message("Do the arithmetic of {loop} with Vector calls, or once on the host.", loop=loop)
    return Message(
        "Make fewer trips of {loop}, or do less in each: what does not change can be computed before it, "
        "or on the host.",
        loop=loop,
    )


RULE = Rule("scalar-arithmetic", judge, order=22)
