"""A loop over the elements of UB tensors, as one Vector instruction."""

from msgspec.structs import replace

from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.model.hardware import BLOCK_BYTES, REPEAT_BYTES, Memory, Pipe, ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form

LONG_RUN = 64  # accesses
_LANES = REPEAT_BYTES // 4


def vectorise(editor: Editor) -> None:
    """The loop's arithmetic is taken to be one operation that costs as much as Add."""

    def as_vector(form: Form) -> Form:
        if form.kind is not Kind.SCALAR or form.elements < LONG_RUN:
            return form
        if any(editor.buffers[each.buffer].memory is not Memory.UB for each in form.operands):
            raise CannotSimulateError(
                "the loop works on global memory, so it first needs new code for tiles and copies"
            )
        if not all(each.dense for each in form.operands):
            raise CannotSimulateError(
                "the loop skips elements, so no single Vector instruction can replace it"
            )
        repeats = ceil_div(max(each.span for each in form.operands), REPEAT_BYTES)
        starts = tuple(range(0, REPEAT_BYTES, BLOCK_BYTES))
        operands = tuple(
            replace(each, size_bytes=BLOCK_BYTES, repeats=repeats, stride=REPEAT_BYTES, starts=starts)
            for each in form.operands
        )
        return Form(Kind.VECTOR, "Add", Pipe.V, operands, "float", repeats, _LANES, repeats * _LANES).at(form)

    def flag_to_vector(form: Form) -> Form:
        if form.kind not in (Kind.SET_FLAG, Kind.WAIT_FLAG) or not (flag := form.flag):
            return form
        flag = replace(flag, source=flag.source or Pipe.V, target=flag.target or Pipe.V)
        return replace(form, pipe=form.pipe or Pipe.V, flag=flag)

    if not editor.change_forms(as_vector):
        raise CannotSimulateError(f"the kernel has no loop over at least {LONG_RUN} element accesses")
    if all(editor.forms[index].kind is not Kind.SCALAR for index in editor.used_forms()):
        editor.change_forms(flag_to_vector)
