"""How the Vector pipe's accesses fall on the banks of UB, and which blocks meet in a conflict."""

from collections.abc import Iterable, Iterator

import numpy as np

from aicprof.analyzers.banks.conflicts import Conflict
from aicprof.analyzers.banks.fixes import FixSearch
from aicprof.profiler.model.table import Floats
from aicprof.profiler.timing.banks import BlockPlace, bank_accesses, conflicting_repeat


def bank_use(search: FixSearch) -> Floats | None:
    """Accesses, summed over cores: a row for each bank of a group, and a column for each group."""
    if not search.placed:
        return None
    accesses = sum(
        bank_accesses(search.chip, form, operands) * search.counts[form]
        for form, operands in search.placed.items()
    )
    return np.reshape(accesses, (search.chip.banks.per_group, search.chip.banks.groups)).astype(float)


def conflicting_blocks(
    search: FixSearch, conflicts: Iterable[Conflict]
) -> Iterator[tuple[Conflict, list[BlockPlace]]]:
    """For each conflict, one repeat of its costliest case."""
    for conflict in conflicts:
        kind = conflict.kind.replace("-", "_")
        forms = (
            each for each in search.lost if (each.location, each.call) == (conflict.location, conflict.op)
        )
        form = max(forms, key=lambda each: getattr(search.lost[each], kind) * search.counts[each])
        yield conflict, conflicting_repeat(search.chip, form, search.placed[form], kind)
