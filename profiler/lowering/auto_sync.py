"""The synchronisation that the vendor's compiler adds on Vector cores.

Wherever data depends, it puts a barrier between two Vector instructions, and a set and a wait
between the scalar unit and any other pipe. It leaves the order between other pipes to the kernel, and
sees one function at a time: nothing is added across a call that is not inlined.
"""

from collections.abc import Sequence

import numpy as np

from aicprof.profiler.lowering.actions import Action
from aicprof.profiler.lowering.footprints import Footprint, footprints
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Flag, Form, Program
from aicprof.profiler.model.table import Ints

_COMPILER_EVENT_ID = -1
_NOTHING = Footprint()
_WITH_SCALAR = [
    pair for other in (Pipe.MTE2, Pipe.V, Pipe.MTE3) for pair in ((other, Pipe.S), (Pipe.S, other))
]


class AutoSync:
    """`actions` are those of the program's forms. With the compiler's part off, only V waits for V."""

    def __init__(self, program: Program, actions: Sequence[Action], vector_orders_itself: bool) -> None:
        self._actions, self._footprints = actions, footprints(program)
        self._is_scalar_work = np.array(
            [each.role is Role.WORK and each.pipe is Pipe.S for each in actions], bool
        )
        self._concerns = {
            pair: np.array([_concerns(each, pair) for each in actions], bool)
            for pair in [(Pipe.V, Pipe.V), *_WITH_SCALAR * program.auto_sync]
        }
        self._within_vector = "DataDependency" if vector_orders_itself else Kind.PIPE_BARRIER.op
        if vector_orders_itself:  # it knows nothing of functions
            self._concerns[Pipe.V, Pipe.V] &= np.array([each.role is not Role.MARK for each in actions], bool)

    def insertions(self, forms: Ints) -> list[tuple[int, Form]]:
        """The forms to add to a block, each with the index of the instruction that it goes before."""
        pairs = list(self._concerns) if self._is_scalar_work[forms].any() else [(Pipe.V, Pipe.V)]
        return sorted(
            (each for pair in pairs for each in self._between(*pair, forms)), key=lambda each: each[0]
        )

    def _between(self, first: Pipe, then: Pipe, forms: Ints) -> list[tuple[int, Form]]:
        added: list[tuple[int, Form]] = []
        unordered = _NOTHING  # what `first` has touched since `then` last waited for it
        in_flight: dict[Flag, Footprint] = {}
        callers: list[Footprint] = []
        places = np.flatnonzero(self._concerns[first, then][forms])
        for place, index in zip(places.tolist(), forms[places].tolist(), strict=True):
            form, role, _, flag, _ = self._actions[index]
            if role is Role.WORK:
                if form.pipe is then and self._footprints[index].depends_on(unordered):
                    added += [(place, each.at(form)) for each in self._ordering(first, then)]
                    unordered = _NOTHING
                if form.pipe is first:
                    unordered = unordered.joined(self._footprints[index])
            elif form.kind is Kind.CALL:
                callers.append(unordered)
                unordered = _NOTHING
            elif form.kind is Kind.RETURN:
                unordered = callers.pop() if callers else _NOTHING
            elif flag is None:  # a barrier
                unordered = _NOTHING
            elif role is Role.SET:
                in_flight[flag] = unordered
            elif in_flight.get(flag) is unordered:  # nothing came between the kernel's own set and wait
                unordered = _NOTHING
        return added

    def _ordering(self, first: Pipe, then: Pipe) -> list[Form]:
        if first is then:
            return [Form(Kind.PIPE_BARRIER, self._within_vector, first)]
        flag = Flag(first, then, _COMPILER_EVENT_ID)
        return [Form.of(Kind.SET_FLAG, first, flag=flag), Form.of(Kind.WAIT_FLAG, then, flag=flag)]


def _concerns(action: Action, pair: tuple[Pipe, Pipe]) -> bool:
    match action.role:
        case Role.WORK:
            return action.pipe in pair
        case Role.BARRIER:
            return action.form.pipe is None or (action.pipe, action.pipe) == pair
        case Role.MARK:
            return action.form.kind in (Kind.CALL, Kind.RETURN)
        case _:
            return action.flag is not None and (action.flag.source, action.flag.target) == pair
