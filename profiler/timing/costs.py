"""What one instruction costs its pipe, apart from waiting for the memory that all cores share."""

from typing import NamedTuple

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Form, Program
from aicprof.profiler.timing.banks import Lost, banked_operands, lost_cycles


class Cost(NamedTuple):
    """The pipe can start its next instruction after `cycles`; the result is there `latency` later.

    So instructions that follow each other overlap their latency, and one that is waited for pays it.
    """

    cycles: float = 0
    latency: float = 0
    gm_bytes: int = 0
    lost: Lost = Lost()


def cost_of(chip: Chip, program: Program, form: Form) -> Cost:
    """A faster pipe has a higher throughput. Its latency stays."""
    cost, speed = _rated(chip, program, form), chip.speed(form.pipe)
    return cost._replace(cycles=cost.cycles / speed, lost=Lost(*(each / speed for each in cost.lost)))


def _rated(chip: Chip, program: Program, form: Form) -> Cost:
    gm_bytes = sum(operand.total_bytes for operand in program.global_operands(form))
    match form.kind:
        case Kind.SCALAR:
            misses = form.misses * chip.cycles(chip.scalar.cache_miss_ns)
            fetched = form.misses * chip.scalar.cache_line_bytes
            each, reads = chip.scalar.operation_cycles, form.elements - form.writes
            # A run does not keep its order. In a loop, reads and writes take turns.
            counted = reads * each.read + form.writes * each.write + min(reads, form.writes) * each.turnaround
            cycles = form.elements * chip.scalar.access_cycles if program.work_done is None else counted
            return Cost(cycles + misses, gm_bytes=fetched)
        case Kind.VECTOR:
            lost = lost_cycles(chip, form, banked_operands(program, form))
            free = form.repeats * chip.repeat_cycles(form)
            return Cost(max(free, chip.vector.min_cycles) + sum(lost), chip.vector.latency_cycles, lost=lost)
        case Kind.CUBE:
            fractals = form.repeats * chip.repeat_cycles(form)
            return Cost(fractals + chip.cube.setup_cycles, chip.cube.latency_cycles)
        case _:
            path = chip.paths[form.path]
            # The bytes of a copy to or from global memory are timed when it is served.
            local_cycles = 0 if gm_bytes else form.operands[0].total_bytes / path.bytes_per_cycle
            return Cost(path.issue_cycles + local_cycles, chip.cycles(path.latency_ns), gm_bytes)
