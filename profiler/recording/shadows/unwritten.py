"""Where the unwritten values of a run come from, and the errors for those that are used.

Kernels compute on the tails of their buffers and drop the result, so reading or copying an unwritten value is
normal. It is an error only when the value reaches a result, a branch or an address.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.recording.dtypes import Array
from aicprof.profiler.recording.shadows.shadow import WRITTEN, Shadow
from aicprof.profiler.recording.sites import Site

# Uses of a value, as `Origin.hazard` takes them.
BRANCH = Message("decides a branch")
ADDRESS = Message("is used in an address, a length or a stride")

NEVER_STORED = 1  # among `Shadow.marks`. The numbers of origins follow it
_FIRST_ORIGIN, _LAST_ORIGIN = 2, 255

_LOCAL_ADVICE = Message(
    "On a chip it holds what an earlier kernel left, which may be NaN, so multiplying by 0 does not clear "
    "it. Fill it first, or leave those elements out with the count or the mask."
)
_PAST_THE_END_ADVICE = Message(
    "Shorten the count, the mask or the strides, or enlarge the tensor and fill it. A call with "
    "isSetMask = false ignores its mask argument, and uses the mask that was set last."
)
_GLOBAL_ADVICE = Message(
    "On a chip it holds what an earlier task left. Fill or clear it first. If it should come from a file, "
    "check that the program could read that."
)
_DIVISION_ADVICE = Message(
    "The chip does not stop there, but its result is not documented. Here it is 0. Test the divisor first."
)
_NO_BUFFER = -2  # for an origin that reads none


class Origin(NamedTuple):
    """A line that read bytes which nothing had written. `what` is a sentence that names their buffer.

    One that `is_copy_out` only moved them from local to global memory. One that `is_division` read nothing,
    and divided an integer by 0.
    """

    kernel: str
    location: Location
    callers: tuple[Location, ...]
    what: Message
    is_global: bool
    is_copy_out: bool = False
    is_division: bool = False
    is_past_the_end: bool = False  # of a local buffer

    def hazard(
        self, use: Message, location: Location = NOWHERE, callers: tuple[Location, ...] = ()
    ) -> Hazard:
        """The error for a use at `location`. `use` is the predicate of a sentence about "That value"."""
        local_advice = _PAST_THE_END_ADVICE if self.is_past_the_end else _LOCAL_ADVICE
        advice = _GLOBAL_ADVICE if self.is_global else local_advice
        return Hazard(
            "division-by-zero" if self.is_division else "unwritten-value",
            self.kernel,
            self.location,
            _read_and_used(self.what, use),
            _DIVISION_ADVICE if self.is_division else advice,
            count=0,
            other_location=location,
            callers=self.callers,
            other_callers=callers,
        )


class Unwritten:
    """The origins of one run, and the shadows of its global memory.

    An allocation with no entry in `shadows` is wholly written.
    """

    def __init__(self, site: Callable[[], Site], report: Callable[[Hazard], None]) -> None:
        self._site, self._report = site, report
        self.shadows: dict[int, Shadow] = {}
        self.origins: list[Origin] = []
        self._numbers: dict[tuple[Site, int], int] = {}

    def watch(self, buffer: int, size_bytes: int, is_written: bool) -> Shadow:
        """The shadow of an allocation. If it has none yet, the new one starts as `is_written` says."""
        if (shadow := self.shadows.get(buffer)) is None:
            shadow = self.shadows[buffer] = Shadow(size_bytes)
            if is_written:
                shadow.bits.fill(WRITTEN)
        return shadow

    def origin_here(self, buffer: int, describe: Callable[[], Origin]) -> int:
        """The number of the origin for what the current line reads from a buffer.

        A shadow keeps that number in a byte, so the last one stands for all further lines.
        """
        key = self._site(), buffer
        if key not in self._numbers:
            room = _LAST_ORIGIN - _FIRST_ORIGIN - len(self.origins)
            if room > 0:
                self.origins.append(describe())
            elif room == 0:
                what = Message(
                    "This line or a later one reads bytes that nothing wrote. So many lines do that they are "
                    "not told apart."
                )
                self.origins.append(describe()._replace(what=what))
            self._numbers[key] = _FIRST_ORIGIN + len(self.origins) - 1
        return self._numbers[key]

    def division_here(self, kernel: str) -> int:
        """The number of the origin for a division by 0 on the current line."""

        def describe() -> Origin:
            site, what = self._site(), Message("This divides an integer by 0.")
            return Origin(kernel, site.location, site.callers, what, is_global=False, is_division=True)

        return self.origin_here(_NO_BUFFER, describe)

    def is_used(self, origin: int, use: Message) -> None:
        """Reports that the current line uses an unwritten value. `use` is as in `Origin.hazard`."""
        site, source = self._site(), self.origins[origin - _FIRST_ORIGIN]
        if site.location != source.location:
            use = _use_at(use, site.location)
        self._report(source.hazard(use, site.location, site.callers))

    def is_result(
        self, buffer: int, start: int, size_bytes: int, name: Message, kernel: str, is_copy: bool
    ) -> None:
        """Reports the unwritten bytes among those that the host takes on the current line.

        Bytes that nothing stored may be padding, so they only get a warning. A copy moves at least one block.
        So where the host copies back just one block, unwritten values at its end may be padding too.
        """
        if (shadow := self.shadows.get(buffer)) is None or shadow.is_written(start, size_bytes):
            return
        site, marks = self._site(), shadow.marks(start, size_bytes)
        is_one_block = is_copy and size_bytes == BLOCK_BYTES and not marks[0]
        for source, reached in reaching(marks, self.origins):
            if is_one_block and source.is_copy_out and reached[reached.argmax() :].all():
                marks[reached] = NEVER_STORED
                continue
            use = Message(
                "reaches {bytes} of {buffer}, which the host takes at {location}",
                bytes=extent(reached, "byte", start),
                buffer=name,
                location=site.location,
            )
            self._report(source.hazard(use, site.location))
        never_stored = marks == NEVER_STORED
        if never_stored.any():
            message = Message(
                "The host takes {bytes} of {buffer}, which nothing has stored.",
                bytes=extent(never_stored, "byte", start),
                buffer=name,
            )
            advice = Message(
                "Unless that is padding, store it: on a chip it holds what an earlier task left."
            )
            self._report(Hazard("unwritten-read", kernel, site.location, message, advice, count=0))

    def copied(self, into: int, at: int, outof: int | None, start: int, size_bytes: int) -> None:
        """Carries the shadow along a copy by the host into device memory. `outof` is None for host memory."""
        if target := self.shadows.get(into):
            source = None if outof is None else self.shadows.get(outof)
            if source is None or source.is_written(start, size_bytes):
                target.store(at, size_bytes, None)
            else:
                target.planes[:, at : at + size_bytes] = source.planes[:, start : start + size_bytes]


@functools.lru_cache(256)  # a loop may use an unwritten value in every pass
def _use_at(use: Message, location: Location) -> Message:
    return Message("{use} at {location}", use=use, location=location)


@functools.lru_cache(256)
def _read_and_used(read: Message, use: Message) -> Message:
    return Message("{read} That value {use}.", read=read, use=use)


def reaching(marks: Array, origins: Sequence[Origin]) -> Iterator[tuple[Origin, Array]]:
    """Each origin among some `Shadow.marks`, with a mask of the places that it reaches."""
    for number in np.unique(marks[marks > NEVER_STORED]).tolist():
        yield origins[number - _FIRST_ORIGIN], marks == number


def extent(chosen: Array, unit: Literal["byte", "element"], start: int = 0) -> Message:
    """Names the places where `chosen` is true, as in "bytes 64 to 127". Its first place is `start`."""
    flat = chosen.ravel()
    count = int(np.count_nonzero(flat))
    first = start + int(flat.argmax())
    last = start + len(flat) - 1 - int(flat[::-1].argmax())
    is_contiguous = count == last - first + 1
    if unit == "byte":
        if count == 1:
            return Message("byte {first:,}", first=first)
        if is_contiguous:
            return Message("bytes {first:,} to {last:,}", first=first, last=last)
        return Message("{count:,} of the bytes {first:,} to {last:,}", count=count, first=first, last=last)
    if count == 1:
        return Message("element {first:,}", first=first)
    if is_contiguous:
        return Message("elements {first:,} to {last:,}", first=first, last=last)
    return Message("{count:,} of the elements {first:,} to {last:,}", count=count, first=first, last=last)
