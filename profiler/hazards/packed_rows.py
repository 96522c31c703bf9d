"""`DataCopyPad` starts each row in a block of its own in UB. Code that takes the rows as packed is wrong."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from aicprof.profiler.model.hardware import BLOCK_BYTES, round_up
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Launch, Operand, Program


def packed_rows(program: Program, launch: Launch) -> Iterator[Hazard]:
    """The sign is an access of just the packed size, where nothing but copies reaches the last row."""
    start, stop = min(each.start for each in launch.blocks), max(each.stop for each in launch.blocks)
    counts = np.bincount(program.instructions.form[start:stop])
    forms = {program.forms[index]: int(counts[index]) for index in np.flatnonzero(counts)}
    others = defaultdict[tuple[int, int], list[tuple[Form, Operand]]](list)
    for form in (each for each in forms if each.kind in (Kind.VECTOR, Kind.SCALAR)):
        for operand in form.operands:
            others[operand.buffer, operand.slot].append((form, operand))
    for copy in (each for each in forms if each.op == "DataCopyPad" and each.repeats > 1 and not each.parent):
        (outside,) = program.global_operands(copy)
        (rows,) = (each for each in copy.operands if each is not outside)
        packed, last_row = outside.total_bytes, rows.offset + (rows.repeats - 1) * rows.stride
        if outside.size_bytes % BLOCK_BYTES == 0 or rows.offset + packed > last_row + outside.size_bytes:
            continue
        near = [
            each
            for each in others[rows.buffer, rows.slot]
            if (each[1].reads if rows.writes else each[1].writes)
        ]
        ends = [
            (form, operand.offset + operand.span - rows.offset)
            for form, operand in near
            if operand.offset <= rows.offset
        ]
        whole = last_row + outside.size_bytes
        if any(each.offset < whole <= each.offset + each.span for _, each in near):
            continue
        if user := next(
            (form for form, size in ends if packed <= size <= round_up(packed, BLOCK_BYTES)), None
        ):
            yield Hazard(
                "packed-rows",
                launch.name,
                copy.location,
                f"DataCopyPad has rows of {outside.size_bytes} B, which lie {rows.stride} B apart in UB. But "
                f"{user.call} at {user.location} takes them as packed, in {packed} B.",
                "Copy them as one row if they follow each other in global memory, "
                f"or else step by {rows.stride} B in UB.",
                forms[copy],
                user.location,
                callers=copy.callers,
                page="DataCopyPad",
            )
