"""The element-wise tasks of a language model's training step on a 910B4, as a check on the model.

The vendor's kernels are not ours to run, so one plain double-buffered kernel stands in for them all,
with each task's own types, size and number of cores.
"""

import csv
from collections import defaultdict
from math import prod
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.model.hardware import ceil_div

TABLE = "llm-step/rank_0_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"
TILE = 4096
_TYPES: dict[str, np.dtype[Any]] = {
    "FLOAT": ac.float32,
    "DT_BF16": ac.bfloat16,
    "INT32": ac.int32,
    "INT64": ac.int64,
}
_ARITHMETIC = {
    "Add": (ac.add, ac.adds),
    "Sub": (ac.sub, ac.adds),
    "Mul": (ac.mul, ac.muls),
    "Muls": (ac.mul, ac.muls),
}
_FILLS = ("ZerosLike", "OnesLike")
OPS = (*_ARITHMETIC, *_FILLS, "Cast", "TensorMove")


class Task(NamedTuple):
    """`inputs` are the types of those that are as large as the output; any other is a scalar."""

    op: str
    elements: int
    inputs: tuple[str, ...]
    output: str
    in_place: bool
    blocks: int

    def simulate(self) -> float:
        inputs = [np.zeros(self.elements, _TYPES[each]) for each in self.inputs]
        output = inputs[0] if self.in_place else np.zeros(self.elements, _TYPES[self.output])
        profile = aicprof.run(
            lambda: elementwise[self.blocks](self.op, inputs, output),
            chip="910b4",
            level="task",
            l2="dirty",
            data=False,
        )
        return aicprof.analyze(profile).duration_us or 0


class Measured(NamedTuple):
    launches: int
    median_us: float


def measured_tasks(corpus: Path) -> dict[Task, Measured]:
    """Those that broadcast, or do int64 arithmetic, are left out."""
    durations = defaultdict(list)
    for row in csv.DictReader((corpus / TABLE).read_text(encoding="utf-8").splitlines()):
        if (op := row["Type"]) not in OPS or row["Accelerator Core"] != "AI_VECTOR_CORE":
            continue
        (elements,), sizes = _sizes(row["Output Shapes"]), _sizes(row["Input Shapes"])
        output, types = row["Output Data Types"], row["Input Data Types"].split(";")
        if set(sizes) - {1, elements} or (op in _ARITHMETIC and output == "INT64"):
            continue
        inputs = tuple(
            each for each, size in zip(types, sizes, strict=True) if size == elements and op not in _FILLS
        )
        in_place = op in _ARITHMETIC and "Inplace" in row["Name"]
        durations[Task(op, elements, inputs, output, in_place, int(row["Block Dim"]))].append(
            float(row["Duration(us)"])
        )
    return {task: Measured(len(times), median(times)) for task, times in sorted(durations.items())}


def _sizes(shapes: str) -> list[int]:
    return [prod(int(side) for side in shape.split(",") if side) for shape in shapes.strip('"').split(";")]


@ac.kernel
def elementwise(op: str, inputs: list[ac.GlobalTensor], output: ac.GlobalTensor) -> None:
    pipe, tile = ac.TPipe(), min(TILE, ceil_div(output.size, ac.get_block_num()))
    sources = [pipe.queue(ac.VECIN, 2, tile, each.dtype) for each in inputs]
    results = pipe.queue(ac.VECOUT, 2, tile, output.dtype)
    floats = [pipe.buffer(ac.VECCALC, tile, ac.float32) for _ in inputs]
    for offset in range(ac.get_block_idx() * tile, output.size, ac.get_block_num() * tile):
        count = min(tile, output.size - offset)
        for queue, tensor in zip(sources, inputs, strict=True):
            local = queue.alloc()
            ac.data_copy_pad(local, tensor[offset:], count)
            queue.enque(local)
        operands, result = [queue.deque() for queue in sources], results.alloc()
        _compute(op, result, operands, floats, count)
        results.enque(result)
        for queue, local in zip(sources, operands, strict=True):
            queue.free(local)
        ac.data_copy_pad(output[offset:], results.deque(), count)
        results.free(result)


def _compute(
    op: str, result: ac.LocalTensor, operands: list[ac.LocalTensor], floats: list[ac.LocalTensor], count: int
) -> None:
    if op in _FILLS:
        ac.duplicate(result, 0, count)
    elif op == "Cast":
        ac.cast(result, operands[0], ac.RoundMode.CAST_RINT, count)
    elif op == "TensorMove":
        ac.copy(result, operands[0], count)
    else:  # the chip has no bfloat16 arithmetic
        wide = [
            spare if each.dtype == ac.bfloat16 else each for each, spare in zip(operands, floats, strict=True)
        ]
        for into, outof in zip(wide, operands, strict=True):
            if into is not outof:
                ac.cast(into, outof, ac.RoundMode.CAST_NONE, count)
        target = floats[0] if result.dtype == ac.bfloat16 else result
        with_tensor, with_scalar = _ARITHMETIC[op]
        if len(wide) == 2:
            with_tensor(target, wide[0], wide[1], count)
        else:
            with_scalar(target, wide[0], 2, count)
        if target is not result:
            ac.cast(result, target, ac.RoundMode.CAST_RINT, count)
