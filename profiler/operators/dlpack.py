"""Arrays of other libraries. numpy's `from_dlpack` has no bfloat16, and may give a read-only view."""

import ctypes
from typing import Any

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.recording.dtypes import Array

_CPU, _KINDS = 1, {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        *((name, ctypes.c_int32) for name in ("device", "device_id", "rank")),
        *((name, ctypes.c_uint8) for name in ("kind", "bits")),
        ("lanes", ctypes.c_uint16),
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("shape", "strides")),
        ("offset", ctypes.c_uint64),
    )


class _Lent:
    """It keeps the capsule, and so the memory, alive for as long as an array uses it."""

    def __init__(self, capsule: object, tensor: _Tensor, size: int) -> None:
        self._capsule = capsule
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data + tensor.offset, False),
            "typestr": f"|V{size}",
            "shape": tuple(tensor.shape[: tensor.rank]),
            "strides": tuple(size * each for each in tensor.strides[: tensor.rank])
            if tensor.strides
            else None,
        }


def from_dlpack(name: str, given: Any) -> Array:
    try:
        capsule = given.__dlpack__()
        tensor = _Tensor.from_address(_pointer_in(capsule, b"dltensor"))
        if tensor.device != _CPU:
            raise ValueError("it is not in the CPU's memory")
        dtype = np.dtype("bool" if tensor.kind == 6 else f"{_KINDS.get(tensor.kind, 'unknown')}{tensor.bits}")
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be read through DLPack: {error}") from error
    if not tensor.data:
        return np.zeros(tensor.shape[: tensor.rank], dtype)
    return np.asarray(_Lent(capsule, tensor, dtype.itemsize)).view(dtype)
