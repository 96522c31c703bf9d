"""What a kernel asked the chip to do, with no times and no data.

A program is a list of launches. Each launch has blocks, and each block has instructions, in the order in
which its scalar unit issues them. All instructions are numbered as if they stood in one long table.

Kernels are loops, so a million instructions have a few hundred distinct *forms*. An instruction is
a form and an offset into global memory; whatever depends on the form alone (checks, cost, bank
conflicts) is worked out once for it. Most blocks run the same forms as others, and share a *code* with them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, compress
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.code import Addresses, Code, offset_ranges
from aicprof.profiler.model.hardware import EVENT_IDS, MASK_WRITES_BY_COUNT, CoreKind, Memory, Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.scalar_work import ScalarWork
from aicprof.profiler.model.table import Bools, Ints, Table, spread
from aicprof.profiler.model.triton_call import TritonCall

VARIES = "varies"  # `Form.scalar`, where the instructions of a form have different scalars


class Buffer(Struct, frozen=True, omit_defaults=True):
    """A piece of memory: `count` slots of `size_bytes`, end to end from `address`.

    A local buffer's `name` is its position, such as VECIN. A global allocation is a buffer too. Its `name` is
    that of the kernel's parameter, or a phrase that says where the host allocated it.
    """

    kind: Literal["queue", "plain", "static", "global"]
    name: Message
    memory: Memory
    address: int
    size_bytes: int
    location: Location = NOWHERE
    count: int = 1
    depth: int = 0
    producer: Pipe | None = None
    consumer: Pipe | None = None

    @property
    def end(self) -> int:
        return self.address + self.count * self.size_bytes

    def address_of(self, operand: "Operand") -> int:
        """Where an operand in this buffer starts in its memory."""
        return self.address + operand.slot * self.size_bytes + operand.offset


class Stretches(NamedTuple):
    """`repeats` stretches of `size_bytes`, each `stride` after the one before."""

    start: int
    size_bytes: int
    repeats: int
    stride: int


class Operand(Struct, frozen=True, omit_defaults=True):
    """The bytes that an instruction touches in one slot of one buffer.

    There are `repeats` repeats, each `stride` bytes after the one before. A repeat touches `size_bytes` at
    each of `starts`. Nothing from `span` on is touched, which cuts the last repeat of a tail short. All these
    count from `offset`. A global operand adds its instruction's `gm_offset` to that.

    The operand of a run of scalar accesses covers their whole range. It is `dense` if they touched all of it.
    Otherwise `pieces` lists what they touched, unless that would be too long. `location` is the line of the
    first access, if that is not the form's line. The source of a 3-D load has `pieces` too.

    If a Vector instruction's mask leaves some bytes out in every block, `byte_mask` has a bit for each of the
    others. Otherwise it is 0.
    """

    name: str
    buffer: int
    slot: int = 0
    offset: int = 0
    span: int = 0
    size_bytes: int = 0
    repeats: int = 1
    stride: int = 0
    starts: tuple[int, ...] = (0,)
    reads: bool = False
    writes: bool = False
    bypasses_l2: bool = False
    dense: bool = False
    pieces: tuple[Stretches, ...] = ()
    location: Location = NOWHERE
    byte_mask: int = 0

    def runs(self) -> Ints:
        """Where each run of bytes starts, from `offset`: a row for each repeat."""
        return np.add.outer(np.arange(self.repeats) * self.stride, self.starts)

    def ranges(self) -> tuple[Ints, Ints]:
        """Where its contiguous runs of bytes start and end, from `offset`."""
        if self.pieces:
            first, size_bytes, repeats, stride = np.array(self.pieces, np.int64).T
            row, step = spread(np.zeros_like(repeats), repeats)
            starts = first[row] + step * stride[row]
            return starts, starts + size_bytes[row]
        is_contiguous = self.starts == (0,) and (self.repeats == 1 or self.stride == self.size_bytes)
        if is_contiguous:
            return np.zeros(1, np.int64), np.array([min(self.span, self.total_bytes)])
        starts = np.unique(self.runs())
        starts = starts[starts < self.span]
        ends = np.minimum(starts + self.size_bytes, self.span)
        gap_follows = starts[1:] > ends[:-1]
        opens_range = np.append(True, gap_follows)[: len(starts)]
        closes_range = np.append(gap_follows, True)[: len(ends)]
        return starts[opens_range], ends[closes_range]

    @property
    def total_bytes(self) -> int:
        return self.repeats * len(self.starts) * self.size_bytes


class Flag(Struct, frozen=True, omit_defaults=True):
    """A flag that the pipe `source` sets and `target` waits for. Only a set between cores has a `mode`.

    One that is `in_pieces` stands for unit flags, which hand over L0C while its writer or reader still runs.
    """

    source: Pipe
    target: Pipe
    id: int
    mode: int | None = None
    in_pieces: bool = False

    @property
    def is_kernels_own(self) -> bool:
        """Whether the kernel set it itself, and not the compiler or a library call."""
        return self.id in range(EVENT_IDS)


class Form(Struct, frozen=True, omit_defaults=True):
    """One call in the source, reached in one way, with one set of local operands."""

    kind: Kind
    op: str  # its name in Ascend C
    pipe: Pipe | None  # None for a barrier on all pipes
    operands: tuple[Operand, ...] = ()
    dtype: str = ""  # what it computes on: a type, or a conversion such as `float_to_half`
    repeats: int = 0  # of a Vector instruction; the fractals of an Mmad; the rows of a copy
    lanes: int = 0  # the elements that one repeat can hold
    elements: int = 0  # those that were asked for
    path: str = ""  # of a copy, such as `gm_to_ub`
    cost_class: str = ""  # the operation whose cycles it takes, on a chip that does not list it
    misses: int = 0  # in the scalar unit's cache
    writes: int = 0  # those of a scalar run's `elements` that are written
    scalar: str = ""  # of a Vector instruction that takes one: its value, or `VARIES`
    mask_writes: int | None = None  # of the mask and its mode, by a Vector call; None where that is unknown
    flag: Flag | None = None
    label: str = ""  # of a mark
    cycles: int = 0  # how far back a mark reaches
    location: Location = NOWHERE
    callers: tuple[Location, ...] = ()  # the lines of the kernel that lead to `location`, the innermost first
    parent: str = ""  # the user's call, such as `Sigmoid`, where this is only a part of it

    @classmethod
    def of(cls, kind: Kind, pipe: Pipe | None, **fields: Any) -> "Form":
        """Makes a form of a kind that has only one operation."""
        return cls(kind, kind.op, pipe, **fields)

    @property
    def role(self) -> Role:
        return self.kind.role

    @property
    def likely_mask_writes(self) -> int:
        """Its `mask_writes`. Where that is unknown, the call is taken to be one by count."""
        return MASK_WRITES_BY_COUNT if self.mask_writes is None else self.mask_writes

    @property
    def is_of_matmul(self) -> bool:
        return self.parent == "Matmul"

    @property
    def call(self) -> str:
        """The call that the user wrote."""
        return self.parent or self.op

    def at(self, other: "Form") -> "Form":
        """This form, moved to where `other` stands in the source."""
        return replace(self, location=other.location, callers=other.callers, parent=other.parent)


class Instructions(Table):
    """`form` is an index into `Program.forms`. `gm_offset` is in bytes, within a global buffer."""

    form: Ints
    gm_offset: Ints


class Polls(Table):
    """A poll of global memory, and a write of another block that it saw."""

    instruction: Ints
    write: Ints


class Rewrites(Table):
    """Writes to global memory that met earlier writes of their launch, and changed none of those bytes."""

    instruction: Ints


class Block(Struct, frozen=True):
    """The kernel's run on one core: instructions `start` to `stop`, and the buffers that it declared.

    `code` and `addresses` are indices into those of the program.
    """

    kind: CoreKind
    index: int
    start: int
    stop: int
    buffers: tuple[int, ...]
    code: int
    addresses: int


class Launch(Struct, frozen=True, omit_defaults=True):
    """One run of a kernel. A block's *place* is its index in `blocks`.

    It has `triton` only if it is known to be a Triton kernel.
    """

    name: str
    location: Location
    blocks: tuple[Block, ...]
    products: tuple[Product, ...] = ()
    triton: TritonCall | None = None

    @property
    def members(self) -> list[tuple[CoreKind, int]]:
        """The kind and index of each block, as cross_core.py takes them."""
        return [(block.kind, block.index) for block in self.blocks]


CallKind = Literal[
    "plain",
    "allocate",
    "launch",
    "copy",
    "queued copy",
    "record",
    "wait",
    "sync stream",
    "sync event",
    "sync device",
]
CopyDirection = Literal["to device", "to host", "within"]


class Call(Struct, frozen=True, omit_defaults=True):
    """A call of the host. Those of kind `launch` give the order in which the launches were made."""

    name: str
    location: Location
    kind: CallKind
    stream: int = 0
    event: int = 0
    launch: int = 0
    size_bytes: int = 0
    path: CopyDirection = "within"


L2State = Literal["cold", "warm", "dirty"]
L2_STATES: tuple[L2State, ...] = ("cold", "warm", "dirty")


class Program(Struct, frozen=True):
    """All the launches of one run, in the order in which they start.

    `l2` is how it finds the chip. A cold chip is idle, and a warm one is as an earlier run of the program
    left it. A dirty L2 is full of other tasks' data, part of which is not yet written back.
    `rewrites` is None if the program was recorded without data.
    """

    launches: tuple[Launch, ...]
    codes: tuple[Code, ...]
    addresses: tuple[Addresses, ...]
    forms: tuple[Form, ...]
    buffers: tuple[Buffer, ...]
    auto_sync: bool
    l2: L2State
    polls: Polls = field(default_factory=Polls)
    rewrites: Rewrites | None = None
    calls: tuple[Call, ...] = ()
    works: tuple[ScalarWork, ...] = ()
    counts_work: bool = False  # whether the scalar work was counted
    hazards: tuple[Hazard, ...] = ()  # those that showed while it was recorded

    @property
    def order_made(self) -> list[int]:
        """The indices of the launches, in the order in which the host made them.

        On several streams, that may differ from the order in which they start.
        """
        made = [call.launch for call in self.calls if call.kind == "launch"]
        return made or list(range(len(self.launches)))

    @property
    def cold_launches(self) -> set[int]:
        """The launches that find nothing of their kernel's code in the caches: the first of each kernel."""
        if self.l2 == "warm":
            return set()
        firsts = {self.launches[index].name: index for index in reversed(self.order_made)}
        return set(firsts.values())

    def reordered(self, order: Sequence[int]) -> "Program":
        """The same program, with its launches in this order."""
        new_index = {old: new for new, old in enumerate(order)}
        calls = tuple(
            replace(call, launch=new_index[call.launch]) if call.kind == "launch" else call
            for call in self.calls
        )
        return replace(self, launches=tuple(self.launches[old] for old in order), calls=calls)

    @property
    def blocks(self) -> list[Block]:
        return [block for launch in self.launches for block in launch.blocks]

    @property
    def instruction_count(self) -> int:
        """One more than the number of the last instruction."""
        return max((block.stop for block in self.blocks), default=0)

    def first_alike(self) -> list[int]:
        """For each launch, the first that runs the same instructions, with the same work and addresses."""
        if len(self.launches) == 1:
            return [0]
        polls = np.sort(self.polls.instruction)
        rewrites = np.unique(self.rewrites.instruction if self.rewrites else polls[:0])
        spans = [
            (min(block.start for block in launch.blocks), max(block.stop for block in launch.blocks))
            for launch in self.launches
        ]
        poll_rows, rewrite_rows = polls.searchsorted(spans).tolist(), rewrites.searchsorted(spans).tolist()
        first_by_content: dict[object, int] = {}
        firsts = []
        for index, (launch, (start, _)) in enumerate(zip(self.launches, spans, strict=True)):
            if len(polls[slice(*poll_rows[index])]):  # a launch that polls is like no other
                firsts.append(index)
                continue
            blocks = tuple(
                (block.kind, block.index, block.start - start, block.buffers, block.code, block.addresses)
                for block in launch.blocks
            )
            own_rewrites = rewrites[slice(*rewrite_rows[index])] - start
            content = launch.name, launch.location, blocks, own_rewrites.tobytes()
            firsts.append(first_by_content.setdefault(content, index))
        return firsts

    def address(self, operand: Operand) -> int:
        """Where a local operand starts in its memory."""
        return self.buffers[operand.buffer].address_of(operand)

    def buffers_from_pipe(self, buffers: Iterable[int]) -> int:
        """How many of these buffers a `TPipe` gave out."""
        return sum(self.buffers[buffer].kind in ("queue", "plain") for buffer in buffers)

    def global_operands(self, form: Form) -> list[Operand]:
        return [operand for operand in form.operands if self.buffers[operand.buffer].memory is Memory.GM]

    def polls_of(self, launch: Launch) -> dict[int, dict[int, list[tuple[int, int]]]]:
        """The writes that each poll of a launch saw: `result[place][poll]` is a list of `(place, write)`.

        A poll or a write is the number of an instruction within its own block.
        """
        polls = self.polls
        seen_writes: dict[int, dict[int, list[tuple[int, int]]]] = {}
        if not len(polls):
            return seen_writes
        for place, block in enumerate(launch.blocks):
            own = polls.take((block.start <= polls.instruction) & (polls.instruction < block.stop))
            for poll, write in zip(own.instruction.tolist(), own.write.tolist(), strict=True):
                seen_writes.setdefault(place, {}).setdefault(poll - block.start, []).extend(
                    (writer_place, write - writer.start)
                    for writer_place, writer in enumerate(launch.blocks)
                    if writer.start <= write < writer.stop
                )
        return seen_writes

    def code_of(self, block: Block) -> Code:
        return self.codes[block.code]

    def forms_of(self, block: Block) -> Ints:
        return self.code_of(block).form

    def addresses_of(self, block: Block) -> Ints:
        """The `gm_offset` of those instructions that have a global operand: its code's `address_rows`."""
        return self.addresses[block.addresses].unfold()

    def offsets_of(self, block: Block) -> Ints:
        """The `gm_offset` of each instruction. It is 0 for one that has no global operand."""
        code = self.code_of(block)
        offsets = np.zeros(len(code), np.int64)
        offsets[code.address_rows] = self.addresses_of(block)
        return offsets

    def instructions_of(self, block: Block) -> Instructions:
        return Instructions(form=self.forms_of(block), gm_offset=self.offsets_of(block))

    def accesses_of(self, block: Block) -> Instructions:
        """Those of the block's instructions that have a global operand."""
        return Instructions(form=self.code_of(block).address_forms, gm_offset=self.addresses_of(block))

    def form_counts(self, blocks: Iterable[Block]) -> Ints:
        """How often these blocks run each form."""
        counts = np.zeros(len(self.forms), np.int64)
        for index, times in Counter(block.code for block in blocks).items():
            own = self.codes[index].counts
            counts[: len(own)] += own * times
        return counts

    def distinct_accesses(self, blocks: Iterable[Block]) -> Iterator[tuple[Instructions, int]]:
        """The `accesses_of` these blocks, once for those that have the same, with the number of them."""
        for (code, addresses), times in Counter((block.code, block.addresses) for block in blocks).items():
            forms, offsets = self.codes[code].address_forms, self.addresses[addresses].unfold()
            yield Instructions(form=forms, gm_offset=offsets), times

    def offset_ranges(self, blocks: Iterable[Block]) -> dict[int, tuple[int, int]]:
        """The lowest and highest `gm_offset` of each form with a global operand that these blocks run."""
        return offset_ranges(
            (self.codes[code], self.addresses[addresses])
            for code, addresses in {(block.code, block.addresses) for block in blocks}
        )

    def forms_at(self, numbers: Ints) -> Ints:
        """The forms of the instructions with these numbers."""
        blocks, place, row = self._located(numbers)
        return _picked([block.code for block in blocks], lambda code: self.codes[code].form, place, row)

    def offsets_at(self, numbers: Ints) -> Ints:
        """The `gm_offset` of the instructions with these numbers."""
        blocks, place, row = self._located(numbers)

        def address_numbers(index: int) -> Ints:
            """For each instruction of a code, the place of its address from 1, or 0 if it has none."""
            code = self.codes[index]
            places = np.zeros(len(code), np.int64)
            places[code.address_rows] = np.arange(1, len(code.address_rows) + 1)
            return places

        def addresses(index: int) -> Ints:
            return np.append(0, self.addresses[index].unfold())

        number = _picked([block.code for block in blocks], address_numbers, place, row)
        return _picked([block.addresses for block in blocks], addresses, place, number)

    def _located(self, numbers: Ints) -> tuple[list[Block], Ints, Ints]:
        """The blocks that hold these instructions. For each: its block among those, and its row there."""
        blocks = sorted((block for block in self.blocks if block.stop > block.start), key=attrgetter("start"))
        starts = np.array([block.start for block in blocks], np.int64)
        place = np.searchsorted(starts, numbers, "right") - 1
        is_needed = np.bincount(place, minlength=len(blocks)) > 0
        return [*compress(blocks, is_needed)], (np.cumsum(is_needed) - 1)[place], numbers - starts[place]


def _picked(keys: Sequence[int], column_of: Callable[[int], Ints], place: Ints, row: Ints) -> Ints:
    """`column_of(keys[place])[row]` for each place and row. Each distinct column is made once."""
    if not keys:
        return np.zeros(0, np.int64)
    columns = {key: column_of(key) for key in dict.fromkeys(keys)}
    starts = dict(zip(columns, accumulate(map(len, columns.values()), initial=0), strict=False))
    picked: Ints = np.concatenate([*columns.values()])[np.array([starts[key] for key in keys])[place] + row]
    return picked


def with_addresses(forms: Sequence[Form], buffers: Sequence[Buffer]) -> Bools:
    """For each form, whether it has a global operand."""
    is_global = [buffer.memory is Memory.GM for buffer in buffers]
    return np.array([any(is_global[operand.buffer] for operand in form.operands) for form in forms], bool)
