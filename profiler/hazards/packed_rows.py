"""`DataCopyPad` starts each row in a block of its own in UB. Code that takes the rows as packed is wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES, round_up
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Launch, Operand, Program


class _Access(NamedTuple):
    form: Form
    operand: Operand


def packed_rows(program: Program, launch: Launch) -> Iterator[Hazard]:
    """The copies of a launch whose rows some other call takes as packed."""
    counts = program.form_counts(launch.blocks)
    count_of = {program.forms[index]: int(counts[index]) for index in np.flatnonzero(counts)}
    accesses_by_slot = defaultdict[tuple[int, int], list[_Access]](list)
    for form in count_of:
        if form.kind in (Kind.VECTOR, Kind.SCALAR):
            for operand in form.operands:
                accesses_by_slot[operand.buffer, operand.slot].append(_Access(form, operand))
    for copy, count in count_of.items():
        if copy.op != "DataCopyPad" or copy.repeats <= 1 or copy.parent:
            continue
        (in_gm,) = program.global_operands(copy)
        (in_ub,) = (operand for operand in copy.operands if operand is not in_gm)
        if user := _user_as_packed(in_gm, in_ub, accesses_by_slot[in_ub.buffer, in_ub.slot]):
            message = Message(
                "DataCopyPad has rows of {row_bytes} B, which lie {stride} B apart in UB. But {call} at "
                "{location} takes them as packed, in {packed_bytes} B.",
                row_bytes=in_gm.size_bytes,
                stride=in_ub.stride,
                call=user.call,
                location=user.location,
                packed_bytes=in_gm.total_bytes,
            )
            advice = Message(
                "Copy them as one row if they follow each other in global memory, or else step by {stride} B "
                "in UB.",
                stride=in_ub.stride,
            )
            yield Hazard(
                "packed-rows",
                launch.name,
                copy.location,
                message,
                advice,
                count,
                other_location=user.location,
                callers=copy.callers,
                page="DataCopyPad",
            )


def _user_as_packed(in_gm: Operand, in_ub: Operand, accesses: Sequence[_Access]) -> Form | None:
    """The call that takes a copy's rows in UB as packed, if there is one.

    The sign is an access of just the packed size, while nothing but copies reaches the end of the last row.
    """
    packed_bytes = in_gm.total_bytes
    last_row_end = in_ub.offset + (in_ub.repeats - 1) * in_ub.stride + in_gm.size_bytes
    if in_gm.size_bytes % BLOCK_BYTES == 0 or in_ub.offset + packed_bytes > last_row_end:
        return None
    # What reads the rows of a copy in, or writes those of a copy out.
    users = [
        access for access in accesses if (access.operand.reads if in_ub.writes else access.operand.writes)
    ]
    if any(operand.offset < last_row_end <= operand.offset + operand.span for _, operand in users):
        return None
    for form, operand in users:
        reach_bytes = operand.offset + operand.span - in_ub.offset
        if operand.offset <= in_ub.offset and packed_bytes <= reach_bytes <= round_up(
            packed_bytes, BLOCK_BYTES
        ):
            return form
    return None
