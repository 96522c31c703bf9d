"""Less work for the scalar unit, and less waiting."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.dataflow import Dataflow
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError, Editor, PointlessError
from aicprof.profiler.model.hardware import (
    BLOCK_BYTES,
    EVENT_IDS,
    REPEAT_BYTES,
    CoreKind,
    Memory,
    Pipe,
    ceil_div,
)
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Buffer, Flag, Form, Operand
from aicprof.profiler.model.scalar_work import CLASSES, LineWork
from aicprof.profiler.model.table import UNKNOWN, Bools

LONG_RUN = 64  # accesses
_MOST_TENSORS = 6  # that a loop uses in one buffer: more pieces are taken for rows or columns of one
_NEW_CODE = "the new code"  # the `parent` of forms that stand for code that is still to be written
_FLOAT_LANES = REPEAT_BYTES // 4


def _in_place_of(old: Form, new: Form) -> Form:
    """The new form on the old one's line. It gets a parent, so that no later advice is about it."""
    return replace(new.at(old), parent=old.parent or _NEW_CODE)


@dataclass(frozen=True)
class Vectorise(ChangeAtLine):
    """Each long run of element accesses becomes one Vector instruction that costs as much as Add."""

    def apply(self, editor: Editor) -> Change:
        if not editor.change_forms(lambda form: _as_vector(editor, form)):
            raise CannotSimulateError(
                Message("no loop makes {count} element accesses in a row with no other call", count=LONG_RUN)
            )
        if all(editor.forms[index].kind is not Kind.SCALAR for index in editor.used_forms()):
            editor.change_forms(_with_flag_on_vector)
        return self

    @property
    def words(self) -> Message:
        return Message("Replace the loops over elements with Vector instructions on a tile in UB.")


def _as_vector(editor: Editor, form: Form) -> Form:
    if form.kind is not Kind.SCALAR or form.elements < LONG_RUN:
        return form
    if any(editor.memory_of(operand) is not Memory.UB for operand in form.operands):
        raise CannotSimulateError(
            Message("the loop works on global memory, so it first needs new code for tiles and copies")
        )
    tensors = [tensor for operand in form.operands for tensor in _tensors_of(operand)]
    repeats = ceil_div(max(tensor.span for tensor in tensors), REPEAT_BYTES)
    starts = tuple(range(0, REPEAT_BYTES, BLOCK_BYTES))
    operands = tuple(
        replace(tensor, size_bytes=BLOCK_BYTES, repeats=repeats, stride=REPEAT_BYTES, starts=starts)
        for tensor in tensors
    )
    return _in_place_of(form, _on_floats("Add", operands, repeats))


def _tensors_of(operand: Operand) -> list[Operand]:
    """An operand covers all that a run reads, or writes, in one buffer. That may be several tensors."""
    if operand.dense:
        return [operand]
    pieces = sum(stretches.repeats for stretches in operand.pieces)
    if pieces > _MOST_TENSORS or all(stretches.size_bytes < BLOCK_BYTES for stretches in operand.pieces):
        raise CannotSimulateError(
            Message(
                "the accesses between two calls leave gaps, so no single Vector instruction replaces them"
            )
        )
    starts, ends = operand.ranges()
    return [
        replace(operand, offset=operand.offset + start, span=end - start, dense=True, pieces=())
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
    ]


def _on_floats(op: str, operands: tuple[Operand, ...], repeats: int) -> Form:
    """A Vector instruction whose repeats are full."""
    elements = repeats * _FLOAT_LANES
    return Form(Kind.VECTOR, op, Pipe.V, operands, "float", repeats, _FLOAT_LANES, elements)


def _with_flag_on_vector(form: Form) -> Form:
    """A set or a wait with the Vector pipe in place of the scalar unit."""
    if form.kind not in (Kind.SET_FLAG, Kind.WAIT_FLAG) or not form.flag:
        return form

    def moved(pipe: Pipe | None) -> Pipe:
        return Pipe.V if pipe is None or pipe is Pipe.S else pipe

    flag = replace(form.flag, source=moved(form.flag.source), target=moved(form.flag.target))
    return replace(form, pipe=moved(form.pipe), flag=flag)


