"""Repeats the calls of a Python kernel's loops from a table, as cpp/process/recall/ does for C++.

Python cannot afford to compare cells, so here a *state* is all that the core's store holds, and has the
*steps* that lead out of it. While calls find their steps, the store is left behind. It is brought up to date
as soon as anything else asks for the core.
"""

import contextlib
import dataclasses
import functools
from array import array
from collections.abc import Callable, Hashable, Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np

from aicprof.profiler.model.hardware import BLOCK_BYTES
from aicprof.profiler.recording.core import Core, running
from aicprof.profiler.recording.issuing import COUNT_EVERY
from aicprof.profiler.recording.listening import Act, run_and_listen
from aicprof.profiler.recording.shadows.unwritten_number import UnwrittenNumber
from aicprof.profiler.recording.state.store import Record, StateStore, defaults_of
from aicprof.profiler.recording.tensors import GlobalTensor

# To learn a step takes as long as ten calls. So a core first records `_PAUSE` instructions without the table,
# and again after every `_MOST_MISSES` calls that found no step. An irregular kernel then loses little.
_PAUSE, _MOST_MISSES = 1 << 14, 256
_LONGEST_STEP = 64  # instructions

# The items of each mapping, and the values of each record.
_Contents = tuple[tuple[frozenset[tuple[Any, Any]], ...], tuple[tuple[Hashable, ...], ...]]


class RestorableStore(StateStore):
    def __init__(self) -> None:
        self.begin_block()

    def begin_block(self) -> None:
        self._mappings: list[dict[Any, Any]] = []
        self._records: list[tuple[object, list[str]]] = []

    def mapping(self, name: Hashable) -> MutableMapping[Any, Any]:
        self._mappings.append({})
        return self._mappings[-1]

    def record(self, name: Hashable, kind: type[Record], **containers: object) -> Record:
        record = kind(**containers)
        self._records.append((record, [*defaults_of(kind)]))
        return record

    def contents(self) -> _Contents:
        return (
            tuple([frozenset(mapping.items()) for mapping in self._mappings]),
            tuple([tuple([getattr(record, name) for name in names]) for record, names in self._records]),
        )

    def restore(self, contents: _Contents) -> None:
        items_of_mappings, values_of_records = contents
        for mapping, items in zip(self._mappings, items_of_mappings, strict=True):
            mapping.clear()
            mapping.update(items)
        for (record, names), values in zip(self._records, values_of_records, strict=True):
            for name, value in zip(names, values, strict=True):
                setattr(record, name, value)


@dataclasses.dataclass(slots=True)
class _State:
    contents: _Contents
    steps: dict[Hashable, "_Step"]


@dataclasses.dataclass(slots=True)
class _Step:
    """Its acts count from its first instruction, and from its global tensor, into which they `reach`."""

    forms: "array[int]"
    zeros: "array[int]"
    acts: Sequence[Act]
    reach: int
    after: _State
    reply: Any


