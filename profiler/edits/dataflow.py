"""Which instructions of a block touch the same bytes of UB. An operand counts as all that it spans."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from aicprof.profiler.edits.editor import Editor, Places
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import Bools, Ints

_MOST_STEPS = 20_000_000  # forms times instructions; past that, only a block's busiest forms are looked at
_FEWEST_FORMS = 8  # that are looked at, however long the block is


class Dataflow:
    def __init__(self, editor: Editor) -> None:
        self.editor, self._form_count = editor, len(editor.forms)
        accesses = [
            (index, editor.address(operand), operand.span, operand.reads, operand.writes)
            for index, form in enumerate(editor.forms)
            for operand in form.operands
            if (operand.reads or operand.writes) and editor.memory_of(operand) is Memory.UB
        ]
        self._form, self._start, span, reads, writes = np.array(accesses, np.int64).reshape(-1, 5).T
        self._end, self._reads, self._writes = self._start + span, reads > 0, writes > 0

    def own_calls(self) -> Iterator[tuple[Form, Places]]:
        """Each Vector form that the user wrote, with where it runs in a group of equal blocks."""
        forms, groups = self.editor.forms, self.editor.alike()
        for group in groups:
            order = group[0].form
            repeats = Counter(
                {
                    index: runs * forms[index].repeats
                    for index, runs in enumerate(group[0].listing.counts.tolist())
                    if runs and forms[index].kind is Kind.VECTOR and not forms[index].parent
                }
            )
            most_forms = max(_FEWEST_FORMS, _MOST_STEPS // (len(groups) * len(order) + 1))
            for index, _ in repeats.most_common(most_forms):
                yield forms[index], Places(group, np.flatnonzero(order == index))

    def touching(self, operand: Operand, reads: bool = True, writes: bool = True) -> Bools:
        """For each form, whether it reads or writes any of the operand's bytes."""
        start = self.editor.address(operand)
        overlaps = (self._start < start + operand.span) & (start < self._end)
        touches = np.zeros(self._form_count, bool)
        touches[self._form[overlaps & ((self._reads & reads) | (self._writes & writes))]] = True
        return touches

    def reading(self, operand: Operand) -> Bools:
        """For each form, whether it reads any of the operand's bytes."""
        return self.touching(operand, writes=False)

    def writing(self, operands: Iterable[Operand]) -> Bools:
        """For each form, whether it writes any byte of these operands."""
        writes = np.zeros(self._form_count, bool)
        for operand in operands:
            writes |= self.touching(operand, reads=False)
        return writes

    def next_users(self, order: Ints, rows: Ints, operand: Operand) -> list[int]:
        """The distinct forms that are the first to touch the operand after one of these rows."""
        users = np.flatnonzero(self.touching(operand)[order])
        following = np.searchsorted(users, rows, "right")
        return [*np.unique(order[users[following[following < len(users)]]]).tolist()]

    def overwrites(self, index: int, operand: Operand) -> bool:
        """Whether that form writes all of the operand's bytes, and reads none of them."""
        start, form = self.editor.address(operand), self.editor.forms[index]
        if form.kind is Kind.SCALAR or self.reading(operand)[index]:
            return False
        for written in form.operands:
            if written.writes and self.editor.memory_of(written) is Memory.UB:
                address, (_, ends) = self.editor.address(written), written.ranges()
                if address <= start and start + operand.span <= address + int(ends[0]):
                    return True
        return False

    def same(self, one: Operand, other: Operand) -> bool:
        """Whether they cover the same bytes in the same order."""

        def layout(operand: Operand) -> tuple[object, ...]:
            return (
                self.editor.address(operand),
                operand.span,
                operand.size_bytes,
                operand.stride,
                operand.starts,
            )

        return layout(one) == layout(other)
