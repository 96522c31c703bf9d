"""Finds the barriers and flags without which all data would still be in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from aicprof.profiler.hardware import Pipe
from aicprof.profiler.hazards.order import Known, Stream
from aicprof.profiler.profile import Role
from aicprof.profiler.table import Bools, Ints
from aicprof.profiler.timing.actions import Action

_FIRST_STEPS = 2000  # a loop shows within these that it needs a flag, which saves a look at the rest


@dataclass
class Needs:
    """Of a stream: pairs of steps that share data, and the steps whose whole knowledge is put to use."""

    stream: Stream
    known: Known
    first: list[Ints] = field(default_factory=list)
    then: list[Ints] = field(default_factory=list)
    telling: set[int] = field(default_factory=set)


def needless(actions: Sequence[Action], needs: Sequence[Needs]) -> Iterator[Bools]:
    """Each marks the actions of one call in the source. All can go together: each is judged without those
    before it. A barrier with no work after it costs nothing, and the vendor asks for one at the end.
    """
    working = {each.form.location for each in actions if each.role is Role.WORK}  # a library call's own
    calls: dict[tuple[bool, bool, str, str], list[int]] = {}
    for index, action in enumerate(actions):
        form = action.form
        if not action.inserted and form.location not in working and _is_candidate(action):
            key = form.op != "PipeBarrier", form.pipe is not None, form.location, action.name
            calls.setdefault(key, []).append(index)
    reads_clock = np.array([each.role is Role.MARK for each in actions], bool)
    checks = [_Check(each, reads_clock) for each in needs] if calls else []
    gone = np.zeros(len(actions), bool)
    for key in sorted(calls):
        call = np.isin(np.arange(len(actions)), calls[key])
        having = [each for each in checks if each.has(call)]
        if any(each.works_after(call) for each in having) and all(
            each.holds_without(gone | call, steps) for steps in (_FIRST_STEPS, None) for each in having
        ):
            gone |= call
            yield call


def _is_candidate(action: Action) -> bool:
    form = action.form
    return form.op == "PipeBarrier" or (
        form.op == "WaitFlag" and bool(form.flag and form.flag.is_kernels_own)
    )


class _Check:
    def __init__(self, needs: Needs, reads_clock: Bools) -> None:
        self._stream, self._known = needs.stream, needs.known
        self._action = needs.stream.steps.action
        self._used = np.unique(self._action)
        first, then = np.concatenate(needs.first), np.concatenate(needs.then)
        pipe = needs.stream.pipe
        on_scalar = (pipe[first] == Pipe.S) & (pipe[then] == Pipe.S)
        kept = (needs.known[then, pipe[first]] >= first) & ~on_scalar
        self._first, self._then = first[kept], then[kept]
        self._telling = np.union1d(
            np.array([*needs.telling], np.int64), np.flatnonzero(reads_clock[self._action])
        )

    def has(self, call: Bools) -> bool:
        return bool(call[self._used].any())

    def works_after(self, call: Bools) -> bool:
        return bool((self._stream.role[call[self._action].argmax() :] == Role.WORK).any())

    def holds_without(self, gone: Bools, steps: int | None) -> bool:
        known = self._stream.known(gone[self._action[:steps]])
        within = np.maximum(self._first, self._then) < len(known)
        first, then, telling = (
            self._first[within],
            self._then[within],
            self._telling[self._telling < len(known)],
        )
        return bool(
            (known[then, self._stream.pipe[first]] >= first).all()
            and (known[telling] == self._known[telling]).all()
        )
