"""What one instruction costs its pipe, apart from waiting for the memory that all cores share.

A pipe takes its next instruction before the result of the last one is there. So instructions that follow
each other overlap their latency, and only one that is waited for pays it.
"""

from typing import NamedTuple

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Program
from aicprof.profiler.timing.banks import Lost, banked_operands, lost_cycles


class Cost(NamedTuple):
    cycles: float = 0  # until the pipe can start its next instruction
    latency: float = 0  # the cycles from then until the result is there
    gm_bytes: int = 0  # moved to or from global memory
    lost: Lost = Lost()  # the part of `cycles` that bank conflicts add


def cost_of(chip: Chip, program: Program, form: Form) -> Cost:
    """The cost of a form that is work. A pipe that a what-if makes faster keeps its latency."""
    match form.kind:
        case Kind.SCALAR:
            cost = _element_access_cost(chip, program, form)
        case Kind.VECTOR:
            cost = _vector_cost(chip, program, form)
        case Kind.CUBE:
            cost = _cube_cost(chip, form)
        case _:
            cost = _copy_cost(chip, program, form)
    speed = chip.speed(form.pipe)
    lost = Lost(*(cycles / speed for cycles in cost.lost))
    return cost._replace(cycles=cost.cycles / speed, lost=lost)


def _element_access_cost(chip: Chip, program: Program, form: Form) -> Cost:
    """The cost of a run of `GetValue` and `SetValue`."""
    scalar = chip.scalar
    if not program.counts_work:  # the loop around the accesses was not counted, so this figure includes it
        access_cycles = form.elements * scalar.access_cycles
    else:
        rates = scalar.operation_cycles
        reads = form.elements - form.writes
        turnarounds = min(reads, form.writes)  # a run does not keep its order; in a loop, the two take turns
        access_cycles = reads * rates.read + form.writes * rates.write + turnarounds * rates.turnaround
    miss_cycles = form.misses * chip.cycles(scalar.cache_miss_ns)
    return Cost(access_cycles + miss_cycles, gm_bytes=form.misses * scalar.cache_line_bytes)


def _vector_cost(chip: Chip, program: Program, form: Form) -> Cost:
    lost = lost_cycles(chip, form, banked_operands(program, form))
    without_conflicts = max(form.repeats * chip.repeat_cycles(form), chip.vector.min_cycles)
    mask_cycles = form.likely_mask_writes * chip.vector.mask_cycles
    return Cost(mask_cycles + without_conflicts + sum(lost), chip.vector.latency_cycles, lost=lost)


def _cube_cost(chip: Chip, form: Form) -> Cost:
    fractal_cycles = form.repeats * chip.repeat_cycles(form)
    return Cost(fractal_cycles + chip.cube.setup_cycles, chip.cube.latency_cycles)


def _copy_cost(chip: Chip, program: Program, form: Form) -> Cost:
    """The bytes of a copy to or from global memory are timed later, when `GlobalMemory` serves it."""
    path = chip.paths[form.path]
    gm_bytes = sum(operand.total_bytes for operand in program.global_operands(form))
    local_cycles = 0 if gm_bytes else form.operands[0].total_bytes / path.bytes_per_cycle
    return Cost(path.issue_cycles + local_cycles, chip.cycles(path.latency_ns), gm_bytes)
