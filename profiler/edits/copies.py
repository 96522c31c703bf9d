"""Other ways to move the same data to and from global memory."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.change import Change, ChangeAtLine, distinct_lines
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError, Editor, Places, Replacement
from aicprof.profiler.model.code import Addresses, Listing
from aicprof.profiler.model.hardware import COPY_PIPES, Memory, Pipe
from aicprof.profiler.model.kinds import QUEUE_CALLS, Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints, spread
from aicprof.profiler.model.triton_call import LOAD


@dataclass(frozen=True)
class BypassL2(ChangeAtLine):
    """The copies of these global buffers go past L2. `names` is what the author calls them."""

    buffers: frozenset[int]
    names: Message

    def apply(self, editor: Editor) -> Change:
        def bypassing(form: Form) -> Form:
            if form.pipe not in COPY_PIPES:
                return form
            operands = (
                replace(operand, bypasses_l2=True) if operand.buffer in self.buffers else operand
                for operand in form.operands
            )
            return replace(form, operands=tuple(operands))

        editor.change_forms(bypassing)
        return self

    @property
    def words(self) -> Message:
        return Message("Call SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE) on {names}.", names=self.names)

    @property
    def setting(self) -> Hashable:
        return BypassL2, self.buffers


@dataclass(frozen=True)
class PadRows(ChangeAtLine):
    """The rows of a global matrix, which are `pitch_bytes` apart, come to lie `padded_bytes` apart."""

    buffer: int
    name: Message
    pitch_bytes: int
    padded_bytes: int

    def apply(self, editor: Editor) -> Change:
        padding_bytes = self.padded_bytes - self.pitch_bytes
        if not padding_bytes:
            raise CannotSimulateError(
                Message("the rows are already aligned to memory lines, but the tiles start inside a line")
            )
        matrix = editor.buffers[self.buffer]
        rows = matrix.size_bytes // self.pitch_bytes + 1
        editor.buffers[self.buffer] = replace(matrix, size_bytes=rows * self.padded_bytes)
        uses_it = editor.where(lambda form: any(operand.buffer == self.buffer for operand in form.operands))
        for draft in editor.drafts:
            if uses_it[draft.listing.addressed].any():
                offsets = draft.addresses.unfold()
                padded_offsets = offsets + offsets // self.pitch_bytes * padding_bytes
                is_moved = uses_it[draft.listing.address_forms]
                editor.set_addresses(draft, np.where(is_moved, padded_offsets, offsets))

        def padded(operand: Operand) -> Operand:
            if operand.buffer != self.buffer or operand.stride != self.pitch_bytes:
                return operand
            span = operand.span + (operand.repeats - 1) * padding_bytes
            return replace(operand, stride=self.padded_bytes, span=span)

        editor.change_forms(lambda form: replace(form, operands=tuple(map(padded, form.operands))))
        return self

    @property
    def words(self) -> Message:
        return Message(
            "Pad the rows of {name} from {before} B to {after} B.",
            name=self.name,
            before=self.pitch_bytes,
            after=self.padded_bytes,
        )


@dataclass(frozen=True)
class JoinRows(ChangeAtLine):
    """Copies of one row that follow each other at `location`, evenly spaced, become one strided copy."""

    def apply(self, editor: Editor) -> Change:
        is_row = editor.where(
            lambda form: (
                form.location == self.location
                and form.pipe in COPY_PIPES
                and editor.gm_operand(form)
                and all(operand.span == operand.total_bytes for operand in form.operands)
            )
        )
        has_joined = False
        for group in editor.alike():
            runs = _RowRuns.of(group[0].listing, is_row)
            for same_strides, strides in _split(group, runs.strides):
                if strides.any():
                    _join(editor, same_strides, runs, strides)
                    has_joined = True
        if not has_joined:
            raise CannotSimulateError(
                Message("other calls lie between these copies, or their spacing is uneven")
            )
        return self

    @property
    def words(self) -> Message:
        return Message("At {location}, move many rows in one strided copy.", location=self.location)


def _split(
    group: list[EditedBlock], feature: Callable[[Addresses], Ints]
) -> list[tuple[list[EditedBlock], Ints]]:
    """The group in parts whose addresses give the same `feature`, each with its value."""
    parts: dict[bytes, tuple[list[EditedBlock], Ints]] = {}
    part_of: dict[Addresses, list[EditedBlock]] = {}
    for draft in group:
        if draft.addresses not in part_of:
            value = feature(draft.addresses)
            part_of[draft.addresses], _ = parts.setdefault(value.tobytes(), ([], value))
        part_of[draft.addresses].append(draft)
    return [*parts.values()]


class _RowRuns(NamedTuple):
    """The runs of several copies in a listing: each one's first row, its length, and its first address."""

    start: Ints
    rows: Ints
    first_address: Ints

    @classmethod
    def of(cls, listing: Listing, is_row: Bools) -> "_RowRuns":
        edges = np.flatnonzero(np.diff(is_row[listing.form], prepend=False, append=False)).reshape(-1, 2)
        start, stop = edges[edges[:, 1] - edges[:, 0] > 1].T
        return cls(start, stop - start, listing.address_rows.searchsorted(start))

    def strides(self, addresses: Addresses) -> Ints:
        """For each run, how far apart its copies are. It is 0 unless they rise evenly."""
        steps = np.diff(addresses.unfold())
        changes_so_far = np.cumsum(np.diff(steps, prepend=0) != 0)
        first, last = self.first_address, self.first_address + self.rows - 2
        return np.where(changes_so_far[first] == changes_so_far[last], steps[first].clip(0), 0)


