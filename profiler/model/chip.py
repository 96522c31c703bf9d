"""The figures of a chip: its sizes, rates and latencies.

A chip is data. Each class here is one table of a chip file, and each field one of its keys, so renaming a
field changes the file format. chips/910b1.toml gives every figure with its source. The rules that a family
of chips follows are not figures: they are its `Architecture`.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from aicprof.profiler.architectures.interface import Architecture
from aicprof.profiler.architectures.registry import architecture_numbered, architecture_of_old_file
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, from_file
from aicprof.profiler.model.hardware import MASK_WRITES_BY_COUNT, CoreKind, Memory, Pipe
from aicprof.profiler.model.kinds import Kind

if TYPE_CHECKING:  # it brings numpy, which `aicprof --help` does without
    from aicprof.profiler.model.program import Form, L2State

MODEL = 3  # the version of the timing model: raise it with every release that moves a simulated time

# The upper bounds keep out TOML's `inf`.
PositiveInt = Annotated[int, Meta(gt=0, le=2**32)]
Rate = Annotated[float, Meta(gt=0, lt=1e12)]
NonNegative = Annotated[float, Meta(ge=0, lt=1e12)]


class Figures(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a chip file. An unknown key is an error, so that a misspelt figure is noticed."""


class Cores(Figures, frozen=True):
    """How many cores of each kind the chip has."""

    cube: PositiveInt
    vector: PositiveInt
    shared: bool  # it repeats the architecture's `shares_cores`, which is the one to ask


class MemoryFigures(Figures, frozen=True):
    size_bytes: PositiveInt
    align_bytes: PositiveInt


class LocalMemories(Figures, frozen=True):
    ub: MemoryFigures
    l1: MemoryFigures
    l0a: MemoryFigures
    l0b: MemoryFigures
    l0c: MemoryFigures
    bt: MemoryFigures | None = None
    fb: MemoryFigures | None = None


class Banks(Figures, frozen=True):
    """The layout of UB: groups of banks, each bank with `rows` rows of `row_bytes`."""

    groups: PositiveInt
    per_group: PositiveInt
    rows: PositiveInt
    row_bytes: PositiveInt
    read_write_cycles: NonNegative


class OperationCycles(Figures, frozen=True):
    """The cycles of one scalar operation of each class.

    `read` and `write` are for one element of a tensor, as with `GetValue` and `SetValue`. A read that follows
    a write takes `turnaround` cycles more.
    """

    integer: NonNegative
    multiply: NonNegative
    divide: NonNegative
    float: NonNegative
    compare: NonNegative
    load: NonNegative
    store: NonNegative
    branch: NonNegative
    read: NonNegative
    write: NonNegative
    turnaround: NonNegative


class CallCycles(Figures, frozen=True):
    """The scalar cycles of the vendor's code behind each kind of call. `vector` is for a call by count."""

    queue: NonNegative
    copy: NonNegative
    vector: NonNegative
    tensor: NonNegative = 0  # for each operand that a `TPipe` gave out, whose address is looked up
    buffer: NonNegative = 0  # `InitBuffer`
    request: NonNegative = 0  # a Vector core writes a message for Matmul
    serve: NonNegative = 0  # the Cube core reads it
    tile: NonNegative = 0  # Matmul sets up the copy out of a tile

    @property
    def mask_write(self) -> float:
        """The cycles of one write of the mask or its mode. A call by count does nothing else."""
        return self.vector / MASK_WRITES_BY_COUNT


class Scalar(Figures, frozen=True):
    """The scalar unit, which runs the kernel's own code and issues instructions to the other pipes.

    `access_cycles` is the cost of reading or writing one element in a kernel whose arithmetic is not counted.
    It includes the loop around the access.
    """

    issue_cycles: Rate
    access_cycles: Rate
    cache_bytes: PositiveInt
    cache_line_bytes: PositiveInt
    cache_miss_ns: NonNegative
    barrier_cycles: NonNegative
    queue_depth: dict[Literal["MTE2", "MTE1", "V", "M", "FIX", "MTE3"], PositiveInt]
    operation_cycles: OperationCycles
    call_cycles: CallCycles
    wake_cycles: NonNegative  # from the end of what the scalar unit waits for, until it goes on
    flag_cycles: NonNegative  # from a set until a wait on another pipe sees it


class Vector(Figures, frozen=True):
    """The Vector pipe. `repeat_cycles` is by operation, and then by element type."""

    latency_cycles: NonNegative
    min_cycles: NonNegative
    repeat_cycles: dict[str, dict[str, Rate]]
    mask_cycles: NonNegative = 0  # for which a write of the mask or its mode holds the pipe
    orders_itself: bool = False  # it repeats the architecture's `vector_orders_itself`, the one to ask


class Cube(Figures, frozen=True):
    """The Cube pipe. `fractal_cycles` is by element type."""

    latency_cycles: NonNegative
    setup_cycles: NonNegative
    fractal_cycles: dict[str, Rate]


