"""Which instructions of a block touch the same bytes of UB. An operand counts as all that it spans."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from aicprof.profiler.edits.editor import EditedBlock, Editor
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints

_MOST_STEPS = (
    20_000_000  # forms times instructions; past that, only the busiest forms of a block are looked at
)


class Dataflow:
    def __init__(self, editor: Editor) -> None:
        self.editor, self._count = editor, len(editor.forms)
        rows = [
            (index, start := editor.address(each), start + each.span, each.reads, each.writes)
            for index, form in enumerate(editor.forms)
            for each in form.operands
            if (each.reads or each.writes) and editor.buffers[each.buffer].memory is Memory.UB
        ]
        self._form, self._start, self._end, reads, writes = np.array(rows, np.int64).reshape(-1, 5).T
        self._reads, self._writes = reads > 0, writes > 0

    def own_calls(self) -> Iterator[tuple[list[EditedBlock], Form, Ints]]:
        """Each Vector form that the user wrote, with a group of equal blocks and its places in them."""
        forms = self.editor.forms
        for group in (groups := self.editor.alike()):
            order = group[0].form
            weights = Counter(
                {
                    index: count * forms[index].repeats
                    for index, count in enumerate(np.bincount(order).tolist())
                    if count and forms[index].kind is Kind.VECTOR and not forms[index].parent
                }
            )
            for index, _ in weights.most_common(max(8, _MOST_STEPS // (len(groups) * len(order) + 1))):
                yield group, forms[index], np.flatnonzero(order == index)

    def touching(self, operand: Operand, reads: bool = True, writes: bool = True) -> Bools:
        """For each form, whether it reads or writes any of those bytes."""
        start = self.editor.address(operand)
        meets = (self._start < start + operand.span) & (start < self._end)
        found = np.zeros(self._count, bool)
        found[self._form[meets & ((self._reads & reads) | (self._writes & writes))]] = True
        return found

    def next_users(self, order: Ints, places: Ints, operand: Operand) -> list[int]:
        """The distinct forms that are the first to touch it after each place. `UNKNOWN` stands for none."""
        users = np.flatnonzero(self.touching(operand)[order])
        return [
            *np.unique(np.append(order[users], UNKNOWN)[np.searchsorted(users, places, "right")]).tolist()
        ]

    def overwrites(self, index: int, operand: Operand) -> bool:
        """Whether that form writes all of those bytes, and reads none of them."""
        start, form = self.editor.address(operand), self.editor.forms[index]
        if index == UNKNOWN or form.kind is Kind.SCALAR or self.touching(operand, writes=False)[index]:
            return False
        return any(
            (at := self.editor.address(each)) <= start and start + operand.span <= at + int(ends[0])
            for each in form.operands
            if each.writes and self.editor.buffers[each.buffer].memory is Memory.UB
            for ends in [each.ranges()[1]]
        )

    def same(self, one: Operand, other: Operand) -> bool:
        def shape(each: Operand) -> tuple[object, ...]:
            return self.editor.address(each), each.span, each.size_bytes, each.stride, each.starts

        return shape(one) == shape(other)
