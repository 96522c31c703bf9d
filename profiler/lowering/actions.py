"""What a form is to the pipes: work, the set or the wait of a flag, a barrier, or a mark."""

from collections.abc import Hashable
from typing import NamedTuple

from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.profile import Role
from aicprof.profiler.model.program import Flag, Form, Program

_ROLES = (
    dict.fromkeys(("SetFlag", "CrossCoreSetFlag", "EnQue", "FreeTensor"), Role.SET)
    | dict.fromkeys(("WaitFlag", "CrossCoreWaitFlag", "DeQue", "AllocTensor", "Poll"), Role.WAIT)
    | dict.fromkeys(("PipeBarrier", "Drain", "SyncAll"), Role.BARRIER)
    | dict.fromkeys(("Mark", "TraceStart", "TraceStop", "RecordMetric", "ReadClock"), Role.MARK)
)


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
        return self.form.op.startswith(("CrossCore", "Poll"))

    @property
    def name(self) -> str:
        form = self.form
        if form.flag and not self.crosses_cores:
            return f"{form.op} {form.flag.source.name}_{form.flag.target.name}"
        if form.op == "PipeBarrier":
            return f"{form.op} {form.pipe.name if form.pipe else 'ALL'}"
        return form.op


def role_of(form: Form) -> Role:
    return _ROLES.get(form.op, Role.WORK)


def action_of(program: Program, form: Form) -> Action:
    role = role_of(form)
    if (action := Action(form, role)).crosses_cores:
        return action
    if role in (Role.WORK, Role.BARRIER, Role.MARK) or form.flag:
        return Action(form, role, form.flag, form.flag)
    (tensor,) = form.operands
    queue, forward = program.buffers[tensor.buffer], form.op in ("EnQue", "DeQue")
    ends = queue.producer or Pipe.S, queue.consumer or Pipe.S
    source, target = ends if forward else ends[::-1]
    return Action(form, role, (tensor.buffer, tensor.slot, forward), Flag(source, target, 0))
