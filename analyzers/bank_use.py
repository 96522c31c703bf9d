"""How the Vector pipe's accesses, and the cycles that they lose, fall on the banks of UB."""

from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels import Kernel
from aicprof.profiler.banks import bank_accesses
from aicprof.profiler.table import Floats


class BankUse(NamedTuple):
    """A row for each bank of a group, and a column for each group. Both are summed over cores.

    An instruction's lost cycles are shared among the banks that it touches, by its accesses to each.
    """

    accesses: Floats
    lost_cycles: Floats


def bank_use(kernel: Kernel) -> BankUse | None:
    if (search := kernel.bank_fixes) is None or not search.placed:
        return None
    shape = search.chip.banks.per_group, search.chip.banks.groups
    accesses, lost = np.zeros(shape), np.zeros(shape)
    for form, operands in search.placed.items():
        own = bank_accesses(search.chip, form, operands).reshape(shape)
        accesses += own * search.counts[form]
        lost += own / own.sum() * sum(search.lost[form]) * search.counts[form]
    return BankUse(accesses, lost)
