"""What a form is to the pipes: work, the set or the wait of a flag, a barrier, or a mark."""

from collections.abc import Hashable
from typing import NamedTuple

from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import BETWEEN_CORES, Kind, Role
from aicprof.profiler.model.program import Flag, Form, Program


class Action(NamedTuple):
    """A set and a wait belong together if their `channel` is equal."""

    form: Form
    role: Role
    channel: Hashable = None
    flag: Flag | None = None
    inserted: bool = False

    @property
    def pipe(self) -> Pipe:
        """A barrier on all pipes holds the scalar unit."""
        return self.form.pipe or Pipe.S

    @property
    def crosses_cores(self) -> bool:
        return self.form.kind in BETWEEN_CORES

    @property
    def name(self) -> str:
        form = self.form
        if form.flag and not self.crosses_cores:
            return f"{form.op} {form.flag.source.name}_{form.flag.target.name}"
        if form.kind is Kind.PIPE_BARRIER:
            return f"{form.op} {form.pipe.name if form.pipe else 'ALL'}"
        return form.op


def action_of(program: Program, form: Form) -> Action:
    role = form.role
    if (action := Action(form, role)).crosses_cores:
        return action
    if role in (Role.WORK, Role.BARRIER, Role.MARK) or form.flag:
        return Action(form, role, form.flag, form.flag)
    (tensor,) = form.operands
    queue, forward = program.buffers[tensor.buffer], form.kind in (Kind.EN_QUE, Kind.DE_QUE)
    ends = queue.producer or Pipe.S, queue.consumer or Pipe.S
    source, target = ends if forward else ends[::-1]
    return Action(form, role, (tensor.buffer, tensor.slot, forward), Flag(source, target, 0))
