"""Changes one value at a time, for as long as that is right and faster.

A kernel has few such values, and only a build tells what the compiler makes of them. So no plan is used.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.plan import LEAST_GAIN
from aicprof.analyzers.quantities import duration
from aicprof.patches.bench import Bench, Draft, RejectedError, Version
from aicprof.patches.rewriting import NoPatchError
from aicprof.patches.triton.nearby import MULTIBUFFER, Move, Nearby
from aicprof.profiler.base.messages import Message, listed, sentences
from aicprof.profiler.model.chip import Chip
from aicprof.sources.triton_launch import TritonLaunch

MOST_RUNS = 40
_GRID, _BLOCK, _BUFFERS = "core-count", "tile-size", "double-buffering"
_KINDS_OF_RULES = {
    _GRID: (_GRID, _BLOCK),
    "core-balance": (_GRID, _BLOCK),
    _BLOCK: (_BLOCK,),
    "buffer-use": (_BLOCK,),
    "cube-use": (_BLOCK,),
    _BUFFERS: (_BUFFERS, _BLOCK),
}
_MOST_REASONS = 3


class Found(NamedTuple):
    """One step of the patch."""

    rule: str
    advice: Message
    version: Version


class _Direction(NamedTuple):
    """`moves` gives ways to go one step, of which the first that is right counts."""

    rule: str
    moves: Callable[[Nearby], Iterator[Move]]


class Descent:
    def __init__(self, bench: Bench, host: TritonLaunch | Path, chip: Chip) -> None:
        self._bench, self._nearby = bench, partial(Nearby, host, chip=chip)
        self._verdicts: list[tuple[Draft, Version | Message]] = [(bench.original.draft, bench.original)]
        self._failures: list[tuple[str, Message]] = []  # by rule, of the moves from the last step

    def steps(self) -> Iterator[Found]:
        current, has_gained = self._bench.original, True
        while has_gained:
            has_gained, self._failures = False, []
            for direction in _directions(self._nearby(self._bench.original)):
                furthest = current
                while faster := self._faster(furthest, direction):
                    furthest = faster
                if furthest is not current:
                    yield Found(direction.rule, self._advice(current, furthest), furthest)
                    current, has_gained = furthest, True

    def why_not(self, rule: str) -> Message | None:
        """Why a rule's advice is still open after the last step. None if it is not about these values."""
        if rule not in _KINDS_OF_RULES:
            return None
        if len(self._verdicts) > MOST_RUNS:
            return Message("The search ended after {count} runs.", count=MOST_RUNS)
        reasons = [why for kind in _KINDS_OF_RULES[rule] for of, why in self._failures if of == kind]
        if not reasons:
            return Message("The kernel has no constexpr for that, and does not ask for its grid.")
        return sentences(Message("No nearby value is both right and faster."), *reasons[:_MOST_REASONS])

    def _faster(self, version: Version, direction: _Direction) -> Version | None:
        nearby = self._nearby(version)
        failures: list[Message] = []
        try:
            for move in direction.moves(nearby):
                verdict = self._verdict_on(version, move)
                if isinstance(verdict, Message):
                    values = listed(f"{name}={value}" for name, value in move.values.items())
                    failures.append(_with(values, verdict) if move.values else verdict)
                elif verdict.duration_us <= (1 - LEAST_GAIN) * version.duration_us:
                    return verdict
                else:
                    slow = Message("It takes {time}.", time=duration(verdict.duration_us))
                    failures = [_with(_changed(nearby, self._nearby(verdict)), slow)]
                    break
        except NoPatchError as error:
            failures.append(error.text)
        self._failures += [(direction.rule, failure) for failure in failures[:1]]
        return None

    def _verdict_on(self, version: Version, move: Move) -> Version | Message:
        draft = self._bench.draft_of(version.draft, move.way)
        verdict = next((verdict for known, verdict in self._verdicts if known == draft), None)
        if verdict is None:
            if len(self._verdicts) > MOST_RUNS:
                raise NoPatchError(Message("The search ended after {count} runs.", count=MOST_RUNS))
            try:
                verdict = self._bench.checked(version, draft, allows_rounding=MULTIBUFFER not in move.values)
            except RejectedError as error:
                verdict = error.text
            self._verdicts.append((draft, verdict))
        if isinstance(verdict, Version) and not move.values.items() <= self._nearby(verdict).values.items():
            return Message("The kernel does not get that value, as something else sets it.")
        return verdict

    def _advice(self, before: Version, after: Version) -> Message:
        old, new = self._nearby(before), self._nearby(after)
        return Message("Set {new}, in place of {old}.", new=_changed(old, new), old=_changed(new, old))


def _directions(start: Nearby) -> Iterator[_Direction]:
    """The grid is first, as it needs no new build."""
    for axis in start.free_axes:
        yield _Direction(_GRID, partial(Nearby.with_cores, axis=axis))
        for doubled in (False, True):
            yield _Direction(_GRID, partial(Nearby.with_grid, axis=axis, doubled=doubled))
    for name in start.blocks:
        for doubled in (True, False):
            yield _Direction(_BLOCK, partial(Nearby.with_block, name=name, doubled=doubled))
    yield _Direction(_BUFFERS, Nearby.with_other_buffering)


def _changed(before: Nearby, after: Nearby) -> Message:
    """The values of `after` that differ."""
    old, new = ({**nearby.values, "grid": nearby.grid} for nearby in (before, after))
    return listed(f"{name}={value}" for name, value in new.items() if value != old.get(name))


def _with(values: Message, reason: Message) -> Message:
    return Message("With {values}: {reason}", values=values, reason=reason)