class CopyPath(Figures, frozen=True):
    """Copies from one memory to another.

    The figures for rows apply to paths to or from global memory. Each is the least time that a row takes.
    """

    bytes_per_cycle: Rate
    latency_ns: NonNegative
    issue_cycles: NonNegative
    row_cycles: NonNegative = 0  # a row that needs a request of its own
    missed_row_cycles: NonNegative = 0  # such a row that L2 does not hold
    packed_row_cycles: NonNegative = 0  # a row that comes with the request of the row before it
    miss_cycles: NonNegative = 0  # a line that L2 does not hold; 0 stands for `lines.miss_cycles`
    unaligned_row_cycles: NonNegative = 0  # a row of several that do not all start on a multiple of 32 B
    unaligned_block_cycles: NonNegative = 0  # each 32 B of such rows


class Hbm(Figures, frozen=True):
    """Global memory behind L2.

    Among reads, a write takes longer by the share `turnaround` of its time, as the bus must change direction.
    `request_ns` is the least time for a line that bypasses L2.
    """

    rated_gb_s: Rate
    reached_gb_s: Rate
    latency_ns: NonNegative
    turnaround: NonNegative
    request_ns: NonNegative
    size_bytes: Annotated[int, Meta(gt=0)] | None = None


class L2(Figures, frozen=True):
    """The cache of global memory that all cores share.

    A copy that needs nothing from HBM still waits for a share of the queue there.
    """

    size_bytes: PositiveInt
    gb_s: Rate
    write_wait: NonNegative  # that share, for a write
    read_wait: NonNegative = 0  # for a read that hits
    dirty_share: NonNegative = 0  # of other tasks' lines, within an application


class LineTurns(Figures, frozen=True):
    """How long a line of global memory is held for one core, before the next core can have it."""

    read_cycles: NonNegative
    write_cycles: NonNegative


