"""Finds the lines for an address in a built library, from its DWARF debug information.

The line table gives the innermost line at an address. The tree of entries says which functions were inlined
there, and where each was called. Both are slow to decode, so a unit is read only once an address lies in it.
"""

import bisect
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

Frame = tuple[str, int]  # a file as the compiler names it, and a line

_DISCARDED = 0  # the address that the linker gives to a duplicate of a function, which it has dropped


class DebugLines:
    def __init__(self, library: Path) -> None:
        from elftools.elf.elffile import ELFFile  # noqa: PLC0415 (only the `cpp` extra has it)

        with library.open("rb") as stream:
            dwarf = ELFFile(stream).get_dwarf_info(relocate_dwarf_sections=False)
        self._units = [_Unit(unit) for unit in dwarf.iter_CUs()]

    def at(self, offset: int) -> list[Frame]:
        """The frames at an offset, with those of inlined functions, the innermost first."""
        unit = next((unit for unit in self._units if unit.code.holds(offset)), None)
        return unit.frames_at(offset) if unit else []


class _Scope:
    """An entry that has code: a unit, a function, or one inlined call of a function."""

    def __init__(self, entry: Any) -> None:
        self.entry, self._ranges = entry, list(_ranges_of(entry))

    def holds(self, offset: int) -> bool:
        return any(offset in addresses for addresses in self._ranges)

    def inner_at(self, offset: int) -> "_Scope | None":
        return next((scope for scope in self._inner if scope.holds(offset)), None)

    @functools.cached_property
    def _inner(self) -> list["_Scope"]:
        return [_Scope(entry) for entry in _children_of(self.entry)]


class _Row(NamedTuple):
    """The line of the code from `address` up to the next row. `file` is an index."""

    address: int
    file: int
    line: int


class _Unit:
    """What was compiled from one source file."""

    def __init__(self, unit: Any) -> None:
        self._unit, self.code = unit, _Scope(unit.get_top_DIE())

    def frames_at(self, offset: int) -> list[Frame]:
        """The innermost first."""
        calls, scope = [], self.code.inner_at(offset)
        while scope:
            attributes = scope.entry.attributes
            if "DW_AT_call_line" in attributes:
                file = self._files[attributes["DW_AT_call_file"].value]
                calls.append((file, attributes["DW_AT_call_line"].value))
            scope = scope.inner_at(offset)
        if not (rows_before := bisect.bisect(self._rows, offset, key=lambda row: row.address)):
            return []
        row = self._rows[rows_before - 1]
        return [(self._files[row.file], row.line), *reversed(calls)]

    @functools.cached_property
    def _line_table(self) -> Any:
        return self._unit.dwarfinfo.line_program_for_CU(self._unit)

    @functools.cached_property
    def _files(self) -> dict[int, str]:
        """By their indices. Before DWARF 5 files and folders count from 1, and folder 0 is the unit's own."""
        table, own = self._line_table, self.code.entry.attributes.get("DW_AT_comp_dir")
        root = os.fsdecode(own.value) if own else ""
        first = 0 if table["version"] >= 5 else 1
        folders = {0: root} | dict(enumerate(map(os.fsdecode, table["include_directory"]), first))
        return {
            index: os.path.normpath(Path(root, folders[file.dir_index], os.fsdecode(file.name)))
            for index, file in enumerate(table["file_entry"], first)
        }

    @functools.cached_property
    def _rows(self) -> list[_Row]:
        """In the order of their addresses. The table has a sequence of them for each stretch of code."""
        rows, sequence = list[_Row](), list[_Row]()
        for entry in self._line_table.get_entries():
            if (state := entry.state) is None:
                continue
            if not state.end_sequence:
                sequence.append(_Row(state.address, state.file, state.line))
                continue
            if sequence and sequence[0].address != _DISCARDED:
                rows += sequence
            sequence = []
        return sorted(rows, key=lambda row: row.address)


def _children_of(entry: Any) -> Iterator[Any]:
    """With the members of a namespace in its place."""
    for child in entry.iter_children():
        if child.tag == "DW_TAG_namespace":
            yield from _children_of(child)
        else:
            yield child


def _ranges_of(entry: Any) -> Iterator[range]:
    """The addresses of an entry's code."""
    attributes = entry.attributes
    if "DW_AT_high_pc" in attributes:  # since DWARF 4, clang writes the length there
        if (start := attributes["DW_AT_low_pc"].value) != _DISCARDED:
            yield range(start, start + attributes["DW_AT_high_pc"].value)
    elif "DW_AT_ranges" in attributes:
        unit_start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = unit_start.value if unit_start else 0
        lists = entry.dwarfinfo.range_lists()
        for item in lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, entry.cu):
            if hasattr(item, "base_address"):
                base = item.base_address
            else:
                shift = 0 if item.is_absolute else base
                yield range(item.begin_offset + shift, item.end_offset + shift)
