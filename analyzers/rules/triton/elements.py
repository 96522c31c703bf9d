"""What the compiler leaves to the scalar unit in a Triton kernel, and what in the Python makes it do so.

No gain is simulated, as the trace does not show what the compiler would make of other code.
"""

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.triton_source import TensorOperation, Work
from aicprof.analyzers.kernels.triton_values import Trait
from aicprof.analyzers.metrics.busiest import SATURATED
from aicprof.analyzers.quantities import percent
from aicprof.analyzers.rules.rule import Judgement, Status, passed
from aicprof.analyzers.rules.scalar import global_elements, scalar_arithmetic, scalar_waits
from aicprof.analyzers.rules.triton.facts import IRREGULAR_MASK, element_lines
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.model.kinds import Kind

_NOTABLE = 0.05  # of the critical path
_MOST_NAMED = 4


def judge_accesses(kernel: Kernel) -> Judgement:
    lines = {line: found for line, found in element_lines(kernel).items() if found.work is Work.ACCESS}
    if lines:
        return _of_lines(kernel, lines)
    general = global_elements.judge(kernel)
    if not general.status.is_fault:
        return general
    advice = Message(
        "This line loads one number at a time. Load many with one tl.load on a tl.arange, "
        "and work on that tensor."
    )
    return general._replace(advice=advice, trials=())


def judge_operations(kernel: Kernel) -> Judgement:
    lines = {line: found for line, found in element_lines(kernel).items() if found.work is not Work.ACCESS}
    if not lines:
        return passed(Message("No arithmetic on a tensor was found that the scalar unit does."))
    judgement = _of_lines(kernel, lines)
    is_severe = sum(kernel.on_path_us[line] for line in lines) >= SATURATED * kernel.time_us
    return judgement._replace(status=Status.FAIL) if is_severe else judgement


def _of_lines(kernel: Kernel, lines: dict[Location, TensorOperation]) -> Judgement:
    times_us = kernel.on_path_us
    worst, *others = sorted(lines, key=lambda line: -times_us[line])
    lines_us = sum(times_us[line] for line in lines)
    causes = (
        Message(
            "At {location}, {cause} ({share} of the critical path).",
            location=line,
            cause=cause_and_advice(lines[line])[0],
            share=percent(times_us[line] / kernel.time_us),
        )
        for line in (worst, *others)[:_MOST_NAMED]
    )
    evidence = sentences(*causes)
    if lines_us < _NOTABLE * kernel.time_us:
        return passed(evidence)
    # The issue of their instructions has no line, and goes with them.
    shares = kernel.path.by_line if kernel.path else ()
    issue_us = sum(share.time_us for share in shares if share.what == Kind.ISSUE.op)
    return Judgement(Status.WARN, evidence, cause_and_advice(lines[worst])[1], worst, lines_us + issue_us)


def cause_and_advice(operation: TensorOperation) -> tuple[Message, Message]:
    """For an operation that runs element by element. The cause is a clause."""
    if operation.work is Work.ACCESS:
        return _of_an_access(operation)
    is_int64 = Trait.INT64 in operation.operand.traits
    if operation.work is Work.SCAN:
        return (
            Message("the scalar unit does {call}", call=operation.call),
            Message("Scan along the first axis of a 2-D tensor, so that each step takes a whole row."),
        )
    if operation.work is Work.DIVISION:
        return (
            Message("the scalar unit divides integers, one at a time"),
            Message(
                "Avoid // and % on tensors: make a 2-D index from two tl.arange, or divide in tl.float32 "
                "where the values are small enough to stay exact."
            ),
        )
    if operation.work is Work.COMPARISON:
        return (
            Message("the scalar unit compares integers, one at a time"),
            Message("Convert both sides with .to(tl.float32) before you compare. That is exact up to 2**24."),
        )
    if is_int64:
        return (
            Message("the scalar unit computes on int64, which the Vector unit lacks"),
            Message("Keep these tensors in int32 where their values fit, and only the base offset in int64."),
        )
    return (
        Message("the scalar unit does an operation for which the compiler uses no Vector instruction"),
        Message(
            "The cause is not known, and may be in a line that this one uses. Try offsets in int32, "
            "values in tl.float32, and a last dimension that is a multiple of 32 B."
        ),
    )


def _of_an_access(access: TensorOperation) -> tuple[Message, Message]:
    if Trait.LOADED in access.operand.traits:
        return (
            Message("{call} goes element by element, as its index is itself loaded", call=access.call),
            Message(
                "Let the index choose whole rows, with a tl.arange as the last dimension. To pick from a "
                "small table, load all of it and use tl.gather."
            ),
        )
    if Trait.DIVIDED in access.operand.traits:
        return (
            Message("{call} goes element by element, as its offsets come from // or %", call=access.call),
            Message("Write the offsets as rows[:, None] * stride + columns[None, :], from two tl.arange."),
        )
    if access.mask.traits & IRREGULAR_MASK:
        return (
            Message("{call} goes element by element, as its mask is not one range", call=access.call),
            Message(
                "Mask only the end of the range, as in offsets < n, "
                "and choose among the values with tl.where."
            ),
        )
    return (
        Message("{call} goes element by element, as its offsets are not contiguous", call=access.call),
        Message("Give its last dimension the stride 1, as in base + tl.arange(0, n)."),
    )


def judge_arithmetic(kernel: Kernel) -> Judgement:
    general = scalar_arithmetic.judge(kernel)._replace(trials=())
    if not general.status.is_fault or general.location is None:
        return general
    if operation := element_lines(kernel).get(general.location):
        return general._replace(advice=cause_and_advice(operation)[1])
    return general._replace(
        advice=Message("This work is done again for each block."), remedies=("tile-size",)
    )


def judge_waits(kernel: Kernel) -> Judgement:
    """The waits of a line that goes element by element are a part of that fault."""
    labels, elements = kernel.profile.labels, element_lines(kernel)
    _, shares = kernel.scalar_stalls()
    shares = np.where(scalar_waits.is_vector_wait(kernel), shares, 0)
    if not shares.any():
        return passed(Message("The scalar unit waits for no Vector result."))
    shares = np.where([location in elements for location in labels.location], 0, shares)
    if not shares.any():
        return passed(Message("The scalar unit waits only on lines that go element by element."))
    location = labels.location[int(shares.argmax())]
    evidence = Message(
        "The scalar unit waits for Vector results, and issues nothing, for {share} of core time.",
        share=percent(shares.sum()),
    )
    if shares.sum() < scalar_waits.NOTABLE:
        return passed(evidence)
    source = kernel.triton_source
    reductions = (
        operation
        for operation in source.operations.get(location, ())
        if operation.work is Work.REDUCTION and len(operation.operand.shape) == 1
    )
    if (reduction := next(reductions, None)) is None:
        advice = Message("The compiler's code for this line waits each time.")
        return Judgement(Status.WARN, evidence, advice, location, remedies=("tile-size",))
    if any(block.name in reduction.operand.shape for block in source.block_sizes):
        advice = Message(
            "Keep a tensor of partial results in the loop, and call {call} once, after it.",
            call=reduction.call,
        )
    else:
        advice = Message(
            "{call} gives one number, which the scalar unit must read. Take several rows in a 2-D tensor, "
            "and reduce along axis=1, so that the results stay a tensor.",
            call=reduction.call,
        )
    return Judgement(Status.WARN, evidence, advice, location)
