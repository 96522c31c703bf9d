"""Double buffering for a kernel with no queues, which places its tensors in UB and sets its own flags."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.barriers import races_of
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.editor import BufferShape, CannotSimulateError, Editor
from aicprof.profiler.edits.layouts import tensors_in
from aicprof.profiler.model.hardware import BLOCK_BYTES, EVENT_IDS, Memory, Pipe, round_up
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Flag, Form, Operand
from aicprof.profiler.model.table import Bools, Ints

_STAGES = (Pipe.MTE2, Pipe.V, Pipe.MTE3)  # a flag against this order says that a tensor is free again
_AROUND_A_LOOP = 2  # runs of a barrier
_UNCLEAR = Message("the trace does not show which of its tensors and flags are meant to take turns")


class _HandTensor(NamedTuple):
    buffer: int
    offsets: range

    def holds(self, operand: Operand) -> bool:
        return operand.buffer == self.buffer and operand.offset in self.offsets


@dataclass(frozen=True)
class PingPong(ChangeAtLine):
    """Each tensor that is loaded or stored tile after tile gets a twin, which takes every second tile.

    The change as made has the `size_bytes` of the twins.
    """

    size_bytes: int = 0

    def apply(self, editor: Editor) -> Change:
        _require_a_plain_loop(editor)
        tensors = tensors_in((editor.forms[index] for index in editor.used_forms()), editor.buffers)
        in_ub = [
            _HandTensor(buffer, offsets)
            for buffer, ranges in tensors.items()
            for offsets in ranges
            if editor.buffers[buffer].memory is Memory.UB
        ]
        groups = editor.alike()
        turns = [{tensor: _odd_turns(editor, group[0].form, tensor) for tensor in in_ub} for group in groups]
        refilled = [tensor for tensor in in_ub if any(is_odd[tensor].any() for is_odd in turns)]
        if not refilled:
            raise CannotSimulateError(_UNCLEAR)
        known_races = races_of(editor)
        distances = _place_twins(editor, refilled, tensors)
        for group, is_odd in zip(groups, turns, strict=True):
            order = group[0].form
            for tensor, distance in distances.items():
                order = np.where(is_odd[tensor], _moved(editor, order, tensor, distance), order)
            editor.rewrite(group, *_with_two_sets_of_flags(editor, order))
        if races_of(editor).keys() - known_races.keys():
            raise CannotSimulateError(_UNCLEAR)
        editor.change_triton(multi_buffering="on")
        return dataclasses.replace(self, size_bytes=sum(len(tensor.offsets) for tensor in refilled))

    @property
    def words(self) -> Message:
        return Message(
            "Alternate between two sets of the tensors that are loaded and stored, each with its own "
            "event ids. The second set takes {size_bytes:,} B of UB, which has that room at this shape.",
            size_bytes=self.size_bytes,
        )


def _require_a_plain_loop(editor: Editor) -> None:
    """Its buffers must not overlap, and nothing may stop all pipes or hand tiles to the Cube."""
    stops_all = editor.where(lambda form: form.kind is Kind.PIPE_BARRIER and form.pipe is None)
    is_of_cube = editor.where(lambda form: form.kind is Kind.CUBE)
    for draft, *_ in editor.alike():
        if stops_all[draft.form].sum() > _AROUND_A_LOOP:
            raise CannotSimulateError(
                Message("a barrier on all pipes would still keep copies and compute apart")
            )
        declared = (editor.buffers[index] for index in draft.block.buffers)
        spans = sorted((buffer.address, buffer.end) for buffer in declared if buffer.memory is Memory.UB)
        if is_of_cube[draft.form].any() or any(start < end for (_, end), (start, _) in pairwise(spans)):
            raise CannotSimulateError(_UNCLEAR)


def _odd_turns(editor: Editor, order: Ints, tensor: _HandTensor) -> Bools:
    """For each instruction, whether it is the twin's turn. A load starts a turn, or a store ends it."""

    def copies(pipe: Pipe, like: int) -> Bools:
        """Those to the same offset as the copy of index `like`, as a tile may take one for each row."""
        offset_of = np.array([_copied_offset(form, pipe, tensor) for form in editor.forms])[order]
        offsets = offset_of[offset_of >= 0]
        return offset_of == offsets[like] if len(offsets) else np.zeros(len(order), bool)

    loads, stores = copies(Pipe.MTE2, like=0), copies(Pipe.MTE3, like=-1)
    if loads.sum() > 1:
        turn = (np.cumsum(loads) - 1).clip(0)
    elif stores.sum() > 1 and not _is_carried(editor, order, tensor, stores):
        turn = np.cumsum(stores) - stores
    else:
        turn = np.zeros(len(order), np.int64)
    is_odd: Bools = turn % 2 == 1
    return is_odd