@dataclass(frozen=True)
class KeepResultsInUb(ChangeAtLine):
    """The scalar unit waits for no Vector result. Each step on a value becomes a short Vector instruction.

    A `ReduceSum` of a count becomes `WholeReduceSum`, which takes one more step for more than one repeat.
    The lines that are `spared` stay as they are.
    """

    spared: frozenset[Location] = frozenset()

    def apply(self, editor: Editor) -> Change:
        flow = Dataflow(editor)
        used = (editor.forms[index] for index in editor.used_forms())
        forms = [form for form in used if form.location not in self.spared]
        is_vector = editor.where(lambda form: form.kind is Kind.VECTOR)
        shared_by = {form: shared for form in forms if (shared := _shared_with_vector(flow, form, is_vector))}
        waits = [form for form in forms if _is_flag_for_a_result(form)]
        if not waits and not any(operand.reads for shared in shared_by.values() for operand in shared):
            raise PointlessError(
                Message("the scalar unit reads no Vector result, or only whole tiles of them")
            )
        instead = {
            form: [form, _vector_barrier(form), _short_step(form, form.operands[0])]
            for form in forms
            if form.op == "ReduceSum" and form.repeats > 1
        }
        for form, shared in shared_by.items():
            instead[form] = _accesses_in_ub(editor, form, shared, is_vector)
        editor.substitute(instead | {form: [] for form in waits})
        return self

    @property
    def words(self) -> Message:
        return Message(
            "Keep the value in UB: compute on it with Vector calls, for many rows at once if you can. "
            "Spread it with Brcb, and give that to the next call as a tensor."
        )


def _shared_with_vector(flow: Dataflow, form: Form, is_vector: Bools) -> list[Operand]:
    """The operands of a short run of element accesses that a Vector instruction touches too."""
    if form.kind is not Kind.SCALAR or form.elements >= LONG_RUN:
        return []
    return [
        operand
        for operand in form.operands
        if flow.editor.memory_of(operand) is Memory.UB and (flow.touching(operand) & is_vector).any()
    ]


def _is_flag_for_a_result(form: Form) -> bool:
    """Whether it brings a Vector result to the scalar unit or, in a library call, takes one on from there."""
    if not form.flag or form.flag.mode is not None:
        return False
    ends = form.flag.source, form.flag.target
    if ends == (Pipe.V, Pipe.S):
        return True
    return bool(form.parent) and ends in ((Pipe.S, Pipe.V), (Pipe.S, Pipe.MTE3))


def _accesses_in_ub(editor: Editor, accesses: Form, shared: list[Operand], is_vector: Bools) -> list[Form]:
    """What replaces a run of element accesses, if Vector instructions work on its `shared` operands."""
    forms = []
    if rest := tuple(operand for operand in accesses.operands if operand not in shared):
        forms.append(replace(accesses, operands=rest, elements=len(rest), writes=0))
    is_read = any(operand.reads for operand in shared)
    float_steps = _float_steps(editor, accesses, is_vector) if is_read else 0
    if float_steps > 1:
        steps = float_steps + 1
    elif any(operand.writes for operand in shared):
        return forms  # a value that is only added up and stored goes to its place with its reduction
    else:
        steps = 1
    for _ in range(steps):
        forms += [_vector_barrier(accesses), _short_step(accesses, shared[0])]
    return [*forms, _vector_barrier(accesses)]


def _vector_barrier(old: Form) -> Form:
    return _in_place_of(old, Form.of(Kind.PIPE_BARRIER, Pipe.V))


