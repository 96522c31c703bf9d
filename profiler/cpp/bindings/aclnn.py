"""The two phases of an aclnn call: of our own single operators, and of the user's operator projects."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.descriptions import Descriptions, DeviceTensor
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.cpp.job import CustomOperator
from aicprof.profiler.hazards.wording import described
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.table import Bools
from aicprof.profiler.recording.dtypes import NAMES, Array, uint8
from aicprof.profiler.recording.launching import record_launch
from aicprof.profiler.recording.recorder import Recorder, Recording
from aicprof.profiler.recording.shadows.shadow import WRITTEN, Cells, words_of
from aicprof.profiler.recording.shadows.uncomputed import EVERYTHING
from aicprof.profiler.recording.shadows.unwritten import Origin
from aicprof.profiler.runtime import single_operators
from aicprof.profiler.runtime.single_operators import OperatorLaunch, OperatorPlan

_Result = TypeVar("_Result")
_PLANNERS: dict[str, Callable[..., OperatorPlan]] = {
    "aclnnAdd": single_operators.add,
    "aclnnMul": single_operators.mul,
    "aclnnMatmul": single_operators.matmul,
}


class _Executor(NamedTuple):
    """`plan` is None for an operator project."""

    name: str
    arguments: list[Any]
    workspace_bytes: int
    plan: OperatorPlan | None = None


class SingleOperators:
    """`launching` wraps the recording of a launch."""

    def __init__(
        self,
        recorder: Recorder,
        memory: DeviceMemory,
        launching: Callable[[Callable[[], None]], None],
        projects: Mapping[str, CustomOperator],
    ) -> None:
        self._recorder, self._memory, self._launching, self._projects = recorder, memory, launching, projects
        self._descriptions = Descriptions(recorder.host.resources, memory)
        self._executors: dict[int, _Executor] = {}

    def calls(self) -> Calls:
        return self._descriptions.calls() | {
            "PlanOperator": self._plan,
            "WorkspaceSize": lambda executor: self._executors[executor].workspace_bytes,
            "RunOperator": self._run,
        }

    def _plan(self, name: str, *operands: tuple[str, Any]) -> int:
        """Returns the handle of a new executor. Each operand is its kind, and its value or handle."""
        project = self._projects.get(name)
        arguments = [self._argument(kind, value, may_be_null=bool(project)) for kind, value in operands]
        if project:
            host_views = [_host_view(argument) for argument in arguments]
            workspace_bytes = self._as_launch(lambda: project.workspace_bytes(host_views))
            executor = _Executor(name, arguments, workspace_bytes)
        else:
            plan = _plan_single_operator(name, arguments)
            executor = _Executor(name, arguments, plan.workspace_bytes, plan)
        handle = next(self._descriptions.handles)
        self._executors[handle] = executor
        self._recorder.host.log(f"{name}GetWorkspaceSize")
        return handle

    def _argument(self, kind: str, value: Any, may_be_null: bool) -> Any:
        if kind == "value":
            return value
        if kind == "double":
            return float(np.uint64(value).view(np.float64))
        if may_be_null and not value:
            return None
        return self._descriptions.get(kind, value)

    def _as_launch(self, work: Callable[[], _Result]) -> _Result:
        """Returns what `work` first gives. `launching` calls it twice in a program that reads the clock."""
        results: list[_Result] = []
        self._launching(lambda: results.append(work()))
        return results[0]

    def _run(self, name: str, workspace: int, size_bytes: int, handle: int, stream: int) -> None:
        if (executor := self._executors.pop(handle, None)) is None or executor.name != name:
            raise KernelError(
                Message("an executor serves one call: take a new one from {call}GetWorkspaceSize", call=name)
            )
        needed_bytes, given_bytes = executor.workspace_bytes, size_bytes if workspace else 0
        if needed_bytes > given_bytes:
            raise KernelError(
                Message(
                    "this needs a workspace of {size_bytes} B: allocate what {call}GetWorkspaceSize gave",
                    size_bytes=needed_bytes,
                    call=name,
                )
            )
        for tensor in _tensors(executor.arguments):
            self._memory.check_access(tensor.address, 0, 0)
        if needed_bytes:
            self._memory.check_access(workspace, needed_bytes, needed_bytes)
        recorder = self._recorder
        recorder.host.stream(stream)
        if executor.plan is None:
            self._run_project(executor, stream)
            return
        recorder.note(single_operators.NOTE)
        for step in executor.plan.steps(self._memory.tensor(workspace, uint8) if needed_bytes else None):
            self._launching(partial(self._record, step, name))
            recorder.queue_launch(name, stream)

    def _run_project(self, executor: _Executor, stream: int) -> None:
        """It runs in a process of its own. A tensor that starts its allocation is then known as that."""
        project, recorder = self._projects[executor.name], self._recorder
        arguments = dict(zip(project.names(), executor.arguments, strict=True))
        tensors = {name: found for name, argument in arguments.items() if (found := _tensors([argument]))}
        written = {name: [self._written(tensor) for tensor in found] for name, found in tensors.items()}
        filled = [name for name, parts in written.items() if all(part.all() for part in parts)]
        host_views = [_host_view(argument) for argument in arguments.values()]
        uncomputed = (
            name for name, found in tensors.items() if any(self._marks(tensor).any() for tensor in found)
        )
        settings = recorder.settings._replace(uncomputed_inputs=frozenset(uncomputed))
        outputs, recording = self._as_launch(lambda: project.run(host_views, filled, settings))
        # Only its own process follows the values. Where an input was never filled, all results are unwritten.
        unfilled_inputs = (
            tensor
            for name in tensors
            for tensor, is_written in zip(tensors[name], written[name], strict=True)
            if name not in outputs and is_written.size and not is_written.any()
        )
        origin = self._origin(executor.name, recording, next(unfilled_inputs, None))
        for name, results in outputs.items():
            for tensor, result in zip(_tensors([arguments[name]]), results, strict=False):
                self._store(tensor, result, origin)
        same_buffers = {
            name: argument.view.data.array.buffer_id
            for name, argument in arguments.items()
            if isinstance(argument, DeviceTensor) and not argument.view.data.offset
        }
        recorder.adopt(
            recording.program, recording.files, recorder.chip, same_buffers, (executor.name, stream)
        )
        for warning in recording.warnings:
            recorder.note(warning)

    def _store(self, tensor: DeviceTensor, result: Array, origin: int | None) -> None:
        _host_view(tensor)[...] = result
        data = tensor.view.data
        self._memory.stored(data.array.buffer_id, data.offset, tensor.view.reach * result.itemsize, origin)
        self._marks(tensor).fill(EVERYTHING)

    def _marks(self, tensor: DeviceTensor) -> Array:
        """The marks of the tensor's bytes in a run without data. Any other run has none."""
        data = tensor.view.data
        if self._recorder.computes:
            return np.zeros(0, np.uint8)
        marks = self._recorder.uncomputed[data.array.buffer_id].settled()
        return marks[data.offset : data.offset + tensor.view.reach * data.dtype.itemsize]

    def _written(self, tensor: DeviceTensor) -> Bools:
        """Whether each byte of each element is written."""
        view = tensor.view
        shadow = self._recorder.unwritten.shadows.get(view.data.array.buffer_id)
        if shadow is None:
            return np.ones(1, bool)
        itemsize = view.data.dtype.itemsize
        cells = Cells(0, view.data.offset, (*view.shape, itemsize), (*_strides_in_bytes(tensor), 1))
        written: Bools = words_of(shadow.bits, cells) == WRITTEN
        return written

    def _origin(self, call: str, recording: Recording, unfilled: DeviceTensor | None) -> int | None:
        if unfilled is None:
            return None
        buffer = unfilled.view.data.array.buffer_id
        what = Message(
            "{call} reads {buffer}, where nothing was written.",
            call=call,
            buffer=described(self._recorder.buffers[buffer]),
        )
        origin = Origin(recording.program.launches[0].name, self._recorder.locate(), (), what, is_global=True)
        return self._recorder.unwritten.origin_here(buffer, lambda: origin)

    def _record(self, step: OperatorLaunch, call: str) -> None:
        recorder, mix = self._recorder, (1, 0) if step.kind is CoreKind.CUBE else (0, 1)
        name = step.name if call.endswith(step.name) else f"{call}_{step.name}"
        blocks = step.kernel.blocks(recorder.chip.core_count(step.kind))
        record_launch(recorder, name, recorder.locate(), blocks, mix, lambda _: step.kernel())


