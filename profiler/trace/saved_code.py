"""The codes and addresses of a program, as a trace holds them."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from aicprof.profiler.model.code import Addresses, Code
from aicprof.profiler.model.loops import Folded, Loop

_MOST_NESTED = 64  # loops of two trips, nested deeper, would have more elements than can be counted


class _SavedColumn(Struct, omit_defaults=True, forbid_unknown_fields=True):
    values: list[int] = []
    loops: tuple[Loop, ...] = ()

    @classmethod
    def of(cls, folded: Folded) -> "_SavedColumn":
        return cls(folded.values.tolist(), folded.loops)

    def restored(self, has_strides: bool) -> Folded:
        _check_loops(self.loops, len(self.values), has_strides, depth=1)
        return Folded(np.array(self.values, np.int64), self.loops)


class _SavedCode(Struct, forbid_unknown_fields=True):
    forms: _SavedColumn
    works: _SavedColumn
    work_rows: _SavedColumn
    addressed: list[int]


def saved_code(value: Code | Addresses) -> Struct:
    """Returns what stands for it in the JSON."""
    if isinstance(value, Addresses):
        return _SavedColumn.of(value.offsets)
    forms, works, work_rows = map(_SavedColumn.of, (value.forms, value.works, value.work_rows))
    return _SavedCode(forms, works, work_rows, value.addressed.tolist())


def restored_code(kind: type[Code] | type[Addresses], value: Any) -> Code | Addresses:
    """Unfolds nothing. Raises `ValueError`, to which msgspec adds the place in the file."""
    try:
        if kind is Addresses:
            return Addresses(msgspec.convert(value, _SavedColumn).restored(has_strides=True))
        saved = msgspec.convert(value, _SavedCode)
        return Code(
            saved.forms.restored(has_strides=False),
            saved.works.restored(has_strides=False),
            saved.work_rows.restored(has_strides=True),
            np.array(saved.addressed, np.int64),
        )
    except (OverflowError, msgspec.ValidationError) as error:
        raise ValueError(str(error)) from error


def _check_loops(loops: Sequence[Loop], value_count: int, has_strides: bool, depth: int) -> None:
    """Loops must lie in order within the values that they count from, and repeat."""
    done = 0
    for loop in loops:
        held = loop.stop - loop.start
        if not done <= loop.start < loop.stop <= value_count or loop.trips <= 1 or depth > _MOST_NESTED:
            raise ValueError("a loop is out of range")
        if len(np.array(loop.strides, np.int64)) not in (0, held if has_strides else 0):
            raise ValueError("a loop has the wrong number of strides")
        _check_loops(loop.inner, held, has_strides, depth + 1)
        done = loop.stop
