"""Arrays of other libraries. numpy's `from_dlpack` has no bfloat16, and may give a read-only view."""

import ctypes
from typing import Any

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.recording.dtypes import Array, DType

# The codes of dlpack.h.
_CPU = 1
_BOOL = 6
_TYPE_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}

_pointer_in_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """The `DLTensor` of dlpack.h. Its strides are in elements."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


class _BorrowedMemory:
    """Keeps the capsule, and so the memory, alive for as long as an array uses it."""

    def __init__(self, capsule: object, tensor: _Tensor, element_bytes: int) -> None:
        self._capsule = capsule
        strides_bytes = None
        if tensor.strides:
            strides_bytes = tuple(element_bytes * stride for stride in tensor.strides[: tensor.rank])
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data + tensor.offset, False),
            "typestr": f"|V{element_bytes}",
            "shape": tuple(tensor.shape[: tensor.rank]),
            "strides": strides_bytes,
        }


def from_dlpack(name: str, given: Any) -> Array:
    """A numpy array that shares the memory of `given`, and can be written."""
    try:
        capsule = given.__dlpack__()
        tensor = _Tensor.from_address(_pointer_in_capsule(capsule, b"dltensor"))
        if tensor.device != _CPU:
            raise _unreadable(name, Message("it is not in the CPU's memory"))
        dtype = _numpy_type(tensor)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise _unreadable(name, verbatim(error)) from error
    if not tensor.data:
        return np.zeros(tensor.shape[: tensor.rank], dtype)
    return np.asarray(_BorrowedMemory(capsule, tensor, dtype.itemsize)).view(dtype)


def _numpy_type(tensor: _Tensor) -> DType:
    if tensor.type_code == _BOOL:
        return np.dtype("bool")
    return np.dtype(f"{_TYPE_FAMILIES.get(tensor.type_code, 'unknown')}{tensor.bits}")


def _unreadable(name: str, reason: Message) -> InputError:
    return InputError(Message("{name} cannot be read through DLPack: {reason}", name=name, reason=reason))