def _plan_single_operator(name: str, arguments: list[Any]) -> OperatorPlan:
    if unknown := {tensor.view.data.dtype for tensor in _tensors(arguments)} - NAMES.keys():
        raise InputError(Message("aicprof has no single operator on {dtype}", dtype=str(unknown.pop())))
    operands = [
        argument.view if isinstance(argument, DeviceTensor) else float(argument) for argument in arguments
    ]
    return _PLANNERS[name](*operands)


def _tensors(arguments: list[Any]) -> list[DeviceTensor]:
    """The tensors among the arguments, with those in lists."""
    tensors = []
    for argument in arguments:
        if isinstance(argument, DeviceTensor):
            tensors.append(argument)
        elif isinstance(argument, list):
            tensors += _tensors(argument)
    return tensors


def _host_view(argument: Any) -> Any:
    """Returns a tensor as an array on its memory, and any other argument as it is."""
    if isinstance(argument, list):
        return [_host_view(member) for member in argument]
    if not isinstance(argument, DeviceTensor):
        return argument
    data = argument.view.data
    return np.ndarray(
        argument.view.shape, data.dtype, data.array.data, data.offset, _strides_in_bytes(argument)
    )


def _strides_in_bytes(tensor: DeviceTensor) -> list[int]:
    return [stride * tensor.view.data.dtype.itemsize for stride in tensor.view.strides]
