"""How much of each global allocation some launches read and write, and how much of that is distinct."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, verbatim, with_and
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.program import Block, Buffer, Program
from aicprof.profiler.model.table import UNKNOWN, Ints, Table

_MOST_READS_FOR_ONCE = 1.1  # bytes read for each distinct byte: tiles may overlap a little


class Traffic(NamedTuple):
    """What copies did with one buffer. `distinct_bytes` is a low estimate. `location` is the first copy's."""

    read_bytes: int
    written_bytes: int
    distinct_bytes: int
    bypasses_l2: bool
    location: Location

    @property
    def is_read_once(self) -> bool:
        return not self.written_bytes and self.read_bytes <= _MOST_READS_FOR_ONCE * self.distinct_bytes


class _Copies(Table):
    """The global operand of each form that is a copy. `buffer` is unknown for any other form."""

    buffer: Ints
    size_bytes: Ints
    span: Ints
    writes: Ints
    bypasses_l2: Ints


def traffic_of(program: Program, blocks: Sequence[Block]) -> dict[int, Traffic]:
    """The traffic of each global buffer, by its index. Only copies count."""
    by_form, runs = _copies_by_form(program), program.form_counts(blocks)
    form_bits = len(by_form).bit_length()
    places = defaultdict[int, list[Ints]](list)  # by buffer: each copy's offset and form, as one number
    for accesses, _ in program.distinct_accesses(blocks):
        buffers, keys = by_form.buffer[accesses.form], accesses.gm_offset << form_bits | accesses.form
        for buffer in np.flatnonzero(np.bincount(buffers[buffers != UNKNOWN])).tolist():
            places[buffer].append(keys[buffers == buffer])
    traffic = {}
    for buffer in sorted(places):
        is_own = (by_form.buffer == buffer) & (runs > 0)
        moved_bytes, keys = by_form.size_bytes * runs, np.concatenate(places.pop(buffer))
        first_form = keys[0] % (1 << form_bits)
        keys.sort()
        traffic[buffer] = Traffic(
            read_bytes=int(moved_bytes[is_own & (by_form.writes == 0)].sum()),
            written_bytes=int(moved_bytes[is_own & (by_form.writes == 1)].sum()),
            distinct_bytes=_distinct_bytes(by_form, keys >> form_bits, keys & (1 << form_bits) - 1),
            bypasses_l2=bool(by_form.bypasses_l2[is_own].all()),
            location=program.forms[first_form].location,
        )
    return traffic


def _copies_by_form(program: Program) -> _Copies:
    rows = [(UNKNOWN, 0, 0, False, False)] * len(program.forms)
    for index, form in enumerate(program.forms):
        if form.pipe in COPY_PIPES:
            for operand in program.global_operands(form):
                rows[index] = (
                    operand.buffer,
                    operand.total_bytes,
                    operand.span,
                    operand.writes,
                    operand.bypasses_l2,
                )
    return _Copies.of_rows(rows)


def _distinct_bytes(by_form: _Copies, offsets: Ints, forms: Ints) -> int:
    """Counts one copy at each of the sorted offsets: that whose form was recorded first.

    A contiguous one counts only up to the next offset. One with gaps counts in full, as others may fill them.
    """
    whole_range = (offsets + by_form.span[forms]).max() - offsets[0]
    is_first = np.append(True, offsets[1:] != offsets[:-1])
    starts, forms = offsets[is_first], forms[is_first]
    counted_bytes = np.minimum(by_form.span, by_form.size_bytes)[forms]
    is_contiguous = (by_form.span <= by_form.size_bytes)[forms[:-1]]
    np.minimum(counted_bytes[:-1], np.diff(starts), out=counted_bytes[:-1], where=is_contiguous)
    return int(min(counted_bytes.sum(), whole_range))


def named(buffer: Buffer) -> Message:
    """A global buffer as a sentence names it. An identifier, such as a kernel's parameter, is set as code."""
    return verbatim(f"`{buffer.name}`") if buffer.name.isidentifier() else buffer.name


def names(program: Program, buffers: Iterable[int]) -> Message:
    """Several global buffers, joined by "and". Those that a loop allocated on one line are named once."""
    counts = Counter(named(program.buffers[buffer]) for buffer in buffers)
    phrases = [
        name if count == 1 else Message("{name} ({count} of them)", name=name, count=count)
        for name, count in counts.items()
    ]
    return with_and(phrases)
