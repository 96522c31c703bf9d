"""The least time that a kernel's work could take on its chip, and its place under the roofs."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.meter import ratio_name
from aicprof.analyzers.quantities import largest_first
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import COMPUTE_PIPES, COPY_PIPES, CoreKind, Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.model.program import Form, Program

COMPUTE_TARGET, PARALLELISM_TARGET = 0.85, 2.5  # as tuning guides for Ascend C commonly set them
_OPERATIONS_PER_ELEMENT = {Pipe.V: 1, Pipe.M: 2}


class Floor(NamedTuple):
    """`roofs_us` is the time that each roof alone needs, with all cores at work and no lane or bank wasted.

    `floor_us` is the longest of them, plus the start of a task. An operation is an element of a Vector
    instruction, or a multiply or an add in the Cube; `peak_ops_per_us` is the roof for this mix of them.
    """

    floor_us: float
    bound: str  # the name of the roof that takes longest
    roofs_us: dict[str, float]
    start_us: float
    operations: float
    gm_bytes: float
    intensity: float | None
    peak_ops_per_us: float | None


class Target(NamedTuple):
    """`reachable` is what perfect overlap would give."""

    metric: str
    value: float
    target: float
    reachable: float


def floor_of(kernel: Kernel, own_cores: bool = False) -> Floor | None:
    """None without a program and a chip. With `own_cores`, only as many cores work as it launches now."""
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return None
    cores = {kind: _cores_launched(kernel, kind) if own_cores else chip.core_count(kind) for kind in CoreKind}
    kinds = {block.kind for block in kernel.blocks}
    cycles = defaultdict[tuple[Pipe, CoreKind], float](float)
    operations = gm_bytes = 0.0
    for form, count in kernel.counts.items():
        if form.role is not Role.WORK or form.pipe is None or form.pipe is Pipe.S:
            continue
        kind = kernel.blocks[0].kind if len(kinds) == 1 else _core_kind_of(program, form)
        moved_bytes = sum(operand.total_bytes for operand in program.global_operands(form))
        least_cycles = _least_cycles(chip, form, moved_bytes) / chip.speed(form.pipe) / cores[kind]
        cycles[form.pipe, chip.core_kind(kind)] += count * least_cycles
        operations += count * form.elements * _OPERATIONS_PER_ELEMENT.get(form.pipe, 0)
        gm_bytes += count * moved_bytes

    pipes_us = {key: own_cycles / chip.clock_mhz for key, own_cycles in cycles.items()}
    compute_us = max((time_us for (pipe, _), time_us in pipes_us.items() if pipe in COMPUTE_PIPES), default=0)
    roofs_us: dict[str, float] = {
        Message("{pipe} of all {kind} cores", pipe=pipe.name, kind=kind.label): time_us
        for (pipe, kind), time_us in pipes_us.items()
    }
    roofs_us["L2"] = gm_bytes / chip.l2.gb_s / 1000
    roofs_us["HBM"] = _compulsory_bytes(kernel, chip) / chip.hbm.reached_gb_s / 1000
    lowest_roof = max(roofs_us, key=roofs_us.__getitem__)
    start_us = len(kernel.launches) * (kernel.task.start_ns + kernel.task.prologue_ns) / 1000
    return Floor(
        floor_us=roofs_us[lowest_roof] + start_us,
        bound=lowest_roof if roofs_us[lowest_roof] else Message("start-up"),
        roofs_us={name: time_us for name, time_us in largest_first(roofs_us).items() if time_us},
        start_us=start_us,
        operations=operations,
        gm_bytes=gm_bytes,
        intensity=operations / gm_bytes if gm_bytes else None,
        peak_ops_per_us=operations / compute_us if compute_us else None,
    )


def _cores_launched(kernel: Kernel, kind: CoreKind) -> int:
    """The most cores of this kind in any of its launches, and at least 1."""
    counters = kernel.counters
    return int(np.bincount(counters.launch[counters.kind == kind]).max(initial=1))


def _core_kind_of(program: Program, form: Form) -> CoreKind:
    """The kind of core that runs this form in a mixed kernel, as its local operands show."""
    buffers = (program.buffers[operand.buffer] for operand in form.operands)
    return min(buffer.memory.core_kind for buffer in buffers if buffer.kind != "global")


def targets_of(kernel: Kernel) -> list[Target]:
    """The targets for its main compute pipe and for its parallelism, where the counters show them."""
    now, limit, busiest = kernel.metrics["parallelism"], kernel.metrics["parallelism_limit"], kernel.busiest
    if now is None or limit is None or busiest is None:
        return []
    names = (
        ratio_name(CoreKind.CUBE, Pipe.M),
        ratio_name(CoreKind.VECTOR, Pipe.V),
        ratio_name(CoreKind.CUBE, Pipe.V),
    )
    compute = [
        Target(name, value, COMPUTE_TARGET, value / busiest.ratio)
        for name in names
        if (value := kernel.metrics[name])
    ]
    return [*compute[:1], Target("parallelism", now, PARALLELISM_TARGET, limit)]


def _least_cycles(chip: Chip, form: Form, gm_bytes: int) -> float:
    if form.pipe in COPY_PIPES:
        return (gm_bytes or form.operands[0].total_bytes) / chip.paths[form.path].bytes_per_cycle
    repeats = min(form.repeats, form.elements / form.lanes) if form.lanes else form.repeats
    return repeats * chip.repeat_cycles(form)


def _compulsory_bytes(kernel: Kernel, chip: Chip) -> float:
    """The bytes that must reach HBM. L2 can hold some data at the start, and some results at the end."""
    program, l2_bytes = kernel.profile.program, chip.l2.size_bytes
    assert program is not None
    tensors = kernel.traffic.values()
    read_bytes = sum(tensor.distinct_bytes for tensor in tensors if not tensor.written_bytes)
    written_bytes = sum(tensor.distinct_bytes for tensor in tensors if tensor.written_bytes)
    starts_empty = program.l2 != "warm" and kernel.launches[0] == 0
    cached_bytes = 0 if starts_empty else l2_bytes
    return float(max(0, read_bytes - cached_bytes) + max(0, written_bytes - l2_bytes))
