"""Writes a sum that stays in UB. ReduceSum of a count brings its result through the scalar unit."""

import re
from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.barriers import require_enough_trips, vector_calls_are_ordered
from aicprof.patches.lines.flags import barrier_on
from aicprof.patches.lines.fusing import type_may_differ
from aicprof.patches.lines.places import only_call_at, those_that_can
from aicprof.patches.lines.variables import element_type, is_pure, name_of, uses_the_mask_as_set
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.scalars import KeepResultsInUb
from aicprof.profiler.model.hardware import REPEAT_BLOCKS, REPEAT_BYTES
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form

_READS_THE_REGISTER = re.compile(r"GetAccVal|get_acc_val|GetReduceRepeatSumSpr")


def keep_sums_in_ub(change: KeepResultsInUb, tree: SourceTree) -> Iterator[list[Edit]]:
    sums = [form for form in tree.program.forms if form.op == "ReduceSum" and form.parent == "ReduceSum"]
    lines = dict.fromkeys(form.location for form in sums if form.location not in change.spared)
    if not lines:
        raise _is_read(change.location)
    kept = those_that_can(lines, lambda line: _in_ub(tree, [form for form in sums if form.location == line]))
    yield [edit for edits in kept for edit in edits]


def _in_ub(tree: SourceTree, forms: list[Form]) -> list[Edit]:
    """Two steps of WholeReduceSum add up as many repeats as one repeat has elements. More keep ReduceSum."""
    location = forms[0].location
    place = only_call_at(tree, location)
    file, statement = place
    match place.arguments:
        case [dst, src, scratch, count] if statement.calls[0].name == "ReduceSum":
            if not all(map(is_pure, place.arguments)) or uses_the_mask_as_set(place):
                raise _is_read(location)
        case _:
            raise _is_read(location)
    is_read = re.search(rf"\b{name_of(dst)}(?:\[[^;]*\])?(?:\.GetValue)?\(", file.text)
    if is_read or _scalar_unit_reads(tree, forms):
        raise _is_read(location)
    if not (element := element_type(src, place)):
        raise NoPatchError(type_may_differ(src))
    require_enough_trips(tree, forms)  # its wait also kept the other pipes in step
    api, lanes, length = file.api, file.unused_name("perRepeat"), file.unused_name("sumLength")

    def step(target: str, source: str, elements: str) -> list[str]:
        return [
            f"{api}SetVectorMask<{element}, {api}MaskMode::COUNTER>({elements});",
            f"{api}WholeReduceSum<{element}, false>"
            f"({target}, {source}, {api}MASK_PLACEHOLDER, 1, 1, 1, {REPEAT_BLOCKS});",
        ]

    steps = [
        f"{api}SetMaskCount();",
        *step(scratch, src, length),
        barrier_on(file, "V"),
        *step(dst, scratch, f"({length} + {lanes} - 1) / {lanes}"),
        *([] if vector_calls_are_ordered(tree) else [barrier_on(file, "V")]),
        f"{api}SetMaskNorm();",
        f"{api}ResetMask();",
    ]
    lines = [
        f"constexpr uint32_t {lanes} = {REPEAT_BYTES} / sizeof({element});",
        f"const uint32_t {length} = {count};",
        f"if ({length} > 0 && {length} <= {lanes} * {lanes} && {length} <= {lanes} * {scratch}.GetSize()) {{",
        *(f"\t{line}" for line in steps),
        "} else {",
        *(f"\t{line}" for line in place.lines),
        "}",
    ]
    is_one_of_several = sum(other.calls_one_of("ReduceSum") is not None for other in statement.body) > 1
    return file.replace(
        statement, ["{", *(f"\t{line}" for line in lines), "}"] if is_one_of_several else lines
    )


def _scalar_unit_reads(tree: SourceTree, sums: list[Form]) -> bool:
    results = {form.operands[0].buffer for form in sums}
    accesses = (form for form in tree.program.forms if form.kind is Kind.SCALAR)
    is_read = any(operand.buffer in results for form in accesses for operand in form.operands)
    return is_read or any(map(_READS_THE_REGISTER.search, tree.texts.values()))


def _is_read(location: Location) -> NoPatchError:
    return NoPatchError(
        Message(
            "The scalar code that uses the value at {location} must become Vector calls too.",
            location=location,
        )
    )
