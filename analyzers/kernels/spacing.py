"""How the copies of one line follow each other in global memory."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import Ints


class Pattern(Enum):
    CONTIGUOUS = auto()  # within a block, or as the blocks take tiles in turn
    ROWS = auto()  # evenly spaced, with gaps
    SAME_PLACE = auto()
    SCATTERED = auto()


class Spacing(NamedTuple):
    pattern: Pattern
    step_bytes: int


def _offsets_by_block(kernel: Kernel, form: Form) -> list[Ints]:
    """For each block, where the copies of this call start in global memory, in their order."""
    program = kernel.profile.program
    assert program is not None
    (operand,) = program.global_operands(form)
    is_same_call = np.array(
        [
            (other.location, other.callers, other.op) == (form.location, form.callers, form.op)
            and any(touched.buffer == operand.buffer for touched in other.operands)
            for other in program.forms
        ]
    )
    by_block = map(program.accesses_of, kernel.blocks)
    return [accesses.gm_offset[is_same_call[accesses.form]] for accesses in by_block]


def share_an_order(kernel: Kernel, form: Form) -> bool:
    """Whether, in most passes, this call steps between the same two addresses as in another block."""
    by_block = _offsets_by_block(kernel, form)
    starts = np.concatenate([offsets[:-1] for offsets in by_block])
    ends = np.concatenate([offsets[1:] for offsets in by_block])
    passes = np.concatenate([np.arange(len(offsets[1:])) for offsets in by_block])
    steps = np.column_stack([passes, starts, ends])[starts != ends]
    _, blocks = np.unique(steps, axis=0, return_counts=True)
    return bool(2 * blocks[blocks > 1].sum() > blocks.sum())


def spacing_of(kernel: Kernel, form: Form) -> Spacing:
    """The step that most copies of this call take, and its pattern, in the block that makes most."""
    assert kernel.profile.program is not None
    (operand,) = kernel.profile.program.global_operands(form)
    by_block = _offsets_by_block(kernel, form)
    steps, counts = np.unique(np.abs(np.diff(max(by_block, key=len))), return_counts=True)
    if not len(steps):
        return Spacing(Pattern.CONTIGUOUS, operand.span)
    step = int(steps[counts.argmax()])
    if 2 * counts.max() < counts.sum():
        return Spacing(Pattern.SCATTERED, step)
    if step == 0:
        return Spacing(Pattern.SAME_PLACE, step)
    # Other blocks may take what lies between, and a tile of several rows may have the next one beside it.
    starts = np.unique(np.concatenate(by_block))
    is_dense = np.median(np.diff(starts)) <= operand.span and step % operand.span == 0
    return Spacing(Pattern.CONTIGUOUS if step <= operand.span or is_dense else Pattern.ROWS, step)
