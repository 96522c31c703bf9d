"""Two Vector calls that one instruction of the chip can replace."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.edits.change import Change, distinct_lines
from aicprof.profiler.edits.dataflow import Dataflow
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import Editor, Places, Replacement
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import UNKNOWN, Ints

_FIRST_OPS = ("Mul", "Muls", "Add", "Adds", "Sub")


class Fusion(NamedTuple):
    """Two calls in the source, and the operation that does the work of both."""

    first_op: str
    first_location: Location
    second_op: str
    second_location: Location
    fused_op: str

    @property
    def lines(self) -> tuple[Location, Location]:
        return self.first_location, self.second_location

    @property
    def words(self) -> Message:
        return Message(
            "Replace {first_op} at {first_location} and {second_op} at {second_location} "
            "with one {fused_op}.",
            **self._asdict(),
        )


class Pair(NamedTuple):
    """In each block of `group`, `first` runs at `first_rows`, and `second` at `second_rows`."""

    first: Form
    second: Form
    fused: Form
    group: list[EditedBlock]
    first_rows: Ints
    second_rows: Ints

    @property
    def fusion(self) -> Fusion:
        return Fusion(self.first.op, self.first.location, self.second.op, self.second.location, self.fused.op)


@dataclass(frozen=True)
class FuseCalls(Change):
    """The fused call runs in place of the second. The first goes, with a barrier that follows it."""

    fusions: tuple[Fusion, ...]

    def apply(self, editor: Editor) -> Change:
        chosen = {fusion.lines for fusion in self.fusions}
        pairs = [pair for alike in fusable_pairs(editor) for pair in alike if pair.fusion.lines in chosen]
        is_barrier = editor.where(lambda form: form.kind is Kind.PIPE_BARRIER and form.pipe is Pipe.V)
        dropped, replaced = [], []
        for pair in pairs:
            next_rows = pair.first_rows + 1
            barrier_rows = next_rows[is_barrier[pair.group[0].form[next_rows]]]
            dropped.append(Places(pair.group, np.append(pair.first_rows, barrier_rows)))
            replaced.append(Replacement(pair.group, pair.second_rows, editor.form_id(pair.fused)))
        editor.change_places(dropped, replaced)
        return self

    @property
    def words(self) -> Message:
        steps = (fusion.words for fusion in self.fusions)
        return sentences(*steps, Message("The last bits of the result may change."))

    @property
    def lines(self) -> tuple[Location, ...]:
        return distinct_lines(line for fusion in self.fusions for line in fusion.lines)


def fusable_pairs(editor: Editor) -> list[list[Pair]]:
    """The pairs, grouped by their two lines, the costliest group first. No line is in two groups."""
    flow = Dataflow(editor)
    by_lines = defaultdict[tuple[Location, Location], list[Pair]](list)
    for first, (group, rows) in flow.own_calls():
        if first.op not in _FIRST_OPS:
            continue
        order = group[0].form
        users = np.append(np.flatnonzero(flow.touching(first.operands[0])[order]), len(order))
        next_rows = users[np.searchsorted(users, rows, "right")]
        next_forms = np.append(order, UNKNOWN)[next_rows]
        for index in np.unique(next_forms[next_forms != UNKNOWN]).tolist():
            second, is_next = editor.forms[index], next_forms == index
            fused = _fused(flow, first, second) if second.kind is Kind.VECTOR else None
            if fused and editor.chip.has(fused):
                pair = Pair(first, second, fused, group, rows[is_next], next_rows[is_next])
                if _is_safe(flow, pair):
                    by_lines[pair.fusion.lines].append(pair)
    found, taken_lines = [], set[Location]()
    for lines in sorted(by_lines, key=lambda lines: -repeats_saved(by_lines[lines])):
        if taken_lines.isdisjoint(lines):
            found.append(by_lines[lines])
            taken_lines.update(lines)
    return found


def repeats_saved(pairs: list[Pair]) -> int:
    return sum(len(pair.group) * len(pair.first_rows) * pair.first.repeats for pair in pairs)


def _fused(flow: Dataflow, first: Form, second: Form) -> Form | None:
    """The one instruction that does both, if there is any."""
    between, *factors = first.operands
    dst, *sources = second.operands
    others = [source for source in sources if not flow.same(source, between)]
    reads_it_once = len(others) == len(sources) - 1
    if second.parent or not reads_it_once or (first.dtype, first.elements) != (second.dtype, second.elements):
        return None

    def as_one(op: str, *operands: Operand, accumulates: bool = False) -> Form:
        return replace(second, op=op, operands=(replace(dst, reads=accumulates), *operands))

    match first.op, second.op:
        case ("Muls", "Muls") | ("Adds", "Adds"):
            return as_one(first.op, *factors)
        case ("Add" | "Sub", "Relu" | "Maxs") if second.op == "Relu" or second.scalar in ("0", "0.0"):
            return as_one(f"{first.op}Relu", *factors)
        case ("Mul" | "Muls", "Add") if flow.same(dst, others[0]):
            return as_one("Axpy" if first.op == "Muls" else "MulAddDst", *factors, accumulates=True)
        case ("Mul", "Add") if any(flow.same(factor, dst) for factor in factors):
            other_factor = next((factor for factor in factors if not flow.same(factor, dst)), factors[0])
            return as_one("FusedMulAdd", other_factor, *others, accumulates=True)
    return None


def _is_safe(flow: Dataflow, pair: Pair) -> bool:
    """Whether the first call's sources last until the second, and nothing else reads its result."""
    between, *factors = pair.first.operands
    order = pair.group[0].form
    writes_so_far = np.cumsum(flow.writing(factors)[order])
    if (writes_so_far[pair.second_rows - 1] != writes_so_far[pair.first_rows]).any():
        return False
    if flow.same(between, pair.second.operands[0]):
        return True
    return all(flow.overwrites(user, between) for user in flow.next_users(order, pair.second_rows, between))
