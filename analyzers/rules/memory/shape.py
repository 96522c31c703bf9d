"""Does the tiling fit the shape, or does the hardware work on bytes and lanes that nobody asked for?"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, passed, unknown
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, clauses_with_and
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.copies import PadRows
from aicprof.profiler.edits.tiling import AlignTiles
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Pipe, round_up
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.traffic import names
from aicprof.profiler.timing.lines import fetched

WASTEFUL_LINES = 0.1
WASTEFUL_LANES = 0.25


class _Use(NamedTuple):
    """How well the instructions fill one `resource`. `waste` is by source line, in the unit of `useful`."""

    resource: Message
    useful: int
    waste: Counter[Location]
    tolerated_share: float
    advice: Message

    @property
    def wasted_share(self) -> float:
        return self.waste.total() / (self.useful + self.waste.total())


def judge(kernel: Kernel) -> Judgement:
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return unknown(Message("how tiles and tails fall on the shape"), COLLECT_INSTRUCTIONS)
    lines = _line_use(kernel, program, chip)
    lanes = _lane_use(
        kernel,
        Pipe.V,
        Message("Vector lanes"),
        Message("Fill each repeat's 256 B: take several short rows in one instruction, or join them."),
    )
    fractals = _lane_use(
        kernel,
        Pipe.M,
        Message("the Cube's fractals"),
        Message("Tile m, n and k in multiples of 16, or batch the small side."),
    )
    if not (uses := [use for use in (lines, lanes, fractals) if use]):
        return passed(Message("The kernel makes no copy, and no Vector or Cube instruction."))
    shares = [
        Message("{share} of {resource}", share=percent(1 - use.wasted_share), resource=use.resource)
        for use in uses
    ]
    evidence = Message("Instructions fill {shares}.", shares=clauses_with_and(shares))
    if not (wasteful := [use for use in uses if use.wasted_share > use.tolerated_share]):
        return passed(evidence)
    worst = max(wasteful, key=lambda use: use.wasted_share)
    location = max(worst.waste, key=worst.waste.__getitem__)
    trials = (Proposal(_aligning(kernel, program, chip, location)),) if worst is lines else ()
    return Judgement(Status.WARN, evidence, worst.advice, location, trials=trials)


def _aligning(kernel: Kernel, program: Program, chip: Chip, location: Location) -> Change:
    """The change that aligns the most frequent copy at this line."""
    copies = {form: runs for form, runs, _ in kernel.gm_copies() if form.location == location}
    (operand,) = program.global_operands(max(copies, key=copies.__getitem__))
    if operand.span == operand.total_bytes:
        return AlignTiles(chip.lines.size_bytes, location=location)
    name, padded_bytes = names(program, [operand.buffer]), round_up(operand.stride, chip.lines.size_bytes)
    return PadRows(operand.buffer, name, operand.stride, padded_bytes, location=location)


def _line_use(kernel: Kernel, program: Program, chip: Chip) -> _Use | None:
    """The bytes that copies ask for, and those that come with them. None if there is no copy."""
    line_bytes = chip.lines.size_bytes
    copies = {form for form, _, _ in kernel.gm_copies()}
    runs_of_cases = Counter[int]()
    for accesses, blocks in program.distinct_accesses(kernel.blocks):
        cases, counts = np.unique(
            accesses.form * line_bytes + accesses.gm_offset % line_bytes, return_counts=True
        )
        runs_of_cases.update(dict(zip(cases.tolist(), (counts * blocks).tolist(), strict=True)))
    useful, waste = 0, Counter[Location]()
    for case, runs in sorted(runs_of_cases.items()):
        index, offset_in_line = divmod(case, line_bytes)
        if (form := program.forms[index]) in copies:
            (operand,) = program.global_operands(form)
            useful += runs * operand.total_bytes
            waste[form.location] += runs * (
                fetched(chip.lines, operand, offset_in_line).size_bytes - operand.total_bytes
            )
    if not useful:
        return None
    advice = Message(
        "Start every tile and row on a multiple of {size_bytes} B in global memory: "
        "round the tile, or pad the rows.",
        size_bytes=line_bytes,
    )
    return _Use(Message("the memory lines that they touch"), useful, waste, WASTEFUL_LINES, advice)


def _lane_use(kernel: Kernel, pipe: Pipe, resource: Message, advice: Message) -> _Use | None:
    """The elements that this pipe is asked for, and the lanes that stay empty. None if it has no work."""
    useful, waste = 0, Counter[Location]()
    for form, runs in kernel.counts.items():
        if form.pipe is pipe:
            useful += runs * form.elements
            waste[form.location] += runs * (form.repeats * form.lanes - form.elements)
    return _Use(resource, useful, waste, WASTEFUL_LANES, advice) if useful + waste.total() else None


RULE = Rule("shape", judge, order=140, seen_in_copies=False)
