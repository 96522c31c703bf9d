"""Puts a recorded program into Triton's terms. The C++ front end knows only instructions and addresses."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.model.hardware import Memory, ceil_div
from aicprof.profiler.model.kinds import SCALAR_ACCESS, WORKSPACE_COPY, Kind
from aicprof.profiler.model.program import Form, Program
from aicprof.profiler.model.triton_call import ATOMIC, COMPILERS_BUFFERS, DOT, LOAD, STORE

if TYPE_CHECKING:
    from aicprof.profiler.triton.hivm import Op

_MEMORIES = {"ub": Memory.UB, "cbuf": Memory.L1, "cc": Memory.L0C}
_BITS = re.compile(r"\d+")
_BITS_OF_AN_INDEX = 64


def planned_bytes(functions: Iterable["Op"]) -> dict[Memory, int]:
    """Where the compiler's last buffer ends in each memory. A mask may keep a run from touching all of it."""
    ends = Counter[Memory]()
    for function in functions:
        constants = function.constants()
        for op in function.walk():
            kind = op.results[0].type if op.name == "hivm.hir.pointer_cast" else ""
            if isinstance(kind, str) or kind.space not in _MEMORIES or min(kind.shape, default=0) < 0:
                continue
            bits = int(found[0]) if (found := _BITS.search(kind.element)) else _BITS_OF_AN_INDEX
            start = max(constants.get(address.number, 0) for address in op.segments()[0])
            memory = _MEMORIES[kind.space]
            ends[memory] = max(ends[memory], start + ceil_div(math.prod(kind.shape) * bits, 8))
    return dict(ends)


def in_tritons_terms(program: Program, planned: Mapping[Memory, int]) -> Program:
    """Each local memory was recorded as one whole buffer. That now ends where the compiler's plan does."""
    touched = Counter[int]()
    for form in program.forms:
        for operand in form.operands:
            touched[operand.buffer] = max(touched[operand.buffer], operand.offset + operand.span)
    buffers = [*program.buffers]
    for index, buffer in enumerate(buffers):
        if buffer.kind == "static":
            used_bytes = max(touched[index], planned.get(buffer.memory, 0) - buffer.address)
            buffers[index] = replace(
                buffer,
                name=verbatim(buffer.memory),
                size_bytes=min(buffer.size_bytes, used_bytes),
                location=program.launches[0].location,
            )
    forms = tuple(
        replace(
            form,
            op=_op_of(program, form),
            parent=_call_of(program, form),
            callers=tuple(caller for caller in form.callers if caller != program.launches[0].location),
        )
        for form in program.forms
    )
    return replace(program, buffers=tuple(buffers), forms=forms)


def _op_of(program: Program, form: Form) -> str:
    if form.kind is Kind.SCALAR:
        return SCALAR_ACCESS
    names = [str(program.buffers[operand.buffer].name) for operand in program.global_operands(form)]
    return WORKSPACE_COPY if form.op == "DataCopyPad" and "workspace" in names else form.op


def _call_of(program: Program, form: Form) -> str:
    """The function of Triton that an instruction is a part of, where it can be only one."""
    if form.kind is Kind.CUBE:
        return DOT
    for operand in program.global_operands(form):
        if form.kind is Kind.COPY and program.buffers[operand.buffer].name not in COMPILERS_BUFFERS:
            if operand.writes:
                return ATOMIC if operand.reads else STORE
            return LOAD
    return form.parent
