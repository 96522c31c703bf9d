"""Other ways to move the same data to and from global memory."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.model.hardware import COPY_PIPES, Memory, round_up
from aicprof.profiler.model.program import Form, Operand


def bypass_l2(editor: Editor, buffers: Collection[int]) -> None:
    def bypassing(form: Form) -> Form:
        operands = (
            replace(each, bypasses_l2=True) if each.buffer in buffers else each for each in form.operands
        )
        return replace(form, operands=tuple(operands)) if form.pipe in COPY_PIPES else form

    editor.change_forms(bypassing)


def pad_rows(editor: Editor, buffer: int, pitch: int) -> None:
    """Lays out a global matrix, whose rows are `pitch` bytes apart, with each row at the start of a line."""
    padded, old = round_up(pitch, editor.chip.lines.size_bytes), editor.buffers[buffer]
    if padded == pitch:
        raise CannotSimulateError(
            "the rows are already aligned to memory lines, but the tiles start inside a line"
        )
    editor.buffers[buffer] = replace(old, size_bytes=(old.size_bytes // pitch + 1) * padded)
    on_it = editor.where(lambda form: any(each.buffer == buffer for each in form.operands))
    for draft in editor.drafts:
        draft.gm_offset = draft.gm_offset + on_it[draft.form] * (draft.gm_offset // pitch * (padded - pitch))

    def widened(each: Operand) -> Operand:
        if each.buffer != buffer or each.stride != pitch:
            return each
        return replace(each, stride=padded, span=each.span + (each.repeats - 1) * (padded - pitch))

    editor.change_forms(lambda form: replace(form, operands=tuple(map(widened, form.operands))))


def join_rows(editor: Editor, location: str) -> None:
    """Copies of one row that follow each other on this line, evenly spaced, become one strided copy."""
    is_row = editor.where(
        lambda form: (
            form.location == location
            and form.pipe in COPY_PIPES
            and editor.gm_operand(form)
            and all(each.span == each.total_bytes for each in form.operands)
        )
    )
    joined = False
    for draft in editor.drafts:
        edges = np.flatnonzero(np.diff(is_row[draft.form], prepend=False, append=False))
        kept, draft.form = np.ones(len(draft.form), bool), draft.form.copy()
        for start, stop in edges.reshape(-1, 2).tolist():
            steps = np.unique(np.diff(draft.gm_offset[start:stop]))
            first, last = (editor.forms[draft.form[at]] for at in (start, stop - 1))
            if len(steps) == 1 and steps[0] > 0:
                rows, operands = stop - start, []
                for one, other in zip(first.operands, last.operands, strict=True):
                    stride = (other.offset - one.offset) // (rows - 1)
                    stride = int(steps[0]) if one is editor.gm_operand(first) else stride
                    span = (rows - 1) * stride + one.span
                    operands.append(
                        replace(one, size_bytes=one.span, repeats=rows, stride=stride, span=span, starts=(0,))
                    )
                draft.form[start] = editor.form_id(replace(first, operands=tuple(operands)))
                kept[start + 1 : stop], joined = False, True
        draft.keep(kept)
    if not joined:
        raise CannotSimulateError("these copies do not follow each other at an even spacing")


def keep_in_l1(editor: Editor, buffer: int) -> None:
    """A block copies each tile of a global buffer into L1 only the first time that it needs it."""
    loads = editor.where(
        lambda form: (
            {editor.buffers[each.buffer].memory for each in form.operands} == {Memory.GM, Memory.L1}
            and any(each.buffer == buffer and each.reads for each in form.operands)
        )
    )
    for draft in editor.drafts:
        rows, kept = np.flatnonzero(loads[draft.form]), ~loads[draft.form]
        kept[rows[np.unique(draft.gm_offset[rows], return_index=True)[1]]] = True
        draft.keep(kept)
