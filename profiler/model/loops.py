"""A long sequence of integers, with each stretch that repeats held once.

`fold` finds the loops of a sequence, such as the forms of a block. `fold_addresses` finds those of a column
of addresses, which move by a stride on each trip. Both give a `Folded`, which unfolds to exactly what it was
made from. A loop that is short, or has only a few trips, may be left as it is.

To find loops, the sequence is cut into pieces wherever the hash of an element is lower than its neighbours'.
The pieces are hashed and cut in the same way, and so on. Equal stretches are cut alike, so at some level each
trip of a loop is one piece, and the loop shows as a run of equal pieces. Each level has about a third of the
pieces of the one before. Hashes only suggest a loop: its elements are then compared.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from aicprof.profiler.base.unfolding import is_unfolded
from aicprof.profiler.model.table import Bools, Ints

_LEAST_SAVED = 32  # a loop that saves fewer elements costs more to handle than they do
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, as in Fibonacci hashing

_Hashes = NDArray[np.uint64]


class Loop(Struct, frozen=True, omit_defaults=True):
    """The values from `start` to `stop` are a body that runs `trips` times.

    `inner` are the loops of that body, and count from its start. A loop of addresses has `strides`: for each
    value of the body, what a trip adds to it.
    """

    start: int
    stop: int
    trips: int
    inner: tuple["Loop", ...] = ()
    strides: tuple[int, ...] = ()


class Repeat(NamedTuple):
    """A part of a sequence: a loop, or with one trip a stretch that has no loops."""

    body: "Folded"
    trips: int = 1
    strides: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Folded:
    """`values` is the sequence with only the first trip of each loop. `loops` are the outermost, in order.

    Its length is that of the whole sequence. Two are equal, and hash alike, if their values and loops are.
    """

    values: Ints
    loops: tuple[Loop, ...] = ()

    @classmethod
    def join(cls, parts: Iterable[Repeat]) -> "Folded":
        """The sequence of these parts, one after the other."""
        values, loops, start = [np.zeros(0, np.int64)], [], 0
        for body, trips, strides in parts:
            if trips == 0 or not len(body.values):
                continue
            if trips == 1:
                loops += [_moved(loop, start) for loop in body.loops]
            else:
                loops.append(Loop(start, start + len(body.values), trips, body.loops, strides))
            values.append(body.values)
            start += len(body.values)
        return cls(np.concatenate(values), tuple(loops))

    def parts(self) -> Iterator[Repeat]:
        """The outermost loops and the stretches between them, in order."""
        done = 0
        for loop in self.loops:
            if done < loop.start:
                yield Repeat(Folded(self.values[done : loop.start]))
            yield Repeat(Folded(self.values[loop.start : loop.stop], loop.inner), loop.trips, loop.strides)
            done = loop.stop
        if done < len(self.values):
            yield Repeat(Folded(self.values[done:]))

    def unfold(self) -> Ints:
        """The whole sequence. With no loops, that is `values` itself."""
        if not self.loops:
            return self.values
        whole = np.empty(len(self), np.int64)
        _unfold_into(whole, self.values, self.loops, with_strides=True)
        return whole

    def repeated(self, column: Ints) -> Ints:
        """Unfolds another column that has an entry for each of `values`. No strides are added to it."""
        whole = np.empty(len(self), np.int64)
        _unfold_into(whole, column, self.loops, with_strides=False)
        return whole

    def times(self) -> Ints:
        """For each of `values`, how many elements of the whole sequence it stands for."""
        times = np.ones(len(self.values), np.int64)
        _multiply_by_trips(times, self.loops)
        return times

    def __len__(self) -> int:
        return self._length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Folded) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @cached_property
    def _length(self) -> int:
        return _length(len(self.values), self.loops)

    @cached_property
    def _content(self) -> tuple[bytes, tuple[Loop, ...]]:
        return self.values.astype(np.int64, copy=False).tobytes(), self.loops


def fold(sequence: Ints) -> Folded:
    """The sequence with its loops found. Equal sequences give equal results."""
    if is_unfolded() or len(sequence) <= _LEAST_SAVED:
        return Folded(sequence)

    def repeats_like(run: _Run) -> _Repeats:
        return lambda start, stop: sequence[start:stop] == sequence[start + run.period : stop + run.period]

    runs = _confirmed(_suggested(_mixed(sequence)), repeats_like, len(sequence))
    return _folded(sequence, runs, with_strides=False)


def fold_addresses(addresses: Ints, keys: Ints) -> Folded:
    """The addresses with their loops found, each with its strides.

    `keys` has a small number for each address, not below 0, such as the form of its instruction. In a loop
    the keys repeat, and all addresses of one key have the same stride. The result unfolds without the keys.
    """
    if is_unfolded() or len(addresses) <= _LEAST_SAVED:
        return Folded(addresses)
    key_count = int(keys.max()) + 1
    by_key = np.argsort(keys.astype(np.min_scalar_type(key_count)), kind="stable")
    moves = np.empty(len(addresses), np.int64)  # since the last address of the same key
    moves[by_key] = np.diff(addresses[by_key], prepend=0)

    def repeats_like(run: _Run) -> _Repeats:
        def moved(start: int, stop: int) -> Ints:
            return addresses[start + run.period : stop + run.period] - addresses[start:stop]

        def repeats(start: int, stop: int) -> Bools:
            is_repeated: Bools = keys[start:stop] == keys[start + run.period : stop + run.period]
            is_repeated &= moved(start, stop) == stride_of_key[keys[start:stop]]
            return is_repeated

        stride_of_key = np.zeros(key_count, np.int64)
        stride_of_key[keys[run.start : run.start + run.period]] = moved(run.start, run.start + run.period)
        return repeats

    hashes = _mixed(_mixed(moves) + keys.astype(np.uint64))
    return _folded(addresses, _confirmed(_suggested(hashes), repeats_like, len(addresses)), with_strides=True)


def _moved(loop: Loop, by: int) -> Loop:
    return replace(loop, start=loop.start + by, stop=loop.stop + by)


def _length(value_count: int, loops: Sequence[Loop]) -> int:
    """The length of the sequence that so many values unfold to."""
    length = value_count
    for loop in loops:
        held = loop.stop - loop.start
        length += loop.trips * _length(held, loop.inner) - held
    return length


def _multiply_by_trips(times: Ints, loops: Sequence[Loop]) -> None:
    for loop in loops:
        times[loop.start : loop.stop] *= loop.trips
        _multiply_by_trips(times[loop.start : loop.stop], loop.inner)


def _unfold_into(whole: Ints, values: Ints, loops: Sequence[Loop], with_strides: bool) -> int:
    """Writes the unfolded values to the start of `whole`, and returns how many those are."""
    read = written = 0
    for loop in loops:
        first_trip = written + loop.start - read
        whole[written:first_trip] = values[read : loop.start]
        period = _unfold_into(whole[first_trip:], values[loop.start : loop.stop], loop.inner, with_strides)
        read, written = loop.stop, first_trip + loop.trips * period
        trips = whole[first_trip:written].reshape(loop.trips, period)
        if with_strides and loop.strides:
            strides = np.empty(period, np.int64)
            _unfold_into(strides, np.array(loop.strides), loop.inner, with_strides=False)
            np.multiply.outer(np.arange(1, loop.trips), strides, out=trips[1:])
            trips[1:] += trips[0]
        else:
            trips[1:] = trips[0]
    end = written + len(values) - read
    whole[written:end] = values[read:]
    return end


class _Run(NamedTuple):
    """The elements from `start` to `stop` of the whole sequence repeat after each `period` of them."""

    start: int
    stop: int
    period: int


# For each element from a start to a stop, whether the element one period later repeats it.
_Repeats = Callable[[int, int], Bools]


def _mixed(numbers: Ints | _Hashes) -> _Hashes:
    hashes = numbers.astype(np.uint64)
    hashes += _MIXER
    hashes *= _MIXER
    hashes ^= hashes >> np.uint64(29)
    return hashes


def _suggested(hashes: _Hashes) -> list[_Run]:
    """The runs of equal pieces, at all levels. The longest periods come first."""
    runs: list[_Run] = []
    edges = np.arange(len(hashes) + 1)  # of the pieces
    while len(hashes) > 1:
        is_like_next = np.concatenate(([False], hashes[:-1] == hashes[1:], [False]))
        changes = np.flatnonzero(is_like_next[:-1] != is_like_next[1:])
        first, last = changes[::2], changes[1::2]
        start, stop, period = edges[first], edges[last + 1], edges[first + 1] - edges[first]
        worthwhile = stop - start > _LEAST_SAVED
        runs += map(_Run, *(column[worthwhile].tolist() for column in (start, stop, period)))

        middle = hashes[1:-1]
        cuts = 1 + np.flatnonzero((middle < hashes[:-2]) & (middle <= hashes[2:]))
        with_previous = _mixed(hashes[1:] + hashes[:-1] * _MIXER)  # so that the order within a piece counts
        sums = np.cumsum(with_previous)[cuts - 1]
        hashes, edges = _mixed(sums[1:] - sums[:-1]), edges[cuts]
    return sorted(runs, key=lambda run: -run.period)


def _confirmed(suggested: list[_Run], repeats_like: Callable[[_Run], _Repeats], length: int) -> list[_Run]:
    """The true loops around the suggested ones, in whole trips. An inner loop lies in a first trip."""
    runs = []
    starts, stops = [0], [length]  # the stretches that may still hold a loop
    for hint in suggested:
        period = hint.period
        for index in reversed(range(bisect_right(stops, hint.start), bisect_right(starts, hint.stop - 1))):
            low, high = starts[index], stops[index]
            seed = max(low, min(hint.start, high - 2 * period))
            if seed + 2 * period > high or high - low - period < _LEAST_SAVED:
                continue
            repeats = repeats_like(_Run(seed, seed + 2 * period, period))
            start = _first_repeated(repeats, seed, low, 4 * period)
            end = _end_of_repeated(repeats, seed, high - period, hint.stop - seed + 4 * period)
            trips = 1 + (end - start) // period
            if (trips - 1) * period >= _LEAST_SAVED:
                stop = start + trips * period
                runs.append(_Run(start, stop, period))
                starts[index : index + 1] = low, start, stop
                stops[index : index + 1] = start, start + period, high
    return sorted(runs, key=lambda run: (run.start, -run.period))


def _first_repeated(repeats: _Repeats, stop: int, limit: int, window: int) -> int:
    """The first element, not before `limit`, from which all up to `stop` are repeated."""
    while stop > limit:
        start = max(limit, stop - window)
        is_repeated = repeats(start, stop)
        if not is_repeated.all():
            return stop - int(is_repeated[::-1].argmin())
        stop, window = start, 4 * window
    return limit


def _end_of_repeated(repeats: _Repeats, start: int, limit: int, window: int) -> int:
    """The first element from `start` on that is not repeated, or else `limit`."""
    while start < limit:
        stop = min(limit, start + window)
        is_repeated = repeats(start, stop)
        if not is_repeated.all():
            return start + int(is_repeated.argmin())
        start, window = stop, 4 * window
    return limit


def _folded(sequence: Ints, runs: list[_Run], with_strides: bool) -> Folded:
    """Builds the tree. `runs` are sorted by their starts, an outer loop before its inner ones."""
    if not runs:
        return Folded(sequence)
    waiting = runs[::-1]

    def kept_of(start: int, stop: int) -> Folded:
        """Its values are the indices of the elements that are kept."""
        parts = []
        while waiting and waiting[-1].start < stop:
            run = waiting.pop()
            body = kept_of(run.start, run.start + run.period)
            strides = sequence[body.values + run.period] - sequence[body.values] if with_strides else None
            parts.append(Repeat(Folded(np.arange(start, run.start))))
            trips = (run.stop - run.start) // run.period
            parts.append(Repeat(body, trips, () if strides is None else tuple(strides.tolist())))
            start = run.stop
        return Folded.join([*parts, Repeat(Folded(np.arange(start, stop)))])

    kept = kept_of(0, len(sequence))
    return Folded(sequence[kept.values], kept.loops)
