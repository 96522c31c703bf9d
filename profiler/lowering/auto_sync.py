"""The synchronisation that the vendor's compiler adds on Vector cores.

Wherever data depends, it puts a barrier between two Vector instructions, and a set and a wait
between the scalar unit and any other pipe. It leaves the order between other pipes to the kernel, and
sees one function at a time: nothing is added across a call that is not inlined.

On some architectures the Vector unit itself waits where data depends. That takes the same time as the
compiler's barrier, so it is added here too, under another name.

What is added to a stretch of instructions depends only on what is pending at its start. So a loop is gone
through until that is the same at the start of two trips, and the trips between them then repeat.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.footprints import footprints
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.loops import Folded, Repeat
from aicprof.profiler.model.program import Flag, Form, Program
from aicprof.profiler.model.table import Bools, Ints

_COMPILER_EVENT_ID = -1  # no kernel can use it


class _PipePair(NamedTuple):
    """`target` must wait wherever it depends on earlier work of `source`."""

    source: Pipe
    target: Pipe


_WITHIN_VECTOR = _PipePair(Pipe.V, Pipe.V)
_WITH_SCALAR_UNIT = [
    pair
    for other in (Pipe.MTE2, Pipe.V, Pipe.MTE3)
    for pair in (_PipePair(other, Pipe.S), _PipePair(Pipe.S, other))
]


class _Pending(NamedTuple):
    """What a pair's source has read and written since its target last waited, as bits of a footprint.

    A wait for one of `flags` ends that, as they were set after all of it.
    """

    reads: int = 0
    writes: int = 0
    flags: frozenset[Flag] = frozenset()


_NOTHING = _Pending()

# For each pair, what is pending in each function that has been entered. The innermost is the last.
_State = tuple[tuple[_PipePair, tuple[_Pending, ...]], ...]


class AutoSync:
    """`actions` are those of the program's forms. With the compiler's part off, only V waits for V.

    `added` has the forms that were added so far. Their actions are numbered after those of the program.
    """

    def __init__(self, program: Program, actions: Sequence[Action], vector_orders_itself: bool) -> None:
        self._program, self._actions, self._vector_orders_itself = program, actions, vector_orders_itself
        self._footprints = footprints(program)
        self.added: dict[Form, int] = {}
        self._added_before: dict[tuple[_PipePair, int], list[int]] = {}
        self._matters_to: dict[_PipePair, Bools] = {}
        self._known: dict[tuple[Folded, _State], tuple[Folded, _State]] = {}

    def synchronised(self, forms: Folded) -> Folded:
        """The actions of a block that runs these forms, with those that are added."""
        pairs = [_WITHIN_VECTOR]
        if self._program.auto_sync and self._is_scalar_work[forms.values].any():
            pairs += _WITH_SCALAR_UNIT
        actions, _ = self._through(forms, tuple((pair, (_NOTHING,)) for pair in pairs))
        return actions

    @cached_property
    def _is_scalar_work(self) -> Bools:
        return np.array(
            [action.role is Role.WORK and action.pipe is Pipe.S for action in self._actions], bool
        )

    def _through(self, forms: Folded, state: _State) -> tuple[Folded, _State]:
        """The actions of some forms that start in this state, and the state after them."""
        key = forms, state
        if key in self._known:
            return self._known[key]
        if forms.loops:
            parts: list[Repeat] = []
            for part in forms.parts():
                own_parts, state = self._through_trips(part.body, part.trips, state)
                parts += own_parts
            self._known[key] = Folded.join(parts), state
        else:
            self._known[key] = self._through_stretch(forms.values, state)
        return self._known[key]

    def _through_trips(self, body: Folded, trips: int, state: _State) -> tuple[list[Repeat], _State]:
        done: list[Folded] = []  # the actions of each trip
        trip_at: dict[_State, int] = {}  # by the state at its start
        while len(done) < trips and state not in trip_at:
            trip_at[state] = len(done)
            actions, state = self._through(body, state)
            done.append(actions)
        if len(done) == trips:
            return [*map(Repeat, done)], state

        first = trip_at[state]
        period = len(done) - first
        state = list(trip_at)[first + (trips - first) % period]
        while first and done[first - 1] == done[first - 1 + period]:  # another state may add the same
            first -= 1
        cycle = [*map(Repeat, done[first : first + period])]
        cycles, rest = divmod(trips - first, period)
        return [*map(Repeat, done[:first]), Repeat(Folded.join(cycle), cycles), *cycle[:rest]], state

    def _through_stretch(self, forms: Ints, state: _State) -> tuple[Folded, _State]:
        needs: list[tuple[int, _PipePair]] = []
        state_after = []
        for pair, pending in state:
            instructions, pending_after = self._dependent(pair, forms, pending)
            needs += [(instruction, pair) for instruction in instructions]
            state_after.append((pair, pending_after))
        before, added = [], []
        for instruction, pair in sorted(needs, key=lambda need: need[0]):
            for action in self._sync_before(pair, int(forms[instruction])):
                before.append(instruction)
                added.append(action)
        return Folded(np.insert(forms, before, added) if added else forms), tuple(state_after)

    def _dependent(
        self, pair: _PipePair, forms: Ints, at_start: tuple[_Pending, ...]
    ) -> tuple[list[int], tuple[_Pending, ...]]:
        """The instructions before which the pair's target must wait, and what is pending after the last."""
        source, target = pair.source, pair.target
        *in_callers, (reads, writes, flags) = at_start
        dependent = []
        instructions = np.flatnonzero(self._matters(pair)[forms])
        for instruction, index in zip(instructions.tolist(), forms[instructions].tolist(), strict=True):
            action = self._actions[index]
            if action.role is Role.WORK:
                own, pipe = self._footprints[index], action.form.pipe
                if pipe is target and (own.writes & reads or own.touches & writes):
                    dependent.append(instruction)
                    reads, writes, flags = _NOTHING
                if pipe is source:
                    reads, writes, flags = reads | own.reads, writes | own.writes, _NOTHING.flags
            elif action.form.kind is Kind.CALL:
                in_callers.append(_Pending(reads, writes, flags))
                reads, writes, flags = _NOTHING
            elif action.form.kind is Kind.RETURN:
                reads, writes, flags = in_callers.pop() if in_callers else _NOTHING
            elif action.flag is None:  # a barrier
                reads, writes, flags = _NOTHING
            elif action.role is Role.SET:
                flags |= {action.flag}
                in_callers = [caller._replace(flags=caller.flags - {action.flag}) for caller in in_callers]
            elif action.flag in flags:
                reads, writes, flags = _NOTHING
        return dependent, (*in_callers, _Pending(reads, writes, flags))

    def _matters(self, pair: _PipePair) -> Bools:
        """Which actions can need, give or hide an order between the pair's pipes."""
        if pair not in self._matters_to:
            knows_functions = not (pair == _WITHIN_VECTOR and self._vector_orders_itself)
            matters = [_matters(action, pair, knows_functions) for action in self._actions]
            self._matters_to[pair] = np.array(matters, bool)
        return self._matters_to[pair]

    def _sync_before(self, pair: _PipePair, index: int) -> list[int]:
        """The actions that put the pair's pipes in order before an instruction of this form."""
        if (pair, index) not in self._added_before:
            forms = [sync.at(self._actions[index].form) for sync in self._sync_forms(pair)]
            self._added_before[pair, index] = [
                self.added.setdefault(form, len(self._actions) + len(self.added)) for form in forms
            ]
        return self._added_before[pair, index]

    def _sync_forms(self, pair: _PipePair) -> list[Form]:
        """The barrier, or the set and the wait, that put the pair's pipes in order."""
        if pair.source is pair.target:
            name = "DataDependency" if self._vector_orders_itself else Kind.PIPE_BARRIER.op
            return [Form(Kind.PIPE_BARRIER, name, pair.source)]
        flag = Flag(pair.source, pair.target, _COMPILER_EVENT_ID)
        return [
            Form.of(Kind.SET_FLAG, pair.source, flag=flag),
            Form.of(Kind.WAIT_FLAG, pair.target, flag=flag),
        ]


def _matters(action: Action, pair: _PipePair, knows_functions: bool) -> bool:
    """The compiler `knows_functions`, and the hardware does not."""
    match action.role:
        case Role.WORK:
            return action.pipe in pair
        case Role.BARRIER:
            is_on_all_pipes = action.form.pipe is None
            return is_on_all_pipes or action.pipe == pair.source == pair.target
        case Role.MARK:
            return knows_functions and action.form.kind in (Kind.CALL, Kind.RETURN)
        case _:
            return action.flag is not None and _PipePair(action.flag.source, action.flag.target) == pair
