"""How an operator's tensors lie in global memory.

A plain layout is row by row. FRACTAL_NZ cuts a matrix into fractals of 16 rows by 32 bytes, and stores them
column by column. Two int4 elements share a byte, with the first in its low half.
"""

import math
from collections.abc import Sequence

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, listed
from aicprof.profiler.model.hardware import BLOCK_BYTES
from aicprof.profiler.recording.dtypes import Array, DType

Shape = tuple[int, ...]

# The codes of the vendor's ge::Format.
_PLAIN_LAYOUTS = {"ND": 2, "NCHW": 0, "NHWC": 1, "NCDHW": 30, "NDHWC": 27, "NCL": 47, "HWCN": 16}
_TILED_LAYOUTS = {"FRACTAL_NZ": 29, "NC1HWC0": 3, "NDC1HWC0": 32, "FRACTAL_Z": 4}
_LAYOUTS = _PLAIN_LAYOUTS | _TILED_LAYOUTS
LAYOUT_NAMES = {code: name for name, code in _LAYOUTS.items()}
PLAIN = tuple(_PLAIN_LAYOUTS.values())
ND, NZ = _LAYOUTS["ND"], _LAYOUTS["FRACTAL_NZ"]

WORD_BYTES = 8  # of an address or a size
_FRACTAL_ROWS = 16
_LOW_HALF = 0xF  # of a byte


def layout_named(name: str) -> int:
    """The code of a layout. Its name may be in any case, and NZ is short for FRACTAL_NZ."""
    if name.upper() == "NZ":
        return NZ
    if name.upper() not in _LAYOUTS:
        raise InputError(
            Message("there is no layout {name}: give one of {names}", name=name, names=listed(_LAYOUTS))
        )
    return _LAYOUTS[name.upper()]


def size_bytes(shape: Shape, dtype: DType) -> int:
    elements = math.prod(shape)
    if dtype.name == "int4":
        return (elements + 1) // 2
    return elements * dtype.itemsize


def storage_shape(shape: Shape, dtype: DType, layout: int) -> Shape:
    """A tensor's shape in memory. Only FRACTAL_NZ is converted: in another layout it is given as it lies."""
    if layout != NZ:
        return shape
    if len(shape) < 2:
        raise InputError(
            Message("a tensor in FRACTAL_NZ has at least two axes, and this one has {axes}", axes=len(shape))
        )
    *batch, rows, columns = shape
    width = 2 * BLOCK_BYTES if dtype.name == "int4" else BLOCK_BYTES // dtype.itemsize
    fractals_across, fractals_down = -(-columns // width), -(-rows // _FRACTAL_ROWS)
    return (*batch, fractals_across, fractals_down, _FRACTAL_ROWS, width)


def to_storage(array: Array, layout: int) -> bytes:
    """The bytes of a tensor in memory."""
    if layout == NZ:
        array = _to_fractals(array)
    if array.dtype.name == "int4":
        padding = np.zeros(array.size % 2, np.uint8)
        halves = np.append(array.astype(np.uint8) & _LOW_HALF, padding)
        array = halves[::2] | halves[1::2] << 4
    return array.tobytes()


def from_storage(data: Array, shape: Shape, dtype: DType, layout: int) -> Array:
    """The tensor whose bytes in memory are the first of `data`."""
    in_memory = storage_shape(shape, dtype, layout)
    data = data[: size_bytes(in_memory, dtype)]
    if dtype.name == "int4":
        halves = np.stack([data & _LOW_HALF, data >> 4], axis=-1).ravel()
        data = halves[: math.prod(in_memory)]
    array = data.view(dtype).reshape(in_memory)
    return _from_fractals(array, shape) if layout == NZ else array


def marks_by_element(byte_marks: Array, shape: Shape, dtype: DType, layout: int) -> Array:
    """The largest mark of each element's bytes. `byte_marks` has a number for each byte in memory."""
    in_memory = storage_shape(shape, dtype, layout)
    byte_marks = byte_marks[: size_bytes(in_memory, dtype)]
    if dtype.name == "int4":
        marks = byte_marks.repeat(2)[: math.prod(in_memory)]
    else:
        marks = byte_marks.reshape(-1, dtype.itemsize).max(axis=1)
    marks = marks.reshape(in_memory)
    return _from_fractals(marks, shape) if layout == NZ else marks


def list_header(shapes: Sequence[Shape]) -> bytes:
    """What comes before the addresses in a list of tensors: its own size, and then each tensor's shape.

    A shape starts with a word whose low half is its rank. The high half is the tensor's index, but for the
    first tensor, where it is the length of the list.
    """
    words: list[int] = []
    for index, shape in enumerate(shapes):
        high_half = len(shapes) if index == 0 else index
        words.append(high_half << 32 | len(shape))
        words += shape or (1,)
    header_bytes = WORD_BYTES * (1 + len(words))
    return np.array([header_bytes, *words], np.uint64).tobytes()


def _to_fractals(array: Array) -> Array:
    """The matrices in the order of FRACTAL_NZ, padded with zeros to whole fractals."""
    *batch, fractals_across, fractals_down, _, width = storage_shape(array.shape, array.dtype, NZ)
    *_, rows, columns = array.shape
    padded_rows = fractals_down * _FRACTAL_ROWS
    padded = np.zeros((*batch, padded_rows, fractals_across * width), array.dtype)
    padded[..., :rows, :columns] = array
    return padded.reshape(*batch, padded_rows, fractals_across, width).swapaxes(-2, -3)


def _from_fractals(fractals: Array, shape: Shape) -> Array:
    """The matrices row by row, without their padding."""
    *batch, fractals_across, fractals_down, _, width = fractals.shape
    *_, rows, columns = shape
    padded_rows = fractals_down * _FRACTAL_ROWS
    by_rows = fractals.reshape(*batch, fractals_across, padded_rows, width).swapaxes(-2, -3)
    padded = by_rows.reshape(*batch, padded_rows, fractals_across * width)
    return padded[..., :rows, :columns].copy()
