"""Tensors as a command line gives them."""

import re
import zlib
from pathlib import Path

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.recording.dtypes import Array

_SPELLINGS = {"half": "float16", "fp16": "float16", "float": "float32", "fp32": "float32", "bf16": "bfloat16"}
_SPEC = re.compile(r"(\w+):([\dx×]*)(?::([-+\d.e]+?)\.\.([-+\d.e]+))?")


def shape_of(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"(\d+([x×,]\d+)*)?", text):
        raise InputError(f"{text} is not a shape: write it as 64x1024")
    return tuple(map(int, re.findall(r"\d+", text)))


def tensor_of(name: str, text: str) -> Array:
    """`FILE.npy`, or `TYPE:SHAPE[:LOW..HIGH]` for random values that depend only on the name and that."""
    if text.endswith(".npy"):
        try:
            return np.asarray(np.load(Path(text)))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"{text} cannot be read ({error}): give an array that numpy.save wrote"
            ) from error
    try:
        if (spec := _SPEC.fullmatch(text)) is None:
            raise ValueError("it is neither TYPE:SHAPE nor a .npy file")
        dtype, shape = np.dtype(_SPELLINGS.get(spec[1], spec[1])), shape_of(spec[2])
        random, is_whole = np.random.default_rng(zlib.crc32(name.encode())), dtype.kind in "iub"
        low, high = (
            (float(spec[3]), float(spec[4]))
            if spec[3]
            else (0, 1 if dtype.kind == "b" else 9)
            if is_whole
            else (-1, 1)
        )
        values = (
            random.integers(int(low), int(high), shape, endpoint=True)
            if is_whole
            else random.uniform(low, high, shape)
        )
        return np.asarray(values).astype(dtype)
    except (TypeError, ValueError, MemoryError) as error:
        raise InputError(
            f"--input {name}={text} is not a tensor ({error}): write {name}=float16:64x1024, "
            f"or {name}=FILE.npy"
        ) from error
