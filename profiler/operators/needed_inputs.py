"""Refuses a call that lacks inputs, and says what its operator takes."""

from collections.abc import Collection

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message, listed, on_lines
from aicprof.profiler.cpp.toolchain.diagnostics import shown
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.operators import host_half
from aicprof.profiler.operators.host_half import HostHalf
from aicprof.profiler.operators.interface.definition import OperatorDefinition, Option
from aicprof.profiler.operators.interface.usage import usage
from aicprof.profiler.operators.project import Project


def check_inputs(project: Project, op: OperatorDefinition, given: Collection[str]) -> None:
    """Raises with the operator's usage if an input is missing. A list may be, unless all inputs are."""
    needed = (Option.REQUIRED,) if given else (Option.REQUIRED, Option.DYNAMIC)
    missing = [
        parameter.name
        for parameter in op.inputs
        if parameter.option in needed and parameter.name not in given
    ]
    if not missing:
        return
    command = ["aicprof", "run", shown(str(project.folder))]
    if project.operator:
        command += ["--op", op.name]
    needs = Message("{op} needs {inputs}.", op=op.name, inputs=listed(missing))
    raise InputError(on_lines(needs, usage(op, command)))


def check_needs_no_inputs(project: Project, chip: Chip, timeout_s: float) -> None:
    """Like `check_inputs` with none given, but it builds only the definition, which is far quicker.

    If the definition cannot run without the rest of the host half, it leaves the answer to a whole build.
    """
    host = HostHalf(project.repository().defining_sources(host_half.MAIN), {}, chip, timeout_s)
    try:
        op = project.chosen_operator(host.definitions())
    except (InputError, KernelError):
        return
    check_inputs(project, op, given=())
