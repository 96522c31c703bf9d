"""What several rules ask about a Triton kernel."""

import numpy as np

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.kernels.triton_source import TensorOperation, Work
from aicprof.analyzers.kernels.triton_values import Trait
from aicprof.profiler.base.location import Location
from aicprof.profiler.model.triton_call import TritonCall

IRREGULAR_ADDRESS = Trait.LOADED | Trait.DIVIDED
IRREGULAR_MASK = IRREGULAR_ADDRESS | Trait.UNORDERED
LARGEST_ELEMENT_BYTES = 8
_MANY = 16  # accesses in a row; the scalar unit always writes the first 8 elements of a tl.arange


def call_of(kernel: Kernel) -> TritonCall:
    assert kernel.triton is not None
    return kernel.triton


def cores_of(kernel: Kernel) -> int:
    """How many of its programs the chip runs at once."""
    assert kernel.profile.chip is not None
    return kernel.profile.chip.core_count(min(block.kind for block in kernel.blocks))


def trips_of(kernel: Kernel) -> int:
    """How often one program runs its most frequent load or store."""
    return max(kernel.trips_by_line.values(), default=0)


def element_lines(kernel: Kernel) -> dict[Location, TensorOperation]:
    """The lines whose tensors the compiler takes element by element, each with the likely operation."""
    program = kernel.profile.program
    assert program is not None
    works = {index for code in kernel.codes for index in np.unique(code.works.values).tolist()}
    in_a_row = {
        line.location for index in works for line in program.works[index] if line.load + line.store >= _MANY
    }
    copied = {
        form.location
        for form, _, size_bytes in kernel.gm_copies()
        if size_bytes <= LARGEST_ELEMENT_BYTES and kernel.trips_by_line[form.location] >= _MANY
    }
    found = {}
    for line in sorted(in_a_row | copied):
        operations = kernel.triton_source.operations.get(line, [])
        accesses = [operation for operation in operations if operation.work is Work.ACCESS]
        others = [operation for operation in operations if operation.work is not Work.ACCESS]
        if accesses and (line in copied or any(map(_is_irregular, accesses)) or not others):
            found[line] = max(accesses, key=_is_irregular)
        elif others and line in in_a_row:
            found[line] = min(others, key=lambda operation: operation.work.value)
    return found


def _is_irregular(access: TensorOperation) -> bool:
    return bool(access.operand.traits & IRREGULAR_ADDRESS or access.mask.traits & IRREGULAR_MASK)
