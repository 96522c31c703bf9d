"""`Fill`, also named `InitConstValue`: one value into L1, L0A or L0B."""

from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_BYTES, Memory, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.dtypes import Number
from aicprof.profiler.recording.flows import Flow
from aicprof.profiler.recording.issuing import issue
from aicprof.profiler.recording.plans import Plan
from aicprof.profiler.recording.tensors import LocalTensor, expect_between

_MOST = 32767  # repeats, units in a repeat, and units in a gap


class _Target(NamedTuple):
    """What a fill of one memory counts in, and the copy whose time it takes."""

    unit_bytes: int
    pipe: Pipe
    path: str


_TARGETS = {
    Memory.L1: _Target(BLOCK_BYTES, Pipe.MTE2, "gm_to_l1"),
    Memory.L0A: _Target(FRACTAL_BYTES, Pipe.MTE1, "l1_to_l0a"),
    Memory.L0B: _Target(FRACTAL_BYTES, Pipe.MTE1, "l1_to_l0b"),
}


def fill(dst: LocalTensor, value: Number, repeat: int, blocks: int, gap: int = 0) -> None:
    """`blocks` and `gap` count 32 B in L1, and fractals in L0A and L0B."""
    issue(_fill, dst, repeat, blocks, gap, value=value)


def _fill(dst: LocalTensor, repeat: int, blocks: int, gap: int) -> Plan | None:
    itemsize = dst.dtype.itemsize
    if dst.memory not in _TARGETS or itemsize not in (2, 4):
        raise KernelError(
            Message("Fill writes elements of 16 or 32 bits to L1, L0A or L0B: in UB, use Duplicate")
        )
    expect_between(0, _MOST, repeat_times=repeat, block_num=blocks, dst_gap=gap)
    if not repeat * blocks:
        return None
    target = _TARGETS[dst.memory]
    row_bytes, stride = blocks * target.unit_bytes, (blocks + gap) * target.unit_bytes
    operand = dst.operand("dst", row_bytes, repeat, stride, align_bytes=target.unit_bytes)
    rows = np.ndarray((repeat, row_bytes // itemsize), dst.dtype, dst.data, 0, (stride, itemsize))
    current_core().recorder.note(
        Message("Filling L1 or L0 with one value is timed as a copy of that size, which is assumed.")
    )
    form = Form(Kind.COPY, "Fill", target.pipe, (operand,), repeats=repeat, path=target.path)
    return Plan(form, rows.fill, [Flow(dst.cells(rows))])
