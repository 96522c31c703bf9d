"""`DumpTensor`, which prints among the program's own output."""

import math
from collections.abc import Sequence

from aicprof.profiler.base.language import Language, speaking, translated
from aicprof.profiler.base.messages import Message, verbatim
from aicprof.profiler.model.hardware import Memory
from aicprof.profiler.recording.core import current_core
from aicprof.profiler.recording.tensors import GlobalTensor, LocalTensor

_MOST_KIB = 30  # of one call, from the reference's page
_MEMORIES = (Memory.UB, Memory.L1, Memory.L0C)
_MISSING = "-"  # an element that the shape has, and the count leaves out


def dump_tensor(
    language: Language, tensor: LocalTensor | GlobalTensor, number: int, count: int, shape: Sequence[int]
) -> None:
    """It is given the language, as a block may run on a thread of its own. `shape` may be empty."""
    core, size_bytes = current_core(), count * tensor.dtype.itemsize
    if size_bytes > _MOST_KIB * 1024 or (isinstance(tensor, LocalTensor) and tensor.memory not in _MEMORIES):
        message = Message(
            "On the chip this prints nothing. It takes at most {most} KiB, of UB, L1, L0C or global memory.",
            most=_MOST_KIB,
        )
        core.report("discouraged", message, Message("Print less, or copy it there first."), "DumpTensor")
    data = tensor.data if isinstance(tensor, LocalTensor) else tensor.array.data[tensor.offset :]
    values = [*map(str, data[: min(count, tensor.size) * tensor.dtype.itemsize].view(tensor.dtype))]
    line = Message(
        "DumpTensor {number} in block {block}: [{values}]",
        number=number,
        block=core.block_index,
        values=verbatim(_rows(values, shape)) if core.recorder.computes else Message("not computed"),
    )
    with speaking(language):
        print(translated(line), flush=True)


def _rows(values: list[str], shape: Sequence[int]) -> str:
    """The values without their outermost brackets."""
    if not shape:
        return ", ".join(values)
    size, *inner = shape
    if not inner:
        return ", ".join((values + [_MISSING] * size)[:size])
    step = math.prod(inner)
    return ",\n".join(f"[{_rows(values[row * step : (row + 1) * step], inner)}]" for row in range(size))