def _copied_offset(form: Form, pipe: Pipe, tensor: _HandTensor) -> int:
    """-1 unless the form is a copy of this tensor on this pipe."""
    offsets = (operand.offset for operand in form.operands if form.pipe is pipe and tensor.holds(operand))
    return next(offsets, -1)


def _is_carried(editor: Editor, order: Ints, tensor: _HandTensor, stores: Bools) -> bool:
    """Whether what was stored is read again, as a running sum is."""
    uses = np.flatnonzero(editor.where(lambda form: any(map(tensor.holds, form.operands)))[order])
    reads = editor.where(lambda form: any(operand.reads for operand in filter(tensor.holds, form.operands)))
    return bool(reads[order[uses[1:][stores[uses[:-1]]]]].any())


def _place_twins(
    editor: Editor, refilled: Sequence[_HandTensor], tensors: dict[int, list[range]]
) -> dict[_HandTensor, int]:
    """How far on each twin lies. It comes after the last tensor of its buffer, which grows if it must."""
    ends = {tensor.buffer: tensors[tensor.buffer][-1].stop for tensor in refilled}
    distances = {}
    for tensor in refilled:
        distances[tensor] = round_up(ends[tensor.buffer] - tensor.offsets.start, BLOCK_BYTES)
        ends[tensor.buffer] = tensor.offsets.stop + distances[tensor]
    declared = {index: editor.buffers[index] for draft in editor.drafts for index in draft.block.buffers}
    shapes = {  # a static tensor that nothing touches is only a name for free room
        index: BufferShape(buffer.count, 0)
        for index, buffer in declared.items()
        if buffer.kind == "static" and buffer.memory is Memory.UB and index not in tensors
    }
    for index, end in ends.items():
        buffer = editor.buffers[index]
        shapes[index] = BufferShape(buffer.count, max(buffer.size_bytes, end))
    editor.resize(shapes)
    return distances


def _moved(editor: Editor, order: Ints, tensor: _HandTensor, distance: int) -> Ints:
    """The forms that do the same with the tensor's twin."""
    new_ids = np.arange(len(editor.forms))
    for index in np.unique(order).tolist():
        form = editor.forms[index]
        operands = (
            replace(operand, offset=operand.offset + distance) if tensor.holds(operand) else operand
            for operand in form.operands
        )
        new_ids[index] = editor.form_id(replace(form, operands=tuple(operands)))
    return new_ids[order]


def _with_two_sets_of_flags(editor: Editor, order: Ints) -> tuple[Ints, Ints]:
    """The rows that stay, and their forms. The wait for a free tensor now meets the set of a turn earlier."""
    forms_of = defaultdict[Flag, list[int]](list)
    for index in np.unique(order).tolist():
        flag = editor.forms[index].flag
        if flag and flag.is_kernels_own and flag.mode is None and {flag.source, flag.target} <= {*_STAGES}:
            forms_of[flag].append(index)
    is_set = editor.where(lambda form: form.kind is Kind.SET_FLAG)[order]
    new_order, is_kept, taken = order.copy(), np.ones(len(order), bool), set(forms_of)
    for flag, indices in forms_of.items():
        is_of_flag = np.isin(order, indices)
        sets, waits = np.flatnonzero(is_of_flag & is_set), np.flatnonzero(is_of_flag & ~is_set)
        if min(len(sets), len(waits)) < 2:
            continue
        spare_flags = (replace(flag, id=number) for number in range(EVENT_IDS))
        twin = next((spare for spare in spare_flags if spare not in taken), None)
        if twin is None or len(sets) < len(waits):
            raise CannotSimulateError(_UNCLEAR)
        taken.add(twin)
        if _STAGES.index(flag.source) > _STAGES.index(flag.target):
            is_kept[[sets[-1], waits[0]]] = False
            sets, waits = sets[:-1], waits[1:]
        rows = np.append(sets[1::2], waits[1::2])
        for index in indices:
            new_order[rows[order[rows] == index]] = editor.form_id(replace(editor.forms[index], flag=twin))
    return np.flatnonzero(is_kept), new_order[is_kept]
