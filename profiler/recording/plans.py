"""What is worked out once for a call, and used again each time that the kernel makes it.

Kernels are loops, so most calls repeat an earlier one. An operation is therefore a *planner*: a function that
checks its arguments and returns a `Plan`. A core turns that into a `Prepared`, and keeps it for the call's
site and arguments. Every later pass, in every block of the launch, only looks it up.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import Form, Operand
from aicprof.profiler.recording.flows import Flow
from aicprof.profiler.recording.slots import Slot


class Plan(NamedTuple):
    """The form of an instruction, and the function that computes its result.

    `compute` takes what varies between passes: the global offset, or else the call's scalar. `flows` say
    which elements of the sources reach which of the result. If that depends on data, the plan has no flows,
    and `compute` carries the shadows itself. A plan that `only_moves` copies the rows of its second operand
    to those of its first, bit for bit.
    """

    form: Form
    compute: Callable[[Any], None] | None = None
    flows: Sequence[Flow] = ()
    only_moves: bool = False


class Move(NamedTuple):
    """Rows that go as they are between global memory and UB, where they start at `address`."""

    address: int
    stride: int


class Skip(NamedTuple):
    """How a run without data marks the result of an instruction that it skips (steering.py).

    With a `mark` of 0, it is skipped if the core's mark at `probe` is not 0, and passes that on. `spans` are
    the start and the size of each result among the core's marks. A result in global memory is marked too.
    """

    mark: int
    probe: int
    spans: tuple[tuple[int, int], ...]


class Prepared(Struct, frozen=True):
    """A plan, bound to the memories of one core."""

    form: int  # its index among the recorder's forms
    compute: Callable[[Any], None] | None
    carry: Callable[[Any, int], None] | None  # updates the shadows, given the scalar and the global offset
    slots: tuple[Slot, ...]  # the local slots that it reads or writes
    gm: Operand | None  # its operand in global memory
    hazards: tuple[Hazard, ...]  # those that the planner reported, which count again on each pass
    usual_act: Move | Skip | None  # what `compute` and `carry` most often come to, for a front end's own use
