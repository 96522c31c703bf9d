"""What the scalar unit computes between two calls, counted in the compiled kernel."""

from msgspec import Struct

from aicprof.profiler.base.location import Location
from aicprof.profiler.model.table import Ints, Table

NOTABLE_OPERATIONS = 32  # less than this shows as a part of issue, with no line of its own


class LineWork(Struct, frozen=True, omit_defaults=True):
    """How many operations of each class one line of source does.

    `compare` counts comparisons of floats. Each stands for a branch on data, which must wait for the floats.
    `miss` counts accesses through a pointer that miss the scalar unit's cache.
    `library` is in cycles: what a call of the vendor's library computes is fitted, and not counted.
    `mask_writes` are calls that only set the mask of Vector instructions, or its mode.
    `code_size` is the number of operations in the code that ran, however often each of them ran.
    """

    location: Location
    callers: tuple[Location, ...] = ()
    integer: int = 0
    multiply: int = 0
    divide: int = 0
    float: int = 0
    compare: int = 0
    load: int = 0
    store: int = 0
    branch: int = 0
    miss: int = 0
    library: int = 0
    mask_writes: int = 0
    code_size: int = 0


CLASSES = ("integer", "multiply", "divide", "float", "compare", "load", "store", "branch")
ScalarWork = tuple[LineWork, ...]


def is_notable(work: ScalarWork) -> bool:
    """Whether the work is enough to be shown by itself in a timeline."""
    operations = sum(getattr(line, name) for line in work for name in CLASSES)
    return operations >= NOTABLE_OPERATIONS or any(line.miss or line.library for line in work)


class WorkDone(Table):
    """A piece of work, and the instruction that it comes before. An instruction may have several."""

    instruction: Ints
    work: Ints
