"""How much of a kernel's time goes on reading and writing single elements."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.loops import loop_around
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Program
from aicprof.profiler.model.table import Bools, Ints
from aicprof.profiler.timing.costs import cost_of
from aicprof.profiler.timing.issue import cycles_of_works, work_cycles

NOTABLE = 0.1  # of the time of the slowest core
_FEW = 8  # accesses: a Vector instruction and its flags take as long


class ElementWork(NamedTuple):
    """`share` is of the slowest core's time, and `location` is the line with most of the accesses."""

    share: float = 0
    accesses: int = 0
    location: Location | None = None


def scalar_work(kernel: Kernel, in_tail: bool) -> ElementWork:
    """The loops over single elements, in the block that spends most on them: its tail, or all the others."""
    program, chip = kernel.profile.program, kernel.profile.chip
    assert program is not None
    assert chip is not None
    lines = {form.location for form in kernel.counts if form.kind is Kind.SCALAR}
    looped_lines = {line for line in lines if loop_around(kernel, line)}
    looped = {
        index: form
        for index, form in enumerate(program.forms)
        if form.kind is Kind.SCALAR and form.location in looped_lines
    }
    if not looped:
        return ElementWork()
    cycles, stores = np.zeros(len(program.forms)), np.zeros(len(program.forms), bool)
    for index, form in looped.items():
        cycles[index] = cost_of(chip, program, form).cycles
        stores[index] = any(operand.writes for operand in program.global_operands(form))

    tails, by_work = _Tails(program, stores), cycles_of_works(program, chip)
    loops = []
    for code in kernel.codes:
        forms = code.form
        is_wanted = (cycles[forms] > 0) & (tails.among(forms) == in_tail)
        cycles_with_loop = cycles[forms] + work_cycles(code, by_work)
        loops.append((cycles_with_loop[is_wanted].sum(), forms[is_wanted]))
    most_cycles, costliest = max(loops, key=lambda loop: loop[0])

    accesses = Counter[Location]()
    for index in costliest.tolist():
        accesses[looped[index].location] += looped[index].elements
    if accesses.total() < _FEW:
        return ElementWork()
    share = most_cycles / kernel.counters.cycles.max()
    return ElementWork(float(share), accesses.total(), max(accesses, key=accesses.__getitem__))


class _Tails:
    """A tail writes global memory after the last of a block's copies, on a line that does not run among them.

    Its block copies the rest out as tiles. `stores` says which forms write elements to global memory.
    """

    def __init__(self, program: Program, stores: Bools) -> None:
        self._stores = stores
        self._is_copy = np.array([form.kind is Kind.COPY for form in program.forms])
        self._copies_out = self._is_copy & np.array([form.pipe is Pipe.MTE3 for form in program.forms])
        lines = [form.location if form.kind is Kind.SCALAR else NOWHERE for form in program.forms]
        numbers: dict[Location, int] = {}
        self._line = np.array([numbers.setdefault(line, len(numbers)) for line in lines])

    def among(self, forms: Ints) -> Bools:
        """For the forms that one block runs, in their order: whether each belongs to its tail."""
        last_copy = np.flatnonzero(self._is_copy[forms]).max(initial=-1)
        is_after_copies = np.arange(len(forms)) > last_copy
        runs_among_copies = np.isin(self._line[forms], self._line[forms[: last_copy + 1]])
        has_tiles = self._copies_out[forms].any()
        in_tail: Bools = self._stores[forms] & is_after_copies & ~runs_among_copies & has_tiles
        return in_tail
