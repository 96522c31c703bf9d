"""The calls of single operators: tensors, scalars, and the two phases."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.errors import InputError, KernelError
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.cpp.bindings.data_types import numpy_type
from aicprof.profiler.cpp.bindings.device_memory import DeviceMemory
from aicprof.profiler.library.views import View
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.recording.dtypes import NAMES, uint8
from aicprof.profiler.recording.launching import record_launch
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.runtime import single_operators
from aicprof.profiler.runtime.single_operators import OperatorLaunch, OperatorPlan

_PLANNERS: dict[str, Callable[..., OperatorPlan]] = {
    "aclnnAdd": single_operators.add,
    "aclnnMul": single_operators.mul,
    "aclnnMatmul": single_operators.matmul,
}


class _Tensor(NamedTuple):
    view: View
    address: int


class _Executor(NamedTuple):
    name: str
    plan: OperatorPlan
    tensors: list[int]


class SingleOperators:
    """Each tensor, scalar and executor is a number. `launching` wraps the recording of a launch."""

    def __init__(
        self, recorder: Recorder, memory: DeviceMemory, launching: Callable[[Callable[[], None]], None]
    ) -> None:
        self._recorder, self._memory, self._launching = recorder, memory, launching
        self._resources, self._handles = recorder.host.resources, itertools.count(1)
        self._tensors: dict[int, _Tensor] = {}
        self._scalars: dict[int, float] = {}
        self._executors: dict[int, _Executor] = {}

    def calls(self) -> Calls:
        return {
            "aclCreateTensor": self._create_tensor,
            "aclCreateScalar": self._create_scalar,
            "DestroyDescription": lambda kind, handle: (
                self._resources.release(kind, handle) if handle else None
            ),
            "PlanOperator": self._plan,
            "WorkspaceSize": lambda executor: self._executors[executor].plan.workspace_bytes,
            "RunOperator": self._run,
        }

    def _create_tensor(
        self,
        shape: tuple[int, ...],
        code: int,
        strides: tuple[int, ...],
        offset: int,
        storage: tuple[int, ...],
        address: int,
    ) -> int:
        if (dtype := numpy_type(code)) not in NAMES:
            raise InputError(f"aicprof has no single operator on {dtype}")
        if min((*shape, *strides, offset)) < 0:
            raise KernelError("a size, a stride or the offset is negative: give none below 0")
        start = address + offset * dtype.itemsize
        view = View.packed(self._memory.tensor(start, dtype), shape)
        view = view._replace(strides=strides or view.strides)
        if storage and offset + view.reach > math.prod(storage):
            raise KernelError(
                f"the shape {[*shape]} with strides {[*view.strides]} and offset {offset} reaches element "
                f"{offset + view.reach - 1}, and the storage {[*storage]} has {math.prod(storage)}: "
                "correct the strides"
            )
        size_bytes = max(offset + view.reach, math.prod(storage) if storage else 0) * dtype.itemsize
        self._memory.check_access(address, size_bytes, size_bytes)
        self._tensors[handle := next(self._handles)] = _Tensor(view, address)
        self._resources.make("tensor", handle, ("device memory", self._memory.start_of(address)))
        return handle

    def _create_scalar(self, code: int, bits: int) -> int:
        value = np.array([bits], np.uint64).view(numpy_type(code))[0]
        self._scalars[handle := next(self._handles)] = float(value)
        self._resources.make("scalar", handle)
        return handle

    def _plan(self, name: str, *handles: int) -> int:
        arguments: list[View | float] = []
        for each in handles:
            self._resources.require("scalar" if each in self._scalars else "tensor", each)
            arguments.append(self._scalars[each] if each in self._scalars else self._tensors[each].view)
        tensors = [each for each in handles if each in self._tensors]
        self._executors[handle := next(self._handles)] = _Executor(name, _PLANNERS[name](*arguments), tensors)
        self._recorder.host.log(f"{name}GetWorkspaceSize")
        return handle

    def _run(self, name: str, workspace: int, size_bytes: int, handle: int, stream: int) -> None:
        if (executor := self._executors.pop(handle, None)) is None or executor.name != name:
            raise KernelError(f"an executor serves one call: take a new one from {name}GetWorkspaceSize")
        if (needed := executor.plan.workspace_bytes) > (size_bytes if workspace else 0):
            raise KernelError(
                f"this needs a workspace of {needed} B: allocate what {name}GetWorkspaceSize gave"
            )
        for each in executor.tensors:
            self._memory.check_access(self._tensors[each].address, 0, 0)
        if needed:
            self._memory.check_access(workspace, needed, needed)
        recorder = self._recorder
        recorder.host.stream(stream)
        recorder.note(single_operators.NOTE)
        for step in executor.plan.steps(self._memory.tensor(workspace, uint8) if needed else None):
            self._launching(partial(self._record, step, name))
            recorder.queue_launch(name, stream)

    def _record(self, step: OperatorLaunch, call: str) -> None:
        recorder, mix = self._recorder, (1, 0) if step.kind is CoreKind.CUBE else (0, 1)
        name = step.name if call.endswith(step.name) else f"{call}_{step.name}"
        blocks = step.kernel.blocks(recorder.chip.core_count(step.kind))
        record_launch(recorder, name, recorder.locate(), blocks, mix, lambda _: step.kernel())
