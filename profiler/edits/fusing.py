"""Two Vector calls that one instruction of the chip can replace."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.edits.dataflow import Dataflow
from aicprof.profiler.edits.editor import EditedBlock, Editor
from aicprof.profiler.edits.needless_calls import drop_places
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.model.table import UNKNOWN, Ints

_FIRSTS = ("Mul", "Muls", "Add", "Adds", "Sub")


class Pair(NamedTuple):
    """In each block of `group`, `first` runs at `places`, and `second` at `then`."""

    first: Form
    second: Form
    fused: Form
    group: list[EditedBlock]
    places: Ints
    then: Ints


def fusable_pairs(editor: Editor) -> list[list[Pair]]:
    """By their lines, the costliest first. No line is in two of them."""
    flow, by_lines = Dataflow(editor), defaultdict[tuple[str, str], list[Pair]](list)
    is_vector = editor.where(lambda form: form.kind is Kind.VECTOR)
    for group, first, places in flow.own_calls():
        if first.op not in _FIRSTS:
            continue
        order = group[0].form
        users = np.append(np.flatnonzero(flow.touching(first.operands[0])[order]), len(order))
        then = users[np.searchsorted(users, places, "right")]
        for index in np.unique(order[then[then < len(order)]]).tolist():
            own = np.append(order, UNKNOWN)[then] == index
            fused = _fused(flow, first, editor.forms[index]) if is_vector[index] else None
            if fused and editor.chip.has(fused):
                pair = Pair(first, editor.forms[index], fused, group, places[own], then[own])
                if _is_safe(flow, pair):
                    by_lines[first.location, pair.second.location].append(pair)
    found, taken = [], set[str]()
    for lines, pairs in sorted(by_lines.items(), key=lambda each: -repeats_saved(each[1])):
        if taken.isdisjoint(lines):
            found.append(pairs)
            taken.update(lines)
    return found


def repeats_saved(pairs: list[Pair]) -> int:
    return sum(len(each.group) * len(each.places) * each.first.repeats for each in pairs)


def _fused(flow: Dataflow, first: Form, second: Form) -> Form | None:
    (between, *factors), (dst, *sources) = first.operands, second.operands
    others = [each for each in sources if not flow.same(each, between)]
    if (
        second.parent
        or len(others) != len(sources) - 1
        or (first.dtype, first.elements) != (second.dtype, second.elements)
    ):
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
        case ("Mul", "Add") if (rest := [each for each in factors if not flow.same(each, dst)]) != factors:
            return as_one("FusedMulAdd", (rest or factors)[0], *others, accumulates=True)
    return None


def _is_safe(flow: Dataflow, pair: Pair) -> bool:
    """Nothing reads what lay between the two, and the first one's sources last until the second."""
    (between, *factors), order = pair.first.operands, pair.group[0].form
    changes = np.cumsum(np.any([flow.touching(each, reads=False) for each in factors], axis=0)[order])
    if (changes[pair.then - 1] != changes[pair.places]).any():
        return False
    return flow.same(between, pair.second.operands[0]) or all(
        each == UNKNOWN or flow.overwrites(each, between)
        for each in flow.next_users(order, pair.then, between)
    )


def fuse(editor: Editor, pairs: list[Pair]) -> None:
    """A barrier that follows the first of a pair goes with it."""
    is_barrier = editor.where(lambda form: (form.kind, form.pipe) == (Kind.PIPE_BARRIER, Pipe.V))
    gone = [
        (each.group, np.append(each.places, each.places[is_barrier[each.group[0].form[each.places + 1]]] + 1))
        for each in pairs
    ]
    for each in pairs:
        for draft in each.group:
            draft.form = draft.form.copy()
            draft.form[each.then] = editor.form_id(each.fused)
    drop_places(gone)
