"""The scalar unit's cache is not coherent: copies and other cores go past it, and it writes back whole lines.

Results are computed as if it were. This finds where the chip's would differ. Every write of a launch gets a
number in the order of recording. A core's *horizon* is the last number that its waits for other cores have
put before it. That may be too late but never too early, so a hazard may be missed but is never made up.
"""

import bisect
import functools
import itertools
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.global_writes import GlobalWrites
from aicprof.profiler.recording.reporting import Reporter
from aicprof.profiler.recording.sites import NO_SITE, Site

PAGE = "DataCacheCleanAndInvalid"
_READS_MATTER, _WRITES_MATTER, _WATCHED_ENTRIES = 1, 2, 256  # as in runtime/recall.cpp


@dataclass(slots=True, eq=False)
class CachedLine:
    """One stay of a line in one core's cache. `dirty` and `stale` have a bit for each byte."""

    place: int
    buffer: int
    number: int
    site: Site  # of its fetch, and then of its first write
    horizon: int  # at its fetch
    checked: int  # `stale` has the core's own copies up to this number,
    checked_horizon: int  # and the writes of other cores up to this one
    dirty: int = 0  # the bytes that the core has written
    stale: int = 0  # the bytes that have changed in memory since the fetch
    stale_by: Site = NO_SITE
    written: float = math.inf  # the number of its first write
    cleaned: float = math.inf  # the number of its write-back
    previous: "CachedLine | None" = None  # the stay before it in which the line was written