def _join(editor: Editor, group: list[EditedBlock], runs: _RowRuns, strides: Ints) -> None:
    """Each run that has a stride becomes one copy."""

    @cache
    def joined(first: int, last: int, rows: int, stride: int) -> int:
        return editor.form_id(_strided_copy(editor, editor.forms[first], editor.forms[last], rows, stride))

    form = group[0].form
    start, rows, strides = (column[strides > 0] for column in (runs.start, runs.rows, strides))
    cases = (column.tolist() for column in (form[start], form[start + rows - 1], rows, strides))
    _, later_rows = spread(start + 1, rows - 1)
    first_rows = Replacement(group, start, np.array([*map(joined, *cases)]))
    editor.change_places([Places(group, later_rows)], [first_rows])


def _strided_copy(editor: Editor, first: Form, last: Form, rows: int, gm_stride: int) -> Form:
    """One copy of all the rows, from that of the `first` copy to that of the `last`."""
    operands = []
    for top, bottom in zip(first.operands, last.operands, strict=True):
        is_in_gm = top is editor.gm_operand(first)
        stride = gm_stride if is_in_gm else (bottom.offset - top.offset) // (rows - 1)
        span = (rows - 1) * stride + top.span
        operands.append(
            replace(top, size_bytes=top.span, repeats=rows, stride=stride, span=span, starts=(0,))
        )
    return replace(first, operands=tuple(operands))


class Reloads(NamedTuple):
    """Of one global buffer, in the block that loads most again. `held_bytes` is the room to keep it all."""

    buffer: int
    form: Form
    memory: Memory
    loaded_bytes: int
    distinct_bytes: int
    held_bytes: int
    free_bytes: int

    @property
    def repeated_bytes(self) -> int:
        return self.loaded_bytes - self.distinct_bytes


@dataclass(frozen=True)
class LoadOnce(Change):
    """A block copies each tile of these buffers only the first time that it needs it."""

    reloads: tuple[Reloads, ...]

    def apply(self, editor: Editor) -> Change:
        loads = _loads(editor)
        for reload in self.reloads:
            for group in editor.alike():
                _load_once(editor, group, loads[reload.buffer, reload.memory])
        return self

    @property
    def words(self) -> Message:
        steps = (
            Message(
                "At {location}, load each tile only when it is first needed, and keep it in {memory}.",
                location=reload.form.location,
                memory=reload.memory,
            )
            for reload in self.reloads
        )
        return sentences(*steps)

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(reload.form.location for reload in self.reloads)


class _TileLoads(NamedTuple):
    """`places` are a block's loads of one buffer. For each tile, `first` and `last` are indices into them."""

    places: Ints
    first: Ints
    last: Ints

    @property
    def repeated_places(self) -> Ints:
        return np.delete(self.places, self.first)


