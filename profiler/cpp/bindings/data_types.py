"""The numbers by which CANN's host calls name element types, with each one's name in a kernel."""

from typing import NamedTuple

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.recording.dtypes import DType, bfloat16


class _DataType(NamedTuple):
    dtype: DType
    in_kernel: str


_TYPES = {
    code: _DataType(np.dtype(dtype), name)
    for code, dtype, name in (
        (0, "float32", "float"),
        (1, "float16", "half"),
        (2, "int8", "int8_t"),
        (3, "int32", "int32_t"),
        (4, "uint8", "uint8_t"),
        (6, "int16", "int16_t"),
        (7, "uint16", "uint16_t"),
        (8, "uint32", "uint32_t"),
        (9, "int64", "int64_t"),
        (10, "uint64", "uint64_t"),
        (11, "float64", "double"),
        (12, "bool", "bool"),
        (16, "complex64", "int64_t"),
        (27, bfloat16.name, "bfloat16_t"),
        (29, "int4", "int4b_t"),
    )
}


def numpy_type(code: int) -> DType:
    return _data_type(code).dtype


def kernel_type(code: int) -> str:
    return _data_type(code).in_kernel


def is_known(code: int) -> bool:
    return code in _TYPES


def code_of(dtype: DType) -> int | None:
    return next((code for code, known in _TYPES.items() if known.dtype == dtype), None)


def code_named(name: str) -> int | None:
    """`name` is numpy's, or that in a kernel."""
    return next((code for code, known in _TYPES.items() if name in (known.dtype.name, known.in_kernel)), None)


def _data_type(code: int) -> _DataType:
    if code not in _TYPES:
        raise InputError(Message("aicprof does not have the data type numbered {code}", code=code))
    return _TYPES[code]