class Coherence:
    """Checks the caches of one launch. `now` is the number of the latest write.

    `changes[0]` grows whenever a read through a pointer may find something new. `watched` says for a buffer,
    modulo its length, whether a copy from it or to it may need more than a number. Both are arrays so that
    C++ can read them.
    """

    def __init__(
        self, line_bytes: int, writes: GlobalWrites, report: Reporter, site_of: Callable[[int], Site]
    ) -> None:
        self._line_bytes, self._writes, self._report, self._site_of = line_bytes, writes, report, site_of
        self.now, self.changes, self.watched = 0, array("q", [0]), array("B", bytes(_WATCHED_ENTRIES))
        self._read_by_pointers: set[int] = set()
        self._written = defaultdict[int, dict[int, CachedLine]](dict)  # by buffer and line, the latest
        self.unflushed = defaultdict[int, dict[int, list[CachedLine]]](dict)  # by buffer and line, the dirty

    def is_written(self, buffer: int) -> bool:
        """Whether the launch has written anything to this buffer so far."""
        return self._writes.has_any_to(buffer) or bool(self._written.get(buffer))

    def is_read_by_pointer(self, buffer: int) -> None:
        self._read_by_pointers.add(buffer)
        self.watched[buffer % _WATCHED_ENTRIES] |= _WRITES_MATTER

    def copy_writes(self, buffer: int) -> None:
        """Numbers a write by a copy, or by anything else that goes past the cache."""
        self.now += 1
        if buffer in self._read_by_pointers:
            self.changes[0] += 1

    def memory_is_read(self, place: int, horizon: int, operand: Operand, offset: int) -> None:
        """Checks a read by a copy, or by anything else that goes past the cache."""
        unflushed, lines = self.unflushed[operand.buffer], self._lines_of(operand, offset)
        # Go through the shorter of the two.
        numbers = (
            lines if len(lines) < len(unflushed) else [number for number in unflushed if number in lines]
        )
        for number in numbers:
            for line in unflushed.get(number, ()):
                is_before = line.place == place or line.written <= horizon
                if is_before and line.dirty & self._mask(operand, offset, number):
                    self._still_cached(line, place)

    def read(self, line: CachedLine, horizon: int, mask: int) -> None:
        """Checks a read through the cache."""
        if not self.is_written(line.buffer):
            return
        self._refresh(line, horizon)
        if line.stale & mask:
            wording = _stale_read(line.stale_by.location, line.site.location)
            self._report("stale-read", *wording, PAGE, earlier=line.stale_by)
        for other in self.unflushed[line.buffer].get(line.number, ()):
            if other.place != line.place and other.written <= horizon and other.dirty & mask & ~line.dirty:
                self._still_cached(other, line.place)

    def write(self, line: CachedLine, horizon: int, mask: int, site: Callable[[], Site]) -> None:
        """Notes a write through the cache."""
        self._refresh(line, horizon)
        if not line.dirty:
            self.now += 1
            written = self._written[line.buffer]
            line.site, line.written, line.previous = site(), self.now, written.get(line.number)
            written[line.number] = line
            self.unflushed[line.buffer].setdefault(line.number, []).append(line)
            self.watched[line.buffer % _WATCHED_ENTRIES] |= _READS_MATTER
        line.dirty |= mask
        line.stale &= ~mask

    def write_back(self, line: CachedLine, horizon: int) -> None:
        """Checks a dirty line that leaves its cache."""
        self._refresh(line, horizon)
        self.now += 1
        line.cleaned = self.now
        unflushed = self.unflushed[line.buffer]
        unflushed[line.number].remove(line)
        if not unflushed[line.number]:
            del unflushed[line.number]
        if line.stale:
            self._overwrites(line, line.stale_by, on_another_core=False)

    def end_launch(self, has_several_cores: bool) -> None:
        """Checks the lines that are still dirty. They are written back now, in any order."""
        for buffer, written in self._written.items():
            for line in itertools.chain.from_iterable(self.unflushed[buffer].values()):
                self._refresh(line, line.checked_horizon)
                if line.stale:
                    self._overwrites(line, line.stale_by, on_another_core=False)
            if has_several_cores and written:
                self._find_lines_of_two_caches(buffer)
                self._find_lines_shared_with_copies(buffer)

    def _find_lines_of_two_caches(self, buffer: int) -> None:
        """Reports the lines that two cores may have dirty at once.

        Writes of the very same bytes, with no order between them, are left to the check for races.
        """
        for latest in self._written[buffer].values():
            for line in _stays(latest):
                other = line.previous
                if other is None or other.place == line.place or line.stale:
                    continue
                is_apart = other.cleaned <= line.horizon or line.cleaned <= other.horizon
                is_plain_race = other.dirty == line.dirty and other.written > line.horizon
                if not is_apart and not is_plain_race:
                    self._overwrites(line, other.site, on_another_core=True)

    def _find_lines_shared_with_copies(self, buffer: int) -> None:
        """Reports the lines that one core may have dirty while another core's copy writes them."""
        written = self._written[buffer]
        numbers = sorted(written)
        for copy in self._writes.to(buffer):
            if copy.form is None:
                continue
            lines = self._lines_of(copy.operand, copy.offset)
            first, after = bisect.bisect_left(numbers, lines.start), bisect.bisect_left(numbers, lines.stop)
            for number in numbers[first:after]:
                mask = self._mask(copy.operand, copy.offset, number)
                if not mask:
                    continue
                for line in _stays(written[number]):
                    is_apart = copy.number <= line.checked_horizon or line.cleaned <= copy.horizon
                    is_plain_race = not mask & ~line.dirty and line.written > copy.horizon
                    if copy.place != line.place and not is_apart and not is_plain_race:
                        self._overwrites(line, self._site_of(copy.form), on_another_core=True)

    def _refresh(self, line: CachedLine, horizon: int) -> None:
        """Marks as stale the bytes changed in memory by writes that the core surely comes after."""
        copies = self._writes.to(line.buffer)
        since = line.checked if horizon == line.checked_horizon else line.checked_horizon
        if copies and copies[-1].number > since:
            for copy in copies[bisect.bisect(copies, since, key=lambda copy: copy.number) :]:
                if copy.form is None:
                    continue
                if copy.place == line.place:
                    is_new = copy.number > line.checked
                else:
                    is_new = line.checked_horizon < copy.number <= horizon
                if is_new and (mask := self._mask(copy.operand, copy.offset, line.number)):
                    line.stale, line.stale_by = line.stale | mask, self._site_of(copy.form)
        if horizon > line.checked_horizon:
            for other in _stays(self._written[line.buffer].get(line.number)):
                if other.place != line.place and line.checked_horizon < other.cleaned <= horizon:
                    line.stale, line.stale_by = line.stale | other.dirty, other.site
        line.checked, line.checked_horizon = self.now, horizon

    def _lines_of(self, operand: Operand, offset: int) -> range:
        """The numbers of the lines that an operand spans."""
        start = offset + operand.offset
        return range(start // self._line_bytes, (start + operand.span - 1) // self._line_bytes + 1)

    def _mask(self, operand: Operand, offset: int, line: int) -> int:
        """A bit for each byte of a line that an operand touches."""
        origin = offset + operand.offset - line * self._line_bytes  # of the operand, from the line's start
        row_bytes = operand.size_bytes
        stride = operand.stride or row_bytes
        first_row = max(0, (-origin - row_bytes) // stride + 1)  # the first that ends after the line starts
        mask = 0
        for row in range(first_row, operand.repeats):
            start = origin + row * stride
            if start >= self._line_bytes:
                break
            mask |= (1 << min(start + row_bytes, self._line_bytes)) - (1 << max(start, 0))
        return mask

    def _still_cached(self, line: CachedLine, reader: int) -> None:
        wording = _unflushed_read(line.site.location, on_another_core=line.place != reader)
        self._report("stale-read", *wording, PAGE, earlier=line.site)

    def _overwrites(self, line: CachedLine, other: Site, on_another_core: bool) -> None:
        wording = _shared_line(other.location, self._line_bytes, on_another_core)
        self._report("race", *wording, PAGE, at=line.site, earlier=other)


def _stays(line: CachedLine | None) -> Iterator[CachedLine]:
    """This stay of a line, and the earlier ones in which it was written."""
    while line is not None:
        yield line
        line = line.previous


# Each of these returns a hazard's message and its advice. They are cached, as a loop repeats its hazards.


@functools.cache
def _stale_read(writer: Location, fetch: Location) -> tuple[Message, Message]:
    message = Message(
        "This reads global memory that {writer} has written, but the scalar unit's cache still holds the "
        "line from {fetch}. On the chip it gets the old value.",
        writer=writer,
        fetch=fetch,
    )
    advice = Message(
        "Call DataCacheCleanAndInvalid on that address before this read, or use ReadGmByPassDCache."
    )
    return message, advice


@functools.cache
def _unflushed_read(writer: Location, on_another_core: bool) -> tuple[Message, Message]:
    if on_another_core:
        message = Message(
            "This reads global memory that {writer} has written, but that write is still only in another "
            "core's scalar cache. On the chip it gets the old value.",
            writer=writer,
        )
    else:
        message = Message(
            "This reads global memory that {writer} has written, but that write is still only in the scalar "
            "cache. On the chip it gets the old value.",
            writer=writer,
        )
    advice = Message(
        "Call DataCacheCleanAndInvalid on that address after the write, or use WriteGmByPassDCache."
    )
    return message, advice


@functools.cache
def _shared_line(other: Location, line_bytes: int, on_another_core: bool) -> tuple[Message, Message]:
    if on_another_core:
        message = Message(
            "This writes global memory through the scalar unit's cache, which writes back whole lines of "
            "{line_bytes} B. {other} on another core writes the same line, so one may overwrite the other "
            "with old bytes.",
            line_bytes=line_bytes,
            other=other,
        )
        advice = Message(
            "Give each core lines of its own, aligned to {line_bytes} B, or write with DataCopyPad or "
            "WriteGmByPassDCache.",
            line_bytes=line_bytes,
        )
    else:
        message = Message(
            "This writes global memory through the scalar unit's cache, which writes back whole lines of "
            "{line_bytes} B. {other} writes the same line, so one may overwrite the other with old bytes.",
            line_bytes=line_bytes,
            other=other,
        )
        advice = Message(
            "Call DataCacheCleanAndInvalid on that line between the two, or write both with copies."
        )
    return message, advice
