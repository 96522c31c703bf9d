"""The times of a Chrome trace's events. A float cannot hold a time since 1970 to the nanosecond."""

import contextlib
from collections.abc import Sequence
from decimal import Context, Decimal, localcontext

import msgspec
import numpy as np
from msgspec import Raw

from aicprof.profiler.model.profile import MAX_PS, PS_PER_US
from aicprof.profiler.model.table import Floats

NO_TIME = Raw(b"null")
_DAMAGED = Decimal("NaN")
_DIGITS_AND_QUOTES = b'0123456789"'
_DECIMALS = msgspec.json.Decoder(list[Decimal])
_WHOLES_AND_FRACTIONS = msgspec.json.Decoder(list[float])
_EXACT_AS_FLOAT = 2**53


class EventTimes:
    """They count from the origin, which is the median of the first events that have a time."""

    def __init__(self) -> None:
        self._origin_us: Decimal | None = None

    @property
    def origin_ps(self) -> int:
        return int((self._origin_us or 0) * PS_PER_US)

    def since_origin_ps(self, written: Sequence[Raw]) -> Floats:
        """Takes each `ts` as the file has it: a number of µs, or a string with one. Any other gives NaN."""
        if self._origin_us is None:
            times = sorted(time for time in _decimals(written) if time.is_finite() and time.adjusted() < 20)
            if not times:
                return np.full(len(written), np.nan)
            self._origin_us = times[len(times) // 2]
        times_ps = _of_plain_times(written, self._origin_us)
        return _of_any_times(written, self._origin_us) if times_ps is None else times_ps


def _of_plain_times(written: Sequence[Raw], origin_us: Decimal) -> Floats | None:
    """Far quicker than `_of_any_times`, but gives None unless each time is digits with at most one point.

    It turns `12.5` into `12,0.5`, as a float does hold the whole part exactly.
    """
    joined = b",".join(written)
    marks = b"," + joined.translate(None, _DIGITS_AND_QUOTES)  # the one before each number
    if marks.replace(b",.", b",") != b"," * len(written):
        return None
    try:
        numbers = _WHOLES_AND_FRACTIONS.decode(b"[%b]" % joined.replace(b'"', b"").replace(b".", b",0."))
    except msgspec.DecodeError:
        return None
    parts_us = np.array(numbers, float)
    if len(parts_us) != len(marks) or max(float(parts_us.max()), abs(float(origin_us))) >= _EXACT_AS_FLOAT:
        return None
    origin_whole, origin_fraction = divmod(origin_us, 1)
    is_whole = np.frombuffer(marks, np.uint8) == ord(",")
    parts_us[is_whole] -= float(origin_whole)
    sums_ps = np.add.reduceat(parts_us * PS_PER_US, np.flatnonzero(is_whole))
    times_ps: Floats = sums_ps - float(origin_fraction * PS_PER_US)
    return times_ps


def _of_any_times(written: Sequence[Raw], origin_us: Decimal) -> Floats:
    with localcontext(Context(traps=[])):
        times_us = np.array([float(str(time - origin_us)) for time in _decimals(written)], float)
    times_ps: Floats = times_us.clip(-MAX_PS, MAX_PS) * PS_PER_US
    return times_ps


def _decimals(written: Sequence[Raw]) -> list[Decimal]:
    """It finds those that are no numbers by halving the list."""
    with contextlib.suppress(msgspec.DecodeError):
        return _DECIMALS.decode(b"[%b]" % b",".join(written))
    middle = len(written) // 2
    return _decimals(written[:middle]) + _decimals(written[middle:]) if middle else [_DAMAGED]
