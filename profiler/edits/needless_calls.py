"""Vector calls whose result is not used, or is there already."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.change import Change, distinct_lines
from aicprof.profiler.edits.dataflow import Dataflow
from aicprof.profiler.edits.editor import Editor, Places
from aicprof.profiler.model.program import VARIES, Form
from aicprof.profiler.model.table import Ints

_NEUTRAL_SCALARS = {"Adds": 0, "Muls": 1, "ShiftLeft": 0, "ShiftRight": 0}
_WITH_A_SCALAR = (*_NEUTRAL_SCALARS, "Maxs", "Mins", "LeakyRelu", "Axpy", "Duplicate", "CompareScalar")
# These also read or set a register, or may take a scalar that is not recorded.
_OPAQUE = ("Select", "Compare", "GetCmpMask", "GatherMask", "Gather", "Gatherb", "ReduceSum", "MrgSort")


class Why(Enum):
    NEUTRAL = auto()  # its scalar changes nothing, and it works in place
    ONLY_COPIES = auto()  # its scalar changes nothing, and its source is not read again
    OVERWRITTEN = auto()
    INVARIANT = auto()  # in a loop


class CallSite(NamedTuple):
    op: str
    location: Location
    callers: tuple[Location, ...]

    @classmethod
    def of(cls, form: Form) -> "CallSite":
        return cls(form.op, form.location, form.callers)


class NeedlessCall(NamedTuple):
    """`places` are the runs that are not needed, and `repeats` is their total over all blocks."""

    form: Form
    why: Why
    places: list[Places]
    repeats: int


@dataclass(frozen=True)
class DropNeedlessCalls(Change):
    """Removes the runs of these calls that are not needed."""

    sites: tuple[CallSite, ...]

    def apply(self, editor: Editor) -> Change:
        calls = [call for call in needless_calls(editor) if CallSite.of(call.form) in self.sites]
        editor.change_places(dropped=[places for call in calls for places in call.places])
        return self

    @property
    def words(self) -> Message:
        steps = (
            Message("Skip {op} at {location} where it changes nothing.", op=site.op, location=site.location)
            for site in self.sites
        )
        return sentences(*dict.fromkeys(steps))

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(site.location for site in self.sites)


def needless_calls(editor: Editor) -> list[NeedlessCall]:
    """The costliest first. A call counts only if it is needless in one way wherever its line runs."""
    flow = Dataflow(editor)
    by_site = defaultdict[CallSite, list[NeedlessCall]](list)
    needed_sites = set[CallSite]()
    for form, (group, rows) in flow.own_calls():
        site, order = CallSite.of(form), group[0].form
        if form.op in _OPAQUE or not form.operands[0].writes:
            needed_sites.add(site)
        elif why := _why_always_needless(flow, order, form, rows):
            by_site[site].append(_needless(form, why, Places(group, rows)))
        elif len(rows) == 1:
            continue  # a single run does not show whether the call is invariant in a loop
        elif len(repeated_rows := _invariant_rows(flow, order, form, rows)):
            by_site[site].append(_needless(form, Why.INVARIANT, Places(group, repeated_rows)))
        else:
            needed_sites.add(site)
    found = [
        cases[0]._replace(
            places=[places for case in cases for places in case.places],
            repeats=sum(case.repeats for case in cases),
        )
        for site, cases in by_site.items()
        if site not in needed_sites and len({case.why for case in cases}) == 1
    ]
    return sorted(found, key=lambda call: -call.repeats)


def _needless(form: Form, why: Why, places: Places) -> NeedlessCall:
    return NeedlessCall(form, why, [places], len(places.group) * len(places.rows) * form.repeats)


def _why_always_needless(flow: Dataflow, order: Ints, form: Form, rows: Ints) -> Why | None:
    dst, *sources = form.operands
    if form.scalar not in ("", VARIES) and _NEUTRAL_SCALARS.get(form.op) == float(form.scalar):
        source = sources[0]
        if flow.same(dst, source):
            return Why.NEUTRAL
        reads_source = flow.reading(source)
        if not any(reads_source[user] for user in flow.next_users(order, rows, source)):
            return Why.ONLY_COPIES
    users = flow.next_users(order, rows, dst)
    if users and all(
        flow.overwrites(user, dst) and flow.editor.forms[user].location != form.location for user in users
    ):
        return Why.OVERWRITTEN
    return None


def _invariant_rows(flow: Dataflow, order: Ints, form: Form, rows: Ints) -> Ints:
    """The runs that find the result of the run before, if they are at least half of all. Otherwise none."""
    none, index = rows[:0], order[rows[0]]
    has_known_scalar = form.scalar != VARIES and (form.scalar or form.op not in _WITH_A_SCALAR)
    if not has_known_scalar or flow.reading(form.operands[0])[index]:
        return none
    changes_an_operand = flow.writing(form.operands)
    changes_an_operand[index] = False
    is_unchanged = np.diff(np.cumsum(changes_an_operand[order])[rows]) == 0
    return rows[1:][is_unchanged] if 2 * is_unchanged.sum() >= len(rows) else none
