"""Tensors as a command line or a Python program gives them."""

import json
import re
import zlib
from pathlib import Path

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.operators.interface.dlpack import from_dlpack
from aicprof.profiler.recording.dtypes import Array, DType

_SPELLINGS = {"half": "float16", "fp16": "float16", "float": "float32", "fp32": "float32", "bf16": "bfloat16"}
_LISTED_TENSOR = re.compile(r"(?P<type>\w+):(?P<values>\[.*\])")
_RANDOM_TENSOR = re.compile(
    r"(?P<type>\w+):(?P<shape>[\dx×]*)(?::(?P<low>[-+\d.e]+?)\.\.(?P<high>[-+\d.e]+))?"
)


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"(\d+([x×,]\d+)*)?", text):
        raise InputError(Message("{text} is not a shape: write it as 64x1024", text=text))
    return tuple(map(int, re.findall(r"\d+", text)))


def type_named(name: str) -> DType:
    try:
        return np.dtype(_SPELLINGS.get(name, name))
    except TypeError as error:
        raise InputError(
            Message("{name} is not a type: write one such as float16, bfloat16 or int32", name=name)
        ) from error


def as_array(name: str, given: object) -> Array:
    """`given` as a numpy array, which shares its memory if it has any."""
    if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
        return from_dlpack(name, given)
    array = np.asarray(given)
    if not array.dtype.isnative:
        raise InputError(
            Message(
                "{name} is big-endian, and the chip is not: give {name}.astype('{type}')",
                name=name,
                type=array.dtype.name,
            )
        )
    return array


def tensor_of(name: str, text: str, index: int = 0) -> Array:
    """The tensor for `FILE.npy`, `TYPE:[VALUES]`, or `TYPE:SHAPE[:LOW..HIGH]`.

    The last form gives random values, whose seed follows from `name` and the tensor's `index` in its list.
    """
    if text.lower().endswith(".npy"):
        return _saved_array(Path(text))
    try:
        if match := _LISTED_TENSOR.fullmatch(text):
            return np.array(json.loads(match["values"]), type_named(match["type"]))
        if match := _RANDOM_TENSOR.fullmatch(text):
            return _random_tensor(match, seed=zlib.crc32(name.encode()) + index)
    except (TypeError, ValueError, MemoryError, OverflowError) as error:
        raise _not_a_tensor(name, text, verbatim(error)) from error
    raise _not_a_tensor(name, text, Message("it is neither TYPE:SHAPE nor a .npy file"))


def tensor_text(array: Array) -> str:
    """The array's type and shape, as `TYPE:SHAPE`."""
    return f"{array.dtype}:{'x'.join(map(str, array.shape))}"


def _saved_array(path: Path) -> Array:
    """The array of a .npy file, as a chip holds it: row by row, and with the low byte first."""
    try:
        with path.open("rb") as file:
            array: Array = np.lib.format.read_array(file)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            Message(
                "{path} cannot be read ({reason}): give an array that numpy.save wrote",
                path=path,
                reason=error,
            )
        ) from error
    if array.dtype == "V2":  # numpy saves bfloat16 as two plain bytes
        array = array.view(type_named("bfloat16"))
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def _random_tensor(match: re.Match[str], seed: int) -> Array:
    dtype, shape = type_named(match["type"]), parse_shape(match["shape"])
    is_whole = dtype.kind in "iub" or dtype.name == "int4"
    if match["low"]:
        low, high = float(match["low"]), float(match["high"])
    elif is_whole:
        low, high = 0, {"bool": 1, "int4": 7}.get(dtype.name, 9)
    else:
        low, high = -1, 1
    random = np.random.default_rng(seed)
    if is_whole:
        return np.asarray(random.integers(int(low), int(high), shape, endpoint=True)).astype(dtype)
    return np.asarray(random.uniform(low, high, shape)).astype(dtype)


def _not_a_tensor(name: str, text: str, reason: Message) -> InputError:
    return InputError(
        Message(
            "{name}={text} is not a tensor ({reason}): write it as float16:64x1024, or give a .npy file",
            name=name,
            text=text,
            reason=reason,
        )
    )
