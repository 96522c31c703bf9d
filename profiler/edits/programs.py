"""Other blocks and another grid for a Triton kernel, as its compiler would make them.

In a loop over `tl.num_programs` the compiler keeps two sets of tensors if UB has the room, so that a pass
overlaps the one before it. It also reads the kernel's arguments only once.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.drafts import EditedBlock, EditedCode
from aicprof.profiler.edits.editor import BufferShape, CannotSimulateError, Editor
from aicprof.profiler.edits.layouts import GrownTensors
from aicprof.profiler.edits.loops import TileLoop
from aicprof.profiler.edits.recutting import recorded_shares, recut, redealt
from aicprof.profiler.model.code import Addresses
from aicprof.profiler.model.hardware import EVENT_IDS, CoreKind, Memory, Pipe, round_up
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.loops import fold
from aicprof.profiler.model.program import Flag, Form
from aicprof.profiler.model.scalar_work import WorkDone
from aicprof.profiler.model.table import Ints

_ROW_OF_BANKS_BYTES = 512  # a tensor that moves by a multiple of this keeps its bank groups


def scale_blocks(editor: Editor, growth: float, constexpr: str) -> None:
    """For Triton. All the compiler's buffers grow. Where a program has one block, the grid follows."""
    assert editor.triton is not None
    local = {index: editor.buffers[index] for draft in editor.drafts for index in draft.block.buffers}
    editor.resize({index: BufferShape(1, int(old.size_bytes * growth)) for index, old in local.items()})
    for drafts in editor.launches:
        loop, programs, shares = TileLoop(editor, drafts), len(drafts), None
        if max(loop.passes) == 1:
            programs = ceil(sum(loop.block_bytes) / (loop.copy_bytes[0] * growth))
        elif not (editor.triton.reads_grid or loop.is_dealt_in_turn):
            shares = recorded_shares(loop)
        drafts[:] = recut(loop, programs, shares, GrownTensors(growth))
    if isinstance(value := editor.triton.constexprs.get(constexpr), int):
        editor.change_triton(constexprs=editor.triton.constexprs | {constexpr: int(value * growth)})


def set_grid(editor: Editor, count: int) -> None:
    """For Triton, whose blocks keep their size. A kernel with no loop over the grid gets one."""
    assert editor.triton is not None
    is_fewer = all(count < len(drafts) for drafts in editor.launches)
    if is_fewer and not editor.triton.reads_grid:
        _in_a_loop(editor, count)
        return
    loops = [TileLoop(editor, drafts) for drafts in editor.launches]
    if is_fewer and all(max(loop.passes) == 1 for loop in loops):
        _in_a_loop(editor, count)
        return
    for loop, drafts in zip(loops, editor.launches, strict=True):
        if max(loop.passes) == 1:
            raise CannotSimulateError(Message("a program has only one block, which would have to be cut"))
        loop.require_independent()
        loop.require_no_scan()
        drafts[:] = recut(loop, count, shares=None) if loop.is_flat else redealt(loop, count)


def _in_a_loop(editor: Editor, count: int) -> None:
    """Each of `count` programs does the work of every `count`-th one of those that there are now."""
    if any(draft.block.kind is not CoreKind.VECTOR for draft in editor.drafts):
        raise CannotSimulateError(
            Message("the trace does not show how the compiler would overlap its passes")
        )
    loop = _Loop(editor)
    for drafts in editor.launches:
        drafts[:] = [loop.block(drafts[first::count]) for first in range(count)]
    editor.change_triton(reads_grid=True)


class _Loop:
    """With two sets of tensors, the loads of a pass wait for the stores of the pass two before it."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._location = editor, editor.location
        self._is_barrier = editor.where(lambda form: form.kind is Kind.PIPE_BARRIER and form.pipe is None)
        used = editor.used_forms()
        taken = {editor.forms[index].flag for index in used}
        flags = (Flag(Pipe.MTE3, Pipe.MTE2, number) for number in range(EVENT_IDS))
        self._flags = [flag for flag in flags if flag not in taken][:2]
        self._in_second_set = np.arange(len(editor.forms))
        distances = self._second_set() if len(self._flags) == 2 else {}
        if distances:
            for index in used:
                self._in_second_set[index] = editor.form_id(_moved(editor.forms[index], distances))
        else:
            self._flags = []
        self._later_work = np.arange(len(editor.works)) + len(editor.works)
        editor.works += [
            tuple(line for line in work if line.location != self._location) for work in [*editor.works]
        ]
        self._codes: dict[tuple[EditedCode, ...], EditedCode] = {}

    def block(self, programs: Sequence[EditedBlock]) -> EditedBlock:
        key = tuple(program.code for program in programs)
        if key not in self._codes:
            self._codes[key] = self._code(programs)
        code = self._codes[key]
        offsets = np.concatenate([program.addresses.unfold() for program in programs])
        return EditedBlock(programs[0].block, code, Addresses.of(offsets, code.listing, like=None))

    def _second_set(self) -> dict[int, int]:
        """Doubles each buffer in UB, and returns how far on its second half lies. Empty if it cannot."""
        editor = self._editor
        if editor.triton is None or editor.triton.multi_buffering != "on":
            return {}
        distances = {
            index: round_up(editor.buffers[index].size_bytes, _ROW_OF_BANKS_BYTES)
            for draft in editor.drafts
            for index in draft.block.buffers
            if editor.buffers[index].memory is Memory.UB
        }
        try:
            editor.resize({index: BufferShape(1, 2 * distance) for index, distance in distances.items()})
        except CannotSimulateError:
            return {}
        return distances

    def _code(self, programs: Sequence[EditedBlock]) -> EditedCode:
        sets, waits = self._forms(Kind.SET_FLAG, Pipe.MTE3), self._forms(Kind.WAIT_FLAG, Pipe.MTE2)
        parts, works, barrier = [sets], [], programs[0].form[:0]
        length = len(sets)
        for number, program in enumerate(programs):
            forms, turn = program.form, slice(number % 2, number % 2 + 1)
            if self._flags and len(forms) and self._is_barrier[forms[-1]]:
                forms, barrier = forms[:-1], forms[-1:]
            done = self._editor.work_of(program)
            rows = length + len(waits[turn]) + done.instruction
            works.append(
                WorkDone(instruction=rows, work=self._later_work[done.work] if number else done.work)
            )
            body = self._in_second_set[forms] if number % 2 else forms
            parts.append(np.concatenate([waits[turn], body, sets[turn]]))
            length += len(parts[-1])
        listing = self._editor.listing(fold(np.concatenate([*parts, waits, barrier])))
        return EditedCode(listing, EditedCode.new(listing).moved_from, WorkDone.concat(works))

    def _forms(self, kind: Kind, pipe: Pipe) -> Ints:
        forms = (Form.of(kind, pipe, flag=flag, location=self._location) for flag in self._flags)
        return np.array([*map(self._editor.form_id, forms)], np.int64)


def _moved(form: Form, distances: dict[int, int]) -> Form:
    operands = (
        replace(operand, offset=operand.offset + distances.get(operand.buffer, 0))
        for operand in form.operands
    )
    return replace(form, operands=tuple(operands))