def _short_step(old: Form, operand: Operand) -> Form:
    """A Vector instruction of one repeat, on the block in which the operand starts."""
    block = Operand(
        "dst",
        operand.buffer,
        operand.slot,
        offset=operand.offset // BLOCK_BYTES * BLOCK_BYTES,
        span=BLOCK_BYTES,
        size_bytes=BLOCK_BYTES,
        reads=True,
        writes=True,
    )
    return _in_place_of(old, _on_floats("Brcb", (block,), repeats=1))


def _float_steps(editor: Editor, read: Form, is_vector: Bools) -> int:
    """The operations on floats from a read to the next Vector instruction, the first time that it runs."""
    index = editor.form_id(read)
    draft = next(draft for draft in editor.drafts if index in draft.listing.used)
    first = int(np.argmax(draft.form == index)) + 1
    count = int(np.append(is_vector[draft.form[first:]], True).argmax()) + 1
    return sum(line.float + line.divide for line in editor.work_before(draft, slice(first, first + count)))


@dataclass(frozen=True)
class DropArithmetic(ChangeAtLine):
    """The scalar arithmetic at `location` costs nothing: all of it, or only the divisions."""

    only_divisions: bool = False

    def apply(self, editor: Editor) -> Change:
        zeros = dict.fromkeys(("divide",) if self.only_divisions else CLASSES, 0)
        editor.change_work(lambda line: replace(line, **zeros) if line.location == self.location else line)
        return self

    @property
    def words(self) -> Message:
        if self.only_divisions:
            return Message("Do without the divisions at {location}.", location=self.location)
        return Message("Do without the scalar arithmetic at {location}.", location=self.location)


@dataclass(frozen=True)
class LeaveOut(ChangeAtLine):
    """Removes the work at `location`, and of all that it calls. Its flags and queues stay.

    The file may be given without its first folders.
    """

    def apply(self, editor: Editor) -> Change:
        def is_dropped(form: Form) -> bool:
            return self._reaches(form) and form.role in (Role.WORK, Role.BARRIER)

        has_arithmetic = any(self._reaches(line) for work in editor.works for line in work)
        if not has_arithmetic and not any(map(is_dropped, editor.forms)):
            raise PointlessError(Message("the trace has no work at {location}", location=self.location))
        editor.change_work(
            lambda line: LineWork(line.location, line.callers) if self._reaches(line) else line
        )
        editor.drop(is_dropped)
        return self

    @property
    def words(self) -> Message:
        return Message("Leave out the work of {location}.", location=self.location)

    def _reaches(self, work: Form | LineWork) -> bool:
        file, line = self.location.file, self.location.line
        return any(
            place.line == line and (place.file == file or place.file.endswith(f"/{file}"))
            for place in (work.location, *work.callers)
        )


def global_misses(editor: Editor, draft: EditedBlock) -> Counter[Location]:
    """The misses of a block's scalar unit in its cache, by line."""
    misses = Counter[Location]()
    for index, runs in enumerate(draft.listing.counts.tolist()):
        misses[editor.forms[index].location] += runs * editor.forms[index].misses
    for index, runs in enumerate(editor.work_counts(draft).tolist()):
        if runs:
            for line in editor.works[index]:
                misses[line.location] += runs * line.miss
    return +misses


class _GlobalAccess(NamedTuple):
    buffer: int
    writes: bool


@dataclass(frozen=True)
class CopyElementsFirst(ChangeAtLine):
    """One copy brings what a block reads of each global tensor into UB, and one takes out what it writes."""

    def apply(self, editor: Editor) -> Change:
        groups: dict[object, list[EditedBlock]] = {}
        for draft in editor.drafts:
            block = draft.block
            groups.setdefault((draft.code, block.code, block.kind, block.buffers), []).append(draft)
        for group in groups.values():
            if ranges := _global_ranges(editor, group[0]):
                room = _room_in_ub(editor, group[0], sum(map(len, ranges.values())))
                for access, offsets in ranges.items():
                    _add_copy(editor, group, access, offsets, room)
        editor.change_forms(lambda form: replace(form, misses=0))
        editor.change_work(lambda line: replace(line, miss=0))
        return self

    @property
    def words(self) -> Message:
        return Message(
            "Copy these elements into UB with one DataCopyPad before the first is read, and read them there. "
            "Gather what is written in UB too, and copy it out once."
        )


