"""A core's state as an array of numbers, which C++ compares and sets.

Each key of a mapping and each field of a record is a cell. The number in a cell stands for one value, and
means the same on every core.
"""

import ctypes
import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, MutableMapping
from typing import Any
from weakref import WeakSet

from aicprof.profiler.cpp.process.recall.native import RecallingCore
from aicprof.profiler.recording.state.store import Record, StateStore, defaults_of

_ABSENT: Any = object()  # the value for which 0 stands
_FIRST_CAPACITY = 1024


class _Cell:
    """Its place in the array, and the values that it has had on any core."""

    __slots__ = ("index", "numbers", "values")

    def __init__(self, index: int) -> None:
        self.index = index
        self.values: list[Any] = [_ABSENT]
        self.numbers: dict[Hashable, int] = {_ABSENT: 0}


class CellLayout:
    """The cells that the stores of some cores share. A cell is added when it is first asked for."""

    def __init__(self) -> None:
        self.capacity, self._indices = _FIRST_CAPACITY, itertools.count()
        self.stores = WeakSet["CellStore"]()
        self.by_name = defaultdict[Hashable, defaultdict[Hashable, _Cell]](
            lambda: defaultdict(self._new_cell)
        )

    def _new_cell(self) -> _Cell:
        cell = _Cell(next(self._indices))
        if cell.index == self.capacity:
            self.capacity *= 2
            for store in self.stores:
                store.make_room()
        return cell


@dataclasses.dataclass
class CellsUsed:
    """By the index of a cell, the numbers that one call has found and left.

    It is not `whole` if the call went through the keys of a mapping, as another core may have more.
    """

    found: dict[int, int] = dataclasses.field(default_factory=dict)
    left: dict[int, int] = dataclasses.field(default_factory=dict)
    is_whole: bool = True


class CellStore(StateStore):
    """`native` tells C++ where the cells are. Each access is noted in `used`, while there is one."""

    def __init__(self, layout: CellLayout) -> None:
        self._layout, self._histories = layout, layout.by_name["histories"]
        self.native = RecallingCore()
        self.used: CellsUsed | None = None
        self._numbers = memoryview(b"").cast("i")
        self.make_room()
        layout.stores.add(self)

    def make_room(self) -> None:
        self._array = (ctypes.c_int32 * self._layout.capacity)()
        numbers = memoryview(self._array).cast("B").cast("i")
        numbers[: len(self._numbers)] = self._numbers
        self._numbers, self.native.cells = numbers, ctypes.addressof(self._array)

    def read(self, cell: _Cell) -> Any:
        number = self._numbers[cell.index]
        if (used := self.used) and cell.index not in used.left:
            used.found[cell.index] = number
        return cell.values[number]

    def write(self, cell: _Cell, value: Hashable) -> None:
        if (number := cell.numbers.get(value)) is None:
            number = cell.numbers[value] = len(cell.values)
            cell.values.append(value)
        self._numbers[cell.index] = number
        if self.used:
            self.used.left[cell.index] = number

    def begin_block(self) -> None:
        ctypes.memset(self._array, 0, ctypes.sizeof(self._array))

    def mapping(self, name: Hashable) -> MutableMapping[Any, Any]:
        return _CellMapping(self, self._layout.by_name[name])

    def record(self, name: Hashable, kind: type[Record], **containers: object) -> Record:
        in_cells: Callable[[type], Any] = _in_cells
        record: Record = in_cells(kind)(self, self._layout.by_name[name], **containers)
        return record

    def note(self, history: str, event: Hashable) -> None:
        cell = self._histories[history]
        self.write(cell, (cell.numbers[self.read(cell)], event))

    def depend_on(self, history: str) -> None:
        if self.used:
            self.read(self._histories[history])


class _CellMapping(MutableMapping[Any, Any]):
    __slots__ = ("_cells", "_store")

    def __init__(self, store: CellStore, cells: defaultdict[Hashable, _Cell]) -> None:
        self._store, self._cells = store, cells

    def __contains__(self, key: object) -> bool:
        return self._store.read(self._cells[key]) is not _ABSENT

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._store.read(self._cells[key])
        return default if value is _ABSENT else value

    def __getitem__(self, key: Any) -> Any:
        if (value := self._store.read(self._cells[key])) is _ABSENT:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._store.write(self._cells[key], value)

    def pop(self, key: Any, default: Any = _ABSENT) -> Any:
        cell = self._cells[key]
        if (value := self._store.read(cell)) is not _ABSENT:
            self._store.write(cell, _ABSENT)
            return value
        if default is _ABSENT:
            raise KeyError(key)
        return default

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def clear(self) -> None:
        for key in self:
            del self[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def _keys(self) -> list[Any]:
        store = self._store
        if store.used:
            store.used.is_whole = False
        return [key for key, cell in self._cells.items() if store.read(cell) is not _ABSENT]


@functools.cache
def _in_cells(kind: Any) -> Any:
    """A subclass of a dataclass, in which each field that has a default value is a cell."""
    factories = {
        field.name: field.default_factory
        for field in dataclasses.fields(kind)
        if field.default_factory is not dataclasses.MISSING
    }

    def initialise(record: Any, store: CellStore, cells: dict[Hashable, _Cell], **containers: object) -> None:
        made = {name: factory() for name, factory in factories.items()}
        vars(record).update(made, **containers, _store=store, _cells=cells)

    def in_cell(name: str, default: Hashable) -> property:
        """The default is kept as 0, so that a block starts with it, and so that it has only one number."""

        def read(record: Any) -> Any:
            value = record._store.read(record._cells[name])
            return default if value is _ABSENT else value

        def write(record: Any, value: Hashable) -> None:
            record._store.write(record._cells[name], _ABSENT if value == default else value)

        return property(read, write)

    properties = {name: in_cell(name, default) for name, default in defaults_of(kind).items()}
    return type(kind.__name__, (kind,), {"__init__": initialise, **properties})
