"""Reports a value that has wrapped, or was narrowed, where it forms an address or is a call's argument."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.cpp.bindings.wire import place_of
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.sites import Site

_MARKER: dict[str, str] = {}  # stands before the value, in the message of its call
_TENSORS = ("Local", "Global")
_FEWEST_ADDRESS_BITS = 32  # a narrower index is taken as meant: a byte of a hash makes a good one
# Data and patterns of bits may wrap on purpose.
_NOT_NUMBERS = ("SetVectorMask", "DumpTensor", "Mark", "RecordMetric", "TraceStart", "TraceStop")
# A stride means nothing where its count is 1. For each struct, the count of each of its strides.
_COUNT_OF_STRIDE = {
    "DataCopyParams": {"src_gap": "block_count", "dst_gap": "block_count"},
    "DataCopyExtParams": {"src_gap": "block_count", "dst_gap": "block_count"},
    "Nd2NzParams": {
        "src_d_value": "n_value",
        "dst_nz_n_stride": "n_value",
        "src_nd_matrix_stride": "nd_num",
        "dst_nz_matrix_stride": "nd_num",
    },
    "Nz2NdParams": {
        "src_nd_matrix_stride": "nd_num",
        "dst_d_stride": "n_value",
        "dst_nd_matrix_stride": "nd_num",
    },
    "LoadData2DParams": {"src_stride": "repeat_times", "dst_gap": "repeat_times"},
    "LoadData2dTransposeParams": {"src_stride": "repeat_times", "dst_gap": "repeat_times"},
    "FixpipeParams": {"src_nd_stride": "nd_num", "dst_nd_stride": "nd_num"},
    "GatherMaskParams": {"src0_repeat_stride": "repeat_times", "src1_repeat_stride": "repeat_times"},
}
_REPEAT_PARAMS = ("UnaryRepeatParams", "BinaryRepeatParams")


class _Holder(NamedTuple):
    """A list of the message that holds the value at `place`, or holds it within the list at `place`."""

    items: list[Any]
    place: int

    @property
    def kind(self) -> Any:
        """The name of the call or the struct."""
        return self.items[0]

    def field(self, name: str) -> Any:
        return self.items[place_of(self.kind, name)]


class _Finding(NamedTuple):
    kind: str
    message: Message
    advice: Message


class Wraps:
    """`site_at` gives the user's line for a return address."""

    def __init__(self, site_at: Callable[[int], Site]) -> None:
        self._site_at = site_at
        self._first: dict[tuple[Site, Site], _Finding] = {}
        self._causes: dict[Location, tuple[Location, _Finding]] = {}

    def report(self, origin: int, bits: int, is_narrowed: bool, exact: int, read_as: int, call: str) -> None:
        """A pair of lines is one hazard, with the values that it first had."""
        holders = _holders_in(call)
        is_address = _forms_an_address(holders)
        is_harmless = bits < _FEWEST_ADDRESS_BITS if is_address else _is_harmless_argument(holders)
        if is_harmless:
            return
        core = current_core()
        made_at, used_at = self._site_at(origin), core.site()
        if is_address:
            use = Message("It then forms an address at {location}.", location=used_at.location)
        else:
            use = Message(
                "It then is an argument of {call} at {location}.",
                call=holders[0].kind,
                location=used_at.location,
            )
        if is_narrowed:
            finding = _narrowed(bits, exact, read_as, use, is_address)
        else:
            finding = _wrapped(bits, exact, read_as, use)
        first = self._first.setdefault((made_at, used_at), finding)
        core.report(first.kind, first.message, first.advice, "", made_at, used_at)
        self._causes[used_at.location] = made_at.location, finding

    def cause_at(self, location: Location) -> Message | None:
        """What to add to a fault on that line, as a wrong address is often out of bounds."""
        if location not in self._causes:
            return None
        made_at, finding = self._causes[location]
        return Message(
            "{location}: {kind}: {explanation}",
            location=made_at,
            kind=finding.kind,
            explanation=sentences(finding.message, finding.advice),
        )


def _narrowed(bits: int, exact: int, read_as: int, use: Message, is_address: bool) -> _Finding:
    change = Message(
        "This value is narrowed to {bits} bits, so {exact} becomes {read_as}.",
        bits=bits,
        exact=exact,
        read_as=read_as,
    )
    if is_address:
        advice = Message("Keep it in 64 bits.")
    else:
        advice = Message("Use a form of the call with wider fields, or split the call.")
    return _Finding("narrowed-value", sentences(change, use), advice)


def _wrapped(bits: int, exact: int, read_as: int, use: Message) -> _Finding:
    change = Message(
        "This arithmetic wraps in {bits} bits, so {exact} becomes {read_as}.",
        bits=bits,
        exact=exact,
        read_as=read_as,
    )
    if -(1 << 31) <= exact < 0:
        advice = Message("Check the operands: it is below 0.")
    else:
        advice = Message("Convert an operand to a 64-bit type first.")
    return _Finding("wrapped-value", sentences(change, use), advice)


def _holders_in(call: str) -> list[_Holder]:
    """The lists around the value, the outermost first. There are none for an access to an element."""
    if not call:
        return []
    _file, _line, *name_and_arguments = json.loads(call)
    return _holders_of_marker(name_and_arguments)


def _holders_of_marker(items: list[Any]) -> list[_Holder]:
    """The marker is taken out of the innermost, so that the value has its usual place."""
    for place, item in enumerate(items):
        if item == _MARKER:
            return [_Holder(items[:place] + items[place + 1 :], place)]
        if isinstance(item, list) and (inner := _holders_of_marker(item)):
            return [_Holder(items, place), *inner]
    return []


def _forms_an_address(holders: list[_Holder]) -> bool:
    if not holders or holders[-1].kind in _TENSORS:
        return True
    items, place = holders[-1]
    value = items[place] if 0 < place < len(items) else None
    return isinstance(value, list) and value[0] in _TENSORS


def _is_harmless_argument(holders: list[_Holder]) -> bool:
    if any(holder.kind in _NOT_NUMBERS for holder in holders):
        return True
    innermost = holders[-1]
    if innermost.kind == "SetFixpipeMatrices":  # its arguments are a count and two strides
        return bool(innermost.place > 1 and innermost.items[1] <= 1)
    for stride, count in _COUNT_OF_STRIDE.get(innermost.kind, {}).items():
        if innermost.place == place_of(innermost.kind, stride):
            return bool(innermost.field(count) <= 1)
    if len(holders) < 2 or (shape := holders[-2]).kind != "Masked":
        return False
    if innermost.kind == "Tuple":  # the words of a mask
        return True
    is_repeat_stride = innermost.kind in _REPEAT_PARAMS and (
        innermost.place >= place_of(innermost.kind, "dst_rep_stride")
    )
    return is_repeat_stride and shape.field("repeat") <= 1