def _global_ranges(editor: Editor, draft: EditedBlock) -> dict[_GlobalAccess, range]:
    """The bytes of each global buffer that the block's scalar unit reads, and those that it writes."""
    forms = (editor.forms[index] for index in draft.listing.used)
    operands = (operand for form in forms if form.kind is Kind.SCALAR for operand in form.operands)
    ranges: dict[_GlobalAccess, range] = {}
    for operand in filter(editor.is_global, operands):
        access, end = _GlobalAccess(operand.buffer, operand.writes), operand.offset + operand.span
        known = ranges.get(access, range(operand.offset, end))
        ranges[access] = range(min(known.start, operand.offset), max(known.stop, end))
    runs_of_works = zip(editor.work_counts(draft).tolist(), editor.works, strict=False)
    misses = sum(runs * line.miss for runs, work in runs_of_works for line in work)
    if misses:  # they went through a pointer, whose buffer is not recorded, so any global one stands in
        index = next(index for index, buffer in enumerate(editor.buffers) if buffer.kind == "global")
        size_bytes = min(misses * editor.chip.scalar.cache_line_bytes, editor.buffers[index].size_bytes)
        ranges.setdefault(_GlobalAccess(index, writes=False), range(size_bytes))
    return ranges


def _room_in_ub(editor: Editor, draft: EditedBlock, needed_bytes: int) -> int:
    """The index of a buffer that takes all the UB that the block leaves free."""
    if draft.block.kind is CoreKind.CUBE and not editor.chip.architecture.shares_cores:
        raise CannotSimulateError(Message("a Cube core has no UB to copy into"))
    free_bytes = editor.free_bytes(draft, Memory.UB)
    if needed_bytes > free_bytes:
        raise CannotSimulateError(
            Message(
                "a block's elements span {needed:,} B, and UB has {free:,} B free",
                needed=needed_bytes,
                free=free_bytes,
            )
        )
    room = Buffer(
        "static", verbatim("VECCALC"), Memory.UB, editor.chip.memories.ub.size_bytes - free_bytes, free_bytes
    )
    if room not in editor.buffers:
        editor.buffers.append(room)
    return editor.buffers.index(room)


def _add_copy(
    editor: Editor, group: list[EditedBlock], access: _GlobalAccess, offsets: range, room: int
) -> None:
    """Adds a copy in at the start of the blocks, or a copy out at their end, with the flag that it needs."""
    old, writes, size_bytes = group[0].form, access.writes, len(offsets)
    in_gm = Operand(
        "gm", access.buffer, span=size_bytes, size_bytes=size_bytes, reads=not writes, writes=writes
    )
    in_ub = replace(in_gm, name="ub", buffer=room, reads=writes, writes=not writes)
    if writes:
        copy = Form(Kind.COPY, "DataCopyPad", Pipe.MTE3, (in_gm, in_ub), repeats=1, path="ub_to_gm")
        forms, place = [*_set_and_wait(Pipe.S, Pipe.MTE3), copy], len(old)
    else:
        copy = Form(Kind.COPY, "DataCopyPad", Pipe.MTE2, (in_ub, in_gm), repeats=1, path="gm_to_ub")
        forms, place = [copy, *_set_and_wait(Pipe.MTE2, Pipe.S)], 0
    new = [editor.form_id(replace(form, parent=_NEW_CODE)) for form in forms]
    rows = np.insert(np.arange(len(old)), place, [UNKNOWN] * len(new))
    editor.rewrite(group, rows, np.insert(old, place, new), offsets.start)


def _set_and_wait(source: Pipe, target: Pipe) -> list[Form]:
    flag = Flag(source, target, EVENT_IDS)
    return [Form.of(Kind.SET_FLAG, source, flag=flag), Form.of(Kind.WAIT_FLAG, target, flag=flag)]
