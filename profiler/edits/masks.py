"""Short Vector calls in a row that have one count, with their mask set once and not in each call."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.editor import Editor, Places, Replacement
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import UNKNOWN

_FEW_CALLS = 8
_SHORT_REPEATS = 8  # a longer call keeps the Vector unit busy while the scalar unit writes the next mask


@dataclass(frozen=True)
class SetMasksOnce(ChangeAtLine):
    """Changes every run of calls with one count. `op` and `count` are those of the call at `location`.

    The first call of each run keeps its writes of the mask, which stand for those before and after the run.
    """

    op: str
    count: int

    def apply(self, editor: Editor) -> Change:
        runs = same_masks(editor)
        without_writes = np.arange(len(editor.forms))
        for index in np.flatnonzero(editor.where(_can_keep_mask)).tolist():
            without_writes[index] = editor.form_id(replace(editor.forms[index], mask_writes=0))
        later_calls = [
            Replacement(group, rows[1:], without_writes[group[0].form[rows[1:]]]) for group, rows in runs
        ]
        editor.change_places(replaced=later_calls)
        return self

    @property
    def words(self) -> Message:
        return Message(
            "Set the mask once: call SetMaskCount() and SetVectorMask<T, MaskMode::COUNTER>({count}) "
            "before these calls, give each the form {form}, "
            "and call SetMaskNorm() and ResetMask() after them.",
            count=self.count,
            form=f"{self.op}<T, false>(..., MASK_PLACEHOLDER, 1, {{}})",
        )


def same_masks(editor: Editor) -> list[Places]:
    """The runs of calls that have one count, with no other Vector call between them."""
    is_vector = editor.where(lambda form: form.kind is Kind.VECTOR)
    count_of = np.array(
        [form.elements if _can_keep_mask(form) else UNKNOWN for form in editor.forms], np.int64
    )
    runs = []
    for group in editor.alike():
        rows = np.flatnonzero(is_vector[group[0].form])
        counts = count_of[group[0].form[rows]]
        starts = np.flatnonzero(np.diff(counts, prepend=UNKNOWN - 1))
        stops = np.append(starts, len(counts))[1:]
        is_run = (stops - starts >= _FEW_CALLS) & (counts[starts] != UNKNOWN)
        for start, stop in zip(starts[is_run], stops[is_run], strict=True):
            runs.append(Places(group, rows[start:stop]))
    return runs


def _can_keep_mask(form: Form) -> bool:
    """Whether it is a short call by count that the user wrote in C++. Python has no `isSetMask`."""
    is_python = form.location.file.endswith(".py")
    is_short = form.repeats <= _SHORT_REPEATS
    is_by_count = form.mask_writes is not None and form.mask_writes > 1
    return is_by_count and is_short and not form.parent and not is_python
