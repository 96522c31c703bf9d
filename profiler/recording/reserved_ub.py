"""The top of UB, where `Select` keeps a few bytes at a fixed place, whatever lies there."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message, sentences
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import Memory, Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import Form, Program


def overwritten(chip: Chip) -> range:
    """The addresses that `Select` writes to. There are none if the architecture reserves nothing."""
    reserved = chip.architecture.reserved_by_select
    if reserved is None:
        return range(0)
    start = chip.memories.ub.size_bytes - reserved.size_bytes
    return range(start, start + reserved.written_bytes)


def hazards_by_use(program: Program, chip: Chip) -> Sequence[Hazard]:
    """The program's hazards. A buffer on the overwritten bytes is an error only if data there can be lost."""
    return [
        _only_latent(hazard)
        if hazard.kind == "reserved-ub" and not _loses_data(program, hazard, overwritten(chip))
        else hazard
        for hazard in program.hazards
    ]


class _Touch(IntEnum):
    """What an instruction does to the overwritten bytes."""

    NOTHING = 0
    RENEWS = 1  # it writes them all, in the order of the Vector pipe
    READS = 2  # in that order
    UNORDERED = 3  # another pipe reads or writes them


def _loses_data(program: Program, hazard: Hazard, addresses: range) -> bool:
    """Whether anything may read those bytes after the hazard's call, and before they are written again."""
    touches = np.array([_touch(program, form, addresses) for form in program.forms])
    overwrites = np.array(
        [form.location == hazard.location and form.pipe is Pipe.V for form in program.forms]
    )
    launches = (launch for launch in program.launches if launch.name == hazard.kernel)
    for code in {program.code_of(block) for launch in launches for block in launch.blocks}:
        is_spoilt = False
        for form in code.form[((touches > 0) | overwrites)[code.form]].tolist():
            is_spoilt = overwrites[form] or (is_spoilt and touches[form] != _Touch.RENEWS)
            if touches[form] == _Touch.UNORDERED or (is_spoilt and touches[form] == _Touch.READS):
                return True
    return False


def _touch(program: Program, form: Form, addresses: range) -> _Touch:
    touch = _Touch.NOTHING
    for operand in form.operands:
        if not (operand.reads or operand.writes) or program.buffers[operand.buffer].memory is not Memory.UB:
            continue
        start = program.address(operand)
        if not (start < addresses.stop and addresses.start < start + operand.span):
            continue
        if form.pipe is not Pipe.V:
            return _Touch.UNORDERED
        starts, ends = operand.ranges()
        covers_them = ((start + starts <= addresses.start) & (addresses.stop <= start + ends)).any()
        if operand.reads:
            touch = _Touch.READS
        elif covers_them and not operand.byte_mask:
            touch = max(touch, _Touch.RENEWS)
    return touch


def _only_latent(hazard: Hazard) -> Hazard:
    unused = Message("This run keeps nothing there that it reads after this call, but another input may.")
    return replace(hazard, kind="discouraged", message=sentences(hazard.message, unused))
