"""Which accesses to memory need an order between them.

Memory is cut into *cells*: sets of bytes that every access takes whole or not at all. Within a cell it is
enough to order each access after each pipe's write before it, and before each pipe's write after it.
"""

import itertools
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import Bools, Ints, Table, spread

_MOST_PIECES = 30_000_000  # about a gigabyte of work space
_MOST_TOUCHES = 10 * _MOST_PIECES  # of a cell by an access; they are taken in batches, and cost only time
_BATCH_TOUCHES = 1 << 17  # so many fit the processor's cache

_Small = NDArray[np.int8]


class TooLargeError(Exception):
    """The accesses overlap in too many pieces to check."""


class Use(IntEnum):
    READ = 0
    ATOMIC = 1
    WRITE = 2


class Accesses(Table):
    """A row for each operand of each step. `block` is a place in the launch.

    `sure` is 0 for scalar accesses so scattered that only their range is known.
    `repeats` is 1 for a write to global memory that changed nothing which its launch had written.
    `epoch` stands for what its block has learnt from other blocks by then, as `CrossOrder` numbers that.
    """

    block: Ints
    step: Ints
    pipe: Ints
    form: Ints
    buffer: Ints
    use: Ints
    sure: Ints
    repeats: Ints
    epoch: Ints


class Pairs(NamedTuple):
    """Pairs of rows of `Accesses`. `seen` is false where both write, and nothing reads the bytes later."""

    first: Ints
    then: Ints
    seen: Bools

    @classmethod
    def concat(cls, batches: Iterable["Pairs"]) -> "Pairs":
        """Raises `TooLargeError` if there are too many to hold."""
        none = np.zeros(0, np.int64)
        parts, count = [Pairs(none, none, none.astype(bool))], 0
        for batch in batches:
            parts.append(batch)
            count += len(batch.first)
            require_few(count)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, is_kept: Bools) -> "Pairs":
        return self.take(np.flatnonzero(is_kept))

    def take(self, rows: Ints) -> "Pairs":
        return Pairs(self.first[rows], self.then[rows], self.seen[rows])


class Sharing(NamedTuple):
    """Some accesses, and the pairs of them that need an order. Those come in batches, and only once."""

    accesses: Accesses
    batches: Iterable[Pairs]


NOTHING_SHARED = Sharing(Accesses(), ())


def is_sure(form: Form, operand: Operand) -> bool:
    """Whether it is known exactly which bytes the operand touches."""
    return form.kind is not Kind.SCALAR or operand.dense or bool(operand.pieces)


def require_few(pieces: int) -> None:
    """Raises `TooLargeError` if so many pieces would take too much memory."""
    if pieces > _MOST_PIECES:
        raise TooLargeError


def cells(owner: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Cuts ranges of bytes into cells. Returns each pair of an owner and one of its cells, sorted by cell.

    Each owner gets a random key. Bytes are in one cell if the keys of their owners have the same sum.
    """
    edges, places = np.unique(np.append(start, end), return_inverse=True)
    first, after = places[: len(start)], places[len(start) :]
    owner_count = owner.max(initial=0) + 1
    keys = np.random.default_rng(0).integers(1, 2**63, owner_count)[owner]
    changes = np.zeros(len(edges), np.int64)
    np.add.at(changes, places, np.append(keys, -keys))
    _, cell_of_piece = np.unique(np.cumsum(changes), return_inverse=True)
    is_example = np.zeros(len(edges), bool)  # one piece of a cell shows all of its owners
    example_of_cell = np.zeros(len(edges), np.int64)
    example_of_cell[cell_of_piece] = np.arange(len(edges))
    is_example[example_of_cell[cell_of_piece]] = True
    examples_before = np.cumsum(is_example) - is_example
    counts = examples_before[after] - examples_before[first]
    require_few(counts.sum())
    rows, example = spread(examples_before[first], counts)
    packed = np.sort(cell_of_piece[is_example][example] * owner_count + owner[rows])
    cell, owner = np.divmod(packed[np.diff(packed, prepend=-1) > 0], owner_count)
    return owner, cell


def pairs(
    accesses: Accesses, region_of: Ints, region: Ints, cell: Ints, read_at_end: bool
) -> Iterator[Pairs]:
    """The pairs that need an order, for a few cells at a time.

    `accesses` must be in an order that the steps could run in, and `region_of` has the region of each.
    `region` and `cell` are the result of `cells`. `read_at_end` says whether the bytes may be read after the
    last access.
    """
    uses = np.bincount(region_of)
    by_region = np.argsort(region_of.astype(np.min_scalar_type(len(uses))), kind="stable")
    first_use, touches = (np.cumsum(uses) - uses)[region], uses[region]
    if touches.sum() > _MOST_TOUCHES:
        raise TooLargeError
    cell_starts = np.flatnonzero(np.diff(cell, prepend=-1))
    batch_of_cell = (np.cumsum(touches) - touches)[cell_starts] // _BATCH_TOUCHES
    edges = [*cell_starts[np.diff(batch_of_cell, prepend=-1) > 0].tolist(), len(cell)]
    access_bits = len(accesses).bit_length()
    use, pipe = accesses.use.astype(np.int8), accesses.pipe.astype(np.int8)
    for start, stop in itertools.pairwise(edges):
        rows, place = spread(first_use[start:stop], touches[start:stop])
        packed = np.sort((cell[start:stop] << access_bits)[rows] | by_region[place])
        access = packed & ((1 << access_bits) - 1)
        first, then, seen = _pairs_in_cells(packed >> access_bits, use[access], pipe[access], read_at_end)
        yield Pairs(access[first], access[then], seen)


def _pairs_in_cells(cell: Ints, use: _Small, pipe: _Small, read_at_end: bool) -> Pairs:
    """The pairs among some touches of cells, which are sorted by cell and then by time."""
    writes, atomics = use == Use.WRITE.value, use == Use.ATOMIC.value
    has_next = np.append(cell[1:] == cell[:-1], False)
    is_read_next = np.where(has_next, ~np.roll(writes, -1), read_at_end)
    seen = is_read_next | ~writes

    everything = np.ones(len(use), bool)
    parts = []
    for writing_pipe in np.flatnonzero(np.bincount(pipe[writes])).tolist() or [0]:
        parts += _around(cell, writes & (pipe == writing_pipe), everything)
    if atomics.any():
        parts += _around(cell, atomics, ~writes)
    first, then = map(np.concatenate, zip(*parts, strict=True))
    return Pairs(first, then, seen[then] | ~writes[first])


def _around(cell: Ints, writes: Bools, others: Bools) -> list[tuple[Ints, Ints]]:
    """Pairs each of `others` with the nearest `writes` of its cell. Returns two sets of pairs, as indices.

    The first set has the write before each of them. The second has the write after each that is not a write.
    """
    write_rows = np.flatnonzero(writes)
    padded_rows, padded_cells = np.append(write_rows, -1), np.append(cell[write_rows], -1)
    writes_before: Ints = np.cumsum(writes) - writes
    after_write = np.flatnonzero(others & (padded_cells[writes_before - 1] == cell))
    before_write = np.flatnonzero(others & ~writes & (padded_cells[writes_before] == cell))
    return [
        (padded_rows[writes_before[after_write] - 1], after_write),
        (before_write, padded_rows[writes_before[before_write]]),
    ]
