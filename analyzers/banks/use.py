"""How the Vector pipe's accesses fall on the banks of UB, and which blocks meet in a conflict."""

import numpy as np

from aicprof.analyzers.banks.conflicts import Conflict
from aicprof.analyzers.banks.fixes import FixSearch
from aicprof.analyzers.banks.kinds import FIELD_IN_LOST, cycles_of
from aicprof.profiler.model.table import Floats
from aicprof.profiler.timing.banks import BlockPlace, Placed, bank_accesses, conflicting_repeat


def bank_use(search: FixSearch) -> Floats | None:
    """Accesses, summed over cores: a row for each bank of a group, and a column for each group."""
    if not search.placed:
        return None
    accesses = sum(
        bank_accesses(search.chip, form, operands) * search.counts[form]
        for form, operands in search.placed.items()
    )
    return np.reshape(accesses, (search.chip.banks.per_group, search.chip.banks.groups)).astype(float)


def costliest_case(search: FixSearch, conflict: Conflict) -> tuple[list[Placed], list[BlockPlace]]:
    """The operands that take part in the conflict where it costs most, and the blocks of one repeat."""
    cycles = {
        form: cycles_of(conflict.kind, lost) * search.counts[form]
        for form, lost in search.lost.items()
        if (form.location, form.call) == (conflict.location, conflict.op)
    }
    worst = max(cycles, key=cycles.__getitem__)
    operands = search.placed[worst]
    blocks = conflicting_repeat(search.chip, worst, operands, FIELD_IN_LOST[conflict.kind])
    return [placed for placed in operands if placed.operand.name in conflict.operands], blocks