def _load_once(editor: Editor, group: list[EditedBlock], sizes: Ints) -> None:
    listing = group[0].listing
    for part, places in _split(
        group, lambda addresses: _tile_loads(listing, addresses, sizes).repeated_places
    ):
        is_kept = np.ones(len(listing), bool)
        is_kept[places] = False
        targets = (editor.forms[index].operands[0] for index in np.unique(listing.form[places]))
        for slot in {(target.buffer, target.slot) for target in targets}:
            is_kept &= ~_idle_turns(editor, listing.form, is_kept, slot)
        editor.keep(part, is_kept)


def reloads(editor: Editor) -> list[Reloads]:
    """The global buffers of which a block loads some tile twice. Those that load most again come first."""
    found, drafts = [], [group[0] for group in editor.alike()]
    for (buffer, memory), sizes in _loads(editor).items():
        by_block = [
            reload for draft in drafts if (reload := _reloads_in(editor, draft, buffer, memory, sizes))
        ]
        if by_block:
            found.append(max(by_block, key=lambda reload: reload.repeated_bytes))
    return sorted(found, key=lambda reload: -reload.repeated_bytes)


def _reloads_in(
    editor: Editor, draft: EditedBlock, buffer: int, memory: Memory, sizes: Ints
) -> Reloads | None:
    tiles = _tile_loads(draft.listing, draft.addresses, sizes)
    if len(tiles.first) == len(tiles.places):
        return None
    load_bytes, is_reloaded = sizes[draft.form[tiles.places]], tiles.first < tiles.last
    # A tile is held from its first load to its last.
    first, last = tiles.first[is_reloaded], tiles.last[is_reloaded]
    taken_bytes = np.bincount(first, load_bytes[first], len(load_bytes))
    freed_bytes = np.bincount(last + 1, load_bytes[last], len(load_bytes) + 1)[:-1]
    return Reloads(
        buffer,
        editor.forms[draft.form[tiles.repeated_places[0]]],
        memory,
        loaded_bytes=int(load_bytes.sum()),
        distinct_bytes=int(load_bytes[tiles.first].sum()),
        held_bytes=int(np.cumsum(taken_bytes - freed_bytes).max()),
        free_bytes=editor.free_bytes(draft, memory),
    )


def _loads(editor: Editor) -> dict[tuple[int, Memory], Ints]:
    """The bytes that each form loads, by the global buffer, which nothing writes, and by where they go."""
    used = {index: editor.forms[index] for index in editor.used_forms()}
    written = {operand.buffer for form in used.values() for operand in form.operands if operand.writes}
    loads: dict[tuple[int, Memory], Ints] = {}
    for index, form in used.items():
        source = editor.gm_operand(form) if form.pipe is Pipe.MTE2 and form.parent in ("", LOAD) else None
        if source and source.buffer not in written:
            key = source.buffer, editor.memory_of(form.operands[0])
            loads.setdefault(key, np.zeros(len(editor.forms), np.int64))[index] = source.total_bytes
    return loads


def _tile_loads(listing: Listing, addresses: Addresses, sizes: Ints) -> _TileLoads:
    """Two loads are of the same tile if they have the same offset and size."""
    loads = np.flatnonzero(sizes[listing.address_forms])
    places = listing.address_rows[loads]
    tiles = addresses.unfold()[loads] * (sizes.max() + 1) + sizes[listing.address_forms[loads]]
    _, first = np.unique(tiles, return_index=True)
    _, from_end = np.unique(tiles[::-1], return_index=True)
    return _TileLoads(places, first, len(places) - 1 - from_end)


def _idle_turns(editor: Editor, order: Ints, is_kept: Bools, slot: tuple[int, int]) -> Bools:
    """The queue calls of each turn of this slot, from AllocTensor to FreeTensor, that has no copy left."""
    is_on_slot = editor.where(
        lambda form: form.operands and (form.operands[0].buffer, form.operands[0].slot) == slot
    )
    kinds = np.where(is_on_slot, [form.kind for form in editor.forms], UNKNOWN)[order]
    turn = np.cumsum(kinds == Kind.ALLOC_TENSOR)
    is_filled = np.bincount(turn, (kinds == Kind.COPY) & is_kept) > 0
    is_idle: Bools = ~is_filled[turn] & np.isin(kinds, QUEUE_CALLS)
    return is_idle
