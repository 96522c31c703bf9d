"""Lists what the steps of a block touch in local memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aicprof.profiler.hazards.shapes import SPACE_BITS, Shapes
from aicprof.profiler.hazards.sharing import NOTHING_SHARED, Accesses, Sharing, Use, cells, is_sure, pairs
from aicprof.profiler.lowering.steps import Steps
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.table import matches

_SPACE_OF = {memory: index << SPACE_BITS for index, memory in enumerate(Memory)}


class _LocalOperand(NamedTuple):
    form: int
    buffer: int
    use: Use
    sure: bool
    shape: int
    address: int


class LocalAccesses:
    """Those of one program. What follows from a form alone is worked out once for all blocks."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._shapes = Shapes()
        self._of_form: dict[int, list[_LocalOperand]] = {}

    def sharing(self, steps: Steps) -> Sharing:
        """The accesses of a block that runs these steps."""
        counts = np.bincount(steps.folded.values)[: len(self._program.forms)]  # inserted steps touch nothing
        operands = []
        for form in np.flatnonzero(counts).tolist():
            if form not in self._of_form:
                self._of_form[form] = [*self._operands(form)]
            operands += self._of_form[form]
        if not operands:
            return NOTHING_SHARED
        regions: dict[tuple[int, int], int] = {}
        region_of = np.array(
            [regions.setdefault((used.shape, used.address), len(regions)) for used in operands]
        )
        form_of, buffer_of, use_of, sure_of, _, _ = np.array(operands, np.int64).T
        step, row = matches(form_of, steps.action)
        accesses = Accesses(
            block=0,
            step=step,
            pipe=steps.pipe[step],
            form=form_of[row],
            buffer=buffer_of[row],
            use=use_of[row],
            sure=sure_of[row],
        )
        region, cell = cells(*self._shapes.ranges(*np.array([*regions]).T))
        return Sharing(accesses, pairs(accesses, region_of[row], region, cell, read_at_end=False))

    def _operands(self, index: int) -> Iterator[_LocalOperand]:
        """What a form reads, and then what it writes."""
        program, form = self._program, self._program.forms[index]
        for use in (Use.READ, Use.WRITE):
            for operand in form.operands:
                memory = program.buffers[operand.buffer].memory
                if memory is not Memory.GM and (operand.reads if use is Use.READ else operand.writes):
                    shape = self._shapes.number_of(operand)
                    address = _SPACE_OF[memory] + program.address(operand)
                    yield _LocalOperand(index, operand.buffer, use, is_sure(form, operand), shape, address)