class CallRepeater:
    """For one core, whose store must be a `RestorableStore`."""

    def __init__(self, core: Core) -> None:
        assert isinstance(core.store, RestorableStore)
        self._core, self._store, self._site = core, core.store, core.site
        self._states: dict[_Contents, _State] = {}
        self._state: _State | None = None  # None while the store alone says what the state is
        self._is_behind = False  # whether the store is
        self._misses, self._resumes_at = 0, _PAUSE
        self._counted_at = 0  # `issue` must see the instruction at which the block's are next counted

    def call(
        self,
        function: Callable[..., Any],
        owner: object,
        identity: Hashable,
        args: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> Any:
        """Returns the result of a call. A method has an `owner`, for which `identity` stands."""
        core, state = self._core, self._state
        forms = core.forms
        if state is None:
            if len(forms) < self._resumes_at or core.scalar_run:
                return _run(function, owner, args, keywords)
            state = self._take_over()
        given = (*args, *keywords, *keywords.values()) if keywords else args
        site, tensor = self._site(), None
        try:
            key = site, function, identity, given
            if (step := state.steps.get(key)) is None:
                key = site, function, identity, tuple(map(_as_key, given))
                step = state.steps.get(key)
                tensor = next((argument for argument in given if isinstance(argument, GlobalTensor)), None)
        except TypeError:  # an argument has no key
            self.hand_back()
            return _run(function, owner, args, keywords)
        first = len(forms)
        if not step or first >= self._counted_at or (tensor is not None and step.reach > tensor.size_bytes):
            return self._learn(functools.partial(_run, function, owner, args, keywords), state, key, tensor)
        forms += step.forms
        core.offsets += step.zeros
        self._state, self._is_behind = step.after, True
        for prepared, instruction, value, shift in step.acts:
            offset = 0
            if prepared.gm and tensor is not None:
                value = offset = core.offsets[first + instruction] = tensor.offset + shift
            core.act(prepared, first + instruction, value, offset)
        return step.reply

    def hand_back(self) -> None:
        """Brings the store up to date, for code that may read or change it."""
        if self._state and self._is_behind:
            self._store.restore(self._state.contents)
        self._state, self._is_behind, running.ahead = None, False, None

    @contextlib.contextmanager
    def in_block(self) -> Iterator[None]:
        """Within it, the calls of the core's block come here."""
        self._core.repeater = self
        try:
            yield
        finally:
            self.hand_back()
            self._core.repeater = None
            self._resumes_at -= len(self._core.forms)

    def _take_over(self) -> _State:
        contents, recorded = self._store.contents(), len(self._core.forms)
        if (state := self._states.get(contents)) is None:
            state = self._states[contents] = _State(contents, {})
        self._state, running.ahead = state, self
        self._counted_at = recorded - recorded % COUNT_EVERY + COUNT_EVERY - _LONGEST_STEP
        self._misses += 1
        if self._misses % _MOST_MISSES == 0:
            self._resumes_at = recorded + _PAUSE
        return state

    def _learn(
        self, run: Callable[[], Any], state: _State, key: Hashable, tensor: GlobalTensor | None
    ) -> Any:
        """Makes a call, and keeps it as a step out of this state if it can be repeated."""
        core = self._core
        self.hand_back()
        first, hazards = len(core.forms), core.recorder.hazards.total()
        core.repeater, core.is_repeatable = None, True
        try:
            reply, acts = run_and_listen(core, run)
        finally:
            core.repeater = self
        forms = core.forms[first:]
        start = 0 if tensor is None else tensor.offset
        reach = max((act.offset - start + act.prepared.gm.span for act in acts if act.prepared.gm), default=0)
        is_plain = core.is_repeatable and core.recorder.hazards.total() == hazards
        if is_plain and len(forms) < _LONGEST_STEP and bool(reach) == (tensor is not None):
            acts = [
                act._replace(instruction=act.instruction - first, offset=act.offset - start) for act in acts
            ]
            zeros = array("q", [0]) * len(forms)
            state.steps[key] = _Step(forms, zeros, acts, reach, self._take_over(), reply)
            if len(core.forms) < self._resumes_at:
                self.hand_back()
        return reply


def _run(function: Callable[..., Any], owner: object, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return function(*args, **keywords) if owner is None else function(owner, *args, **keywords)


def _as_key(argument: Any) -> Hashable:
    """Most arguments are their own keys. A float is not, nor is 0, as 0 and -0.0 are equal."""
    if isinstance(argument, GlobalTensor):
        return argument.array, argument.dtype, argument.offset % BLOCK_BYTES == 0
    if isinstance(argument, UnwrittenNumber):
        raise TypeError
    if isinstance(argument, float | np.generic) or (isinstance(argument, int) and not argument):
        return type(argument).__name__, np.asarray(argument).tobytes()
    key: Hashable = argument
    return key
