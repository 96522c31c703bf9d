"""The structs of runtime/recall.h and runtime/recall.cpp, and how a transition is packed for them."""

import ctypes
import itertools
from array import array
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

_JOURNAL_ROWS = 1 << 14
WRITE_WORDS = 5  # a write's buffer, instruction, form, offset and mark
_Word = ctypes.c_int64


class RecallingCore(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("cells", "ub", "ub_bits", "marks", "watched")),
        *((name, _Word) for name in ("recorded", "room", "has_scalar_run")),
    )


class Journal(ctypes.Structure):
    _fields_ = (
        *((name, _Word) for name in ("latest", "declined", "acts_done")),
        *((name, _Word) for name in ("instruction_count", "work_count", "write_count", "note_count")),
        ("forms", _Word * _JOURNAL_ROWS),
        ("offsets", _Word * _JOURNAL_ROWS),
        ("work", _Word * (2 * _JOURNAL_ROWS)),
        ("writes", _Word * (WRITE_WORDS * _JOURNAL_ROWS)),
        ("notes", _Word * _JOURNAL_ROWS),
    )


def append_words(target: "array[int]", column: "ctypes.Array[ctypes.c_int64]", count: int) -> None:
    """Appends the first words of one of the journal's columns."""
    target.frombytes(memoryview(column)[:count].cast("B"))


class ActKind(IntEnum):
    NOTHING, BY_ENGINE, SKIP, MOVE = range(4)


class ActFields(NamedTuple):
    kind: ActKind
    instruction: int
    buffer: int = -1
    shift: int = 0
    reads: bool = False
    writes: bool = False
    rows: int = 0
    row_bytes: int = 0
    stride: int = 0
    data: int = 0
    bits: int = 0
    local_start: int = 0
    local_stride: int = 0
    mark: int = 0
    probe: int = 0


class NativeAct(NamedTuple):
    fields: ActFields
    spans: Sequence[tuple[int, int]] = ()


class NativeTransition(NamedTuple):
    """`given` is the slot that the call gives, if it gives one. `work` counts from the call's start.

    A call with a global address takes those in `addresses` that are aligned, or not, as its own was.
    """

    number: int
    reply: int
    given: Sequence[int]
    has_note: bool
    addresses: range | None
    is_aligned: bool
    found: dict[int, int]
    left: dict[int, int]
    forms: Sequence[int]
    work: Sequence[tuple[int, int]]
    acts: Sequence[NativeAct]

    def packed(self) -> bytes:
        addresses = self.addresses or range(1)
        words = [self.number, _Word(self.reply).value, *self.given, self.has_note]
        words += self.addresses is not None, addresses[0], addresses[-1], self.is_aligned
        words += *_pairs(self.found.items()), *_pairs(self.left.items())
        words += len(self.forms), *self.forms, *_pairs(self.work), len(self.acts)
        for act in self.acts:
            words += *act.fields, *_pairs(act.spans)
        return array("q", words).tobytes()


def _pairs(pairs: Collection[tuple[int, int]]) -> Iterable[int]:
    return itertools.chain([len(pairs)], *pairs)