class LineFigures(Figures, frozen=True):
    """The lines in which copies reach global memory.

    A copy's turn takes at least `turn_cycles` for every `in_flight` lines that it moves.
    """

    size_bytes: PositiveInt
    min_bytes: PositiveInt
    miss_cycles: NonNegative
    in_flight: PositiveInt
    turn_cycles: NonNegative
    turns: LineTurns

    def __post_init__(self) -> None:
        if self.size_bytes % self.min_bytes or (self.size_bytes // self.min_bytes).bit_count() > 1:
            raise ValueError("size_bytes must be min_bytes times a power of 2")


class Cold(Figures, frozen=True):
    """What a kernel's first launch adds, as each core fetches its code and arguments for the first time.

    The cores fetch the same lines in turn, so each of them waits `per_core_ns` for every other.
    """

    start_ns: NonNegative
    per_core_ns: NonNegative
    prologue_ns: NonNegative


class CodeBytes(Figures, frozen=True):
    """The size of the code for each place in the source that does one of these things."""

    operation: NonNegative = 0  # of the kernel's own scalar arithmetic
    call: NonNegative = 0  # a Vector instruction, a copy or an Mmad
    queue: NonNegative = 0
    buffer: NonNegative = 0
    queues: NonNegative = 0  # once, for the flags of all queues
    matmul: NonNegative = 0  # once, for all of Matmul on a Cube core
    messages: NonNegative = 0  # once, for the messages of Matmul between cores


class Fetch(Figures, frozen=True):
    """What a cold core waits for each KiB of its code.

    Each line comes from HBM once, so the cores share `kib_ns` among them. They then take turns at that line,
    which costs each of them `peer_kib_ns` for every other.
    """

    code_bytes: CodeBytes = CodeBytes()
    kib_ns: NonNegative = 0
    peer_kib_ns: NonNegative = 0
    mixed_ns: NonNegative = 0  # more for each AI Core, in a launch on both kinds of core
    from_l2: NonNegative = 1  # what is left of all cold costs but `peer_kib_ns`, within an application


class Task(Figures, frozen=True):
    """The fixed costs of a launch."""

    start_ns: NonNegative
    per_core_ns: NonNegative
    prologue_ns: NonNegative
    cross_core_ns: NonNegative
    cold: Cold
    per_peer_ns: NonNegative = 0  # what every core waits for each other core, before any starts
    fetch: Fetch = Fetch()
    triton_flag_ns: NonNegative = 19  # from one flag between cores to the next, on the whole chip

    def cold_share(self, l2: "L2State | None") -> float:
        """How much of the cold costs a kernel's first launch pays."""
        return self.fetch.from_l2 if l2 == "dirty" else 1

    def with_cold(self, share: float = 1) -> "Task":
        """The mean costs of some launches, if `share` of them start cold."""
        return replace(
            self,
            start_ns=self.start_ns + share * self.cold.start_ns,
            prologue_ns=self.prologue_ns + share * self.cold.prologue_ns,
            per_peer_ns=self.per_peer_ns + share * self.cold.per_core_ns,
            cold=Cold(0, 0, 0),
        )


class HostCosts(Figures, frozen=True):
    """What the calls of the runtime cost on the host."""

    call_ns: NonNegative
    launch_ns: NonNegative
    allocate_ns: NonNegative
    dispatch_ns: NonNegative
    copy_ns: NonNegative
    copy_gb_s: Rate


class Supposed(Figures, frozen=True):
    """The assumptions of a what-if. `speed` has a factor for some pipes, by name."""

    speed: dict[str, Rate] = {}
    bank_conflicts: bool = True


class Fitted(Figures, frozen=True):
    """The measurements that a figure was fitted to, and its 80% confidence range."""

    source: str
    range: tuple[NonNegative, NonNegative]


class Chip(Figures, frozen=True):
    """A whole chip file. `caveat` says how far it was checked against measurements; empty means fully."""

    format: Literal[1]
    model: PositiveInt  # the version of the timing model that the figures were chosen for
    name: str
    description: str
    caveat: str
    clock_mhz: Rate
    cores: Cores
    memories: LocalMemories
    banks: Banks
    scalar: Scalar
    vector: Vector
    cube: Cube
    paths: dict[str, CopyPath]
    lines: LineFigures
    l2: L2
    hbm: Hbm
    task: Task
    npu_arch: PositiveInt | None = None
    system_counter_mhz: Rate | None = None
    host: HostCosts | None = None
    supposed: Supposed = field(default_factory=Supposed)
    fitted: dict[str, Fitted] = {}  # by the figure's key
    ranges: dict[str, tuple[Rate, Rate]] = {}  # by kind of launch: the chip's time over the simulated one

    @property
    def architecture(self) -> Architecture:
        """The rules that this chip follows. Raises `InputError` if `npu_arch` is unknown."""
        if self.npu_arch is None:
            return architecture_of_old_file(self.cores.shared)
        return architecture_numbered(self.npu_arch)

    @property
    def soc_family(self) -> str:
        """The chip's family, as the vendor's build files name it."""
        return self.architecture.family_of(self.name)

    @property
    def caveat_message(self) -> Message:
        """`caveat` as a message. The catalogue has those of the built-in chips; any other stays as it is."""
        return from_file(self.caveat)

    @property
    def notes(self) -> tuple[Message, ...]:
        """The notes for every profile that is simulated on this chip."""
        if not self.caveat:
            return ()
        return (Message("{chip}: {caveat}", chip=self.name, caveat=self.caveat_message),)

    def speed(self, pipe: Pipe | None) -> float:
        """How many times faster a what-if supposes the pipe to be. None stands for the scalar unit."""
        return self.supposed.speed.get((pipe or Pipe.S).name, 1)

    @property
    def issue_cycles(self) -> float:
        return self.scalar.issue_cycles / self.speed(Pipe.S)

    def memory(self, memory: Memory) -> MemoryFigures:
        figures: MemoryFigures | None = getattr(self.memories, memory.lower())
        return figures or self.lacks(f"memories.{memory.lower()}")

    def lacks(self, key: str) -> NoReturn:
        """Raises the error for a figure that a chip file may leave out, but that this kernel needs."""
        raise InputError(
            Message(
                "the chip {chip} gives no `{key}`: add it, as in `aicprof chips 910b1`",
                chip=self.name,
                key=key,
            )
        )

    def core_kind(self, needed: CoreKind) -> CoreKind:
        """The kind of core on this chip that does the work of `needed`."""
        return CoreKind.CUBE if self.architecture.shares_cores else needed

    def core_count(self, kind: CoreKind) -> int:
        return self.cores.cube if self.core_kind(kind) is CoreKind.CUBE else self.cores.vector

    def at_once(self, kinds: Iterable[CoreKind]) -> int:
        """How many blocks that need these kinds of core run side by side."""
        return min(map(self.core_count, set(kinds)))

    def repeat_cycles(self, form: "Form") -> float:
        """The cycles of a Vector repeat with no bank conflict, or of a fractal. 0 if the chip lacks it."""
        if form.kind is Kind.CUBE:
            return self.cube.fractal_cycles.get(form.dtype, 0)
        of_operation = self.vector.repeat_cycles.get(form.op, {})
        of_cost_class = self.vector.repeat_cycles.get(form.cost_class, {})
        source_type, _, _ = form.dtype.partition("_to_")
        return of_operation.get(form.path or form.dtype) or of_cost_class.get(source_type, 0)

    def has(self, form: "Form") -> bool:
        """Whether the chip has this instruction."""
        if form.kind is Kind.COPY:
            return form.path in self.paths
        return form.kind not in (Kind.VECTOR, Kind.CUBE) or self.repeat_cycles(form) > 0

    def cycles(self, ns: float) -> float:
        return ns * self.clock_mhz / 1000

    def bytes_per_cycle(self, gb_s: float) -> float:
        return gb_s * 1000 / self.clock_mhz
