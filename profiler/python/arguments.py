"""Turns the numpy arrays of a launch into global tensors on the same memory."""

import copy
from typing import Any

import numpy as np

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.python.host_calls import Memory
from aicprof.profiler.recording.dtypes import Array, element_type
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.tensors import GlobalArray, GlobalTensor


def own_copy(value: Any) -> Any:
    """The argument with its tensors copied. Each block needs its own, as a cache hint changes a tensor."""
    if type(value) in (list, tuple):
        return type(value)(map(own_copy, value))
    return copy.copy(value) if isinstance(value, GlobalTensor) else value


def on_device(recorder: Recorder, name: str, value: Any) -> Any:
    """The argument as a kernel sees it: each array or device memory in it becomes a `GlobalTensor`."""
    if type(value) in (list, tuple):
        return type(value)(on_device(recorder, f"{name}[{index}]", item) for index, item in enumerate(value))
    if isinstance(value, Memory):
        value = value.on_device()
    if not isinstance(value, np.ndarray):
        return value
    if not value.flags.c_contiguous:
        raise KernelError(Message("{name} is not contiguous: pass np.ascontiguousarray({name})", name=name))
    # Views of one array are parts of one allocation.
    whole: Array = value.base if isinstance(value.base, np.ndarray) and value.base.flags.forc else value
    data = whole.reshape(-1, order="A").view(np.uint8)
    data.flags.writeable &= value.flags.writeable
    array = GlobalArray(name, recorder.allocation(verbatim(name), whole), data)
    recorder.outputs.viewed_as(array.buffer_id, value.dtype)
    offset_bytes = value.ctypes.data - whole.ctypes.data
    return GlobalTensor(array, offset_bytes, value.nbytes, element_type(value.dtype))
