"""Which source lines lose Vector cycles to bank conflicts, of which kind, and between which operands."""

from collections import defaultdict
from typing import NamedTuple

from aicprof.analyzers.banks.fixes import Fix, FixSearch
from aicprof.analyzers.banks.kinds import FIELD_IN_LOST, READ_READ, WRITE_WRITE, cycles_of
from aicprof.analyzers.quantities import largest_first
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.program import Form
from aicprof.profiler.timing.banks import Placed, lost_cycles

MOST_FIXED = 40  # conflicts of one kernel that are searched for a fix, the costliest first
_NOT_SEARCHED = Fix(Message("Not searched: fix the costlier conflicts first"))


class Conflict(NamedTuple):
    """`cycles` and `instructions` are summed over cores. `addresses` are those of the costliest case."""

    kernel: str
    location: Location
    op: str
    kind: Message
    operands: tuple[str, ...]
    addresses: tuple[int, ...]
    instructions: int
    cycles: float
    fix: Fix


def find_conflicts(kernel: str, search: FixSearch, is_of_triton: bool = False) -> list[Conflict]:
    """A conflict for each line, call and kind, the costliest first."""
    by_site: dict[tuple[Location, str, Message], dict[Form, float]] = defaultdict(dict)
    for form, lost in search.lost.items():
        for kind in FIELD_IN_LOST:
            if (cycles := cycles_of(kind, lost)) > 0:
                by_site[form.location, form.call, kind][form] = cycles * search.counts[form]
    totals = largest_first({site: sum(by_form.values()) for site, by_form in by_site.items()})

    conflicts: list[Conflict] = []
    for (location, call, kind), cycles in totals.items():
        forms = [*largest_first(by_site[location, call, kind])]
        culprits = _culprits(search.chip, forms[0], search.placed[forms[0]], kind)
        if is_of_triton:
            fix = Fix(Message("The compiler decides where these operands lie"))
        else:
            fix = search.best(forms, kind, culprits) if len(conflicts) < MOST_FIXED else _NOT_SEARCHED
        conflicts.append(
            Conflict(
                kernel=kernel,
                location=location,
                op=call,
                kind=kind,
                operands=tuple(culprit.operand.name for culprit in culprits),
                addresses=tuple(culprit.address for culprit in culprits),
                instructions=sum(search.counts[form] for form in forms),
                cycles=cycles,
                fix=fix,
            )
        )
    return conflicts


def _culprits(chip: Chip, form: Form, operands: list[Placed], kind: Message) -> list[Placed]:
    """The operands that conflict with themselves, or else with each other."""
    reads = [placed for placed in operands if placed.operand.reads]
    writes = [placed for placed in operands if placed.operand.writes]
    if kind == WRITE_WRITE:
        return writes
    if kind == READ_READ:
        return [read for read in reads if lost_cycles(chip, form, [read]).read_read] or reads
    meeting_a_write = [read for read in reads if lost_cycles(chip, form, [read, *writes]).read_write]
    return writes + (meeting_a_write or reads)
